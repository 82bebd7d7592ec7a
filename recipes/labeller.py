"""A large detector proposes boxes in every photograph, since most sets label only some of what they show.

It is DETR-ResNet-50 (Carion et al.). None of it ships.
"""

import re
from collections import defaultdict

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from codebook.arrays import Array
from recipes.classes import KINDS, NAMES, USUAL_NAMES

MODEL = "facebook/detr-resnet-50"
SHAPES = (448, 800), (528, 704), (608, 608), (768, 480)  # a photograph is stretched to the nearest
MEAN, SPREAD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)  # of red, green and blue in its training images
BATCH = 16
LEAST_SCORE = 0.3
UNSURE = len(NAMES)  # the number of what is like a class, and counts neither for nor against

# One look's box. `kind` means something only for a vehicle.
PROPOSAL = np.dtype([("box", "f4", 4), ("number", "i1"), ("kind", "i1"), ("score", "f4"), ("mirrored", "?")])


def nearest_shape(image: Array) -> tuple[int, int]:
    return min(SHAPES, key=lambda shape: abs(np.log(shape[0] / shape[1] * image.shape[1] / image.shape[0])))


def without_timm(key: str) -> str:
    """A backbone weight's name in the ResNet of transformers itself, which spares two large dependencies."""
    key = re.sub(r"model\.layer(\d)", lambda stage: f"model.encoder.stages.{int(stage[1]) - 1}.layers", key)
    key = key.replace("downsample.0", "shortcut.convolution").replace("downsample.1", "shortcut.normalization")
    for theirs, ours in (("conv", "convolution"), ("bn", "normalization")):
        key = key.replace(f"model.{theirs}1", f"model.embedder.embedder.{ours}")
        for n in range(3):
            key = key.replace(f".{theirs}{n + 1}.", f".layer.{n}.{ours}.")
    return key


def load_detr() -> DetrForObjectDetection:
    config = DetrConfig.from_json_file(hf_hub_download(MODEL, "config.json"))
    config.backbone_config = ResNetConfig(out_features=["stage4"])
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    renamed = {without_timm(key): weight for key, weight in weights.items() if weight.is_floating_point()}
    return DetrForObjectDetection.from_pretrained(None, config=config, state_dict=renamed)


class Labeller:
    def __init__(self, device: torch.device) -> None:
        self._type = torch.float16 if device.type == "cuda" else torch.float32
        self._model = load_detr().to(device, self._type, memory_format=torch.channels_last).eval()
        theirs = [self._model.config.id2label.get(n) for n in range(self._model.class_labels_classifier.out_features)]
        groups = [USUAL_NAMES[name] + (list(KINDS) if name == "vehicle" else []) for name in [*NAMES, "unsure", *KINDS]]
        self._to_ours = np.array([[name in group for group in groups] for name in theirs], np.float32)

    def propose(self, images: list[Array]) -> list[Array]:
        """For each BGR image, the proposals of two looks: at it, and at its mirror image."""
        by_shape, found = defaultdict(list), {}
        for n, image in enumerate(images):
            by_shape[nearest_shape(image)].append(n)
        for shape, numbers in by_shape.items():
            for start in range(0, len(numbers), BATCH):
                batch = numbers[start : start + BATCH]
                boxes, chances = self._look(torch.cat([self._resized(images[n], shape) for n in batch]))
                for k, n in enumerate(batch):
                    found[n] = self._proposals(images[n], boxes[k :: len(batch)], chances[k :: len(batch)])
        return [found[n] for n in range(len(images))]

    def _resized(self, image: Array, shape: tuple[int, int]) -> Tensor:
        rgb = torch.from_numpy(image).to(self._model.device).flip(2).permute(2, 0, 1)[None]
        return functional.interpolate(rgb.to(self._type), shape, mode="bicubic")

    @torch.inference_mode()
    def _look(self, images: Tensor) -> tuple[Array, Array]:
        """The boxes' middles and sides as shares of the image, and their chances. The mirrored looks come second."""
        images = (images - images.new_tensor(MEAN).view(3, 1, 1)) / images.new_tensor(SPREAD).view(3, 1, 1)
        result = self._model(torch.cat([images, images.flip(3)]).contiguous(memory_format=torch.channels_last))
        return result.pred_boxes.float().cpu().numpy(), result.logits.float().softmax(2).cpu().numpy()

    def _proposals(self, image: Array, boxes: Array, chances: Array) -> Array:
        boxes[1, :, 0] = 1 - boxes[1, :, 0]
        boxes[..., :2] -= boxes[..., 2:] / 2
        scores, kinds = np.split(chances @ self._to_ours, [UNSURE + 1], axis=2)
        looks, rows, numbers = np.nonzero(scores > LEAST_SCORE)
        in_pixels = boxes[looks, rows] * np.tile(image.shape[1::-1], 2)
        columns = in_pixels, numbers, kinds[looks, rows].argmax(1), scores[looks, rows, numbers], looks
        return np.array(list(zip(*columns, strict=True)), PROPOSAL)
