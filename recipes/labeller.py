"""A large detector proposes boxes, for sets that label nothing or only some of what they show.

It is DETR-ResNet-50 (Carion et al.). None of it ships.
"""

import re

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from codebook.arrays import Array
from recipes.classes import KINDS, NAMES, USUAL_NAMES

MODEL = "facebook/detr-resnet-50"
SHAPES = (416, 672), (480, 608), (544, 544), (640, 448)  # a photograph is stretched to the nearest
MEAN, SPREAD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)  # of red, green and blue in its training images
LEAST_SCORE = 0.3
UNSURE = len(NAMES)  # the number of what is like a class, and counts neither for nor against

# `kind` means something only for a vehicle.
PROPOSAL = np.dtype([("box", "f4", 4), ("number", "i1"), ("kind", "i1"), ("score", "f4")])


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
    def __init__(self, bfloat16: bool) -> None:
        self._type = torch.bfloat16 if bfloat16 else torch.float32
        self._model = load_detr().to(self._type, memory_format=torch.channels_last).eval()
        theirs = [self._model.config.id2label.get(n) for n in range(self._model.class_labels_classifier.out_features)]
        groups = [USUAL_NAMES[name] + (list(KINDS) if name == "vehicle" else []) for name in [*NAMES, "unsure", *KINDS]]
        self._to_ours = np.array([[name in group for group in groups] for name in theirs], np.float32)

    @torch.inference_mode()
    def propose(self, image: Array) -> Array:
        """For a BGR image."""
        rgb = cv2.resize(image, nearest_shape(image)[::-1], interpolation=cv2.INTER_CUBIC)[..., ::-1]
        result = self._model(torch.from_numpy((rgb - MEAN) / SPREAD)[None].permute(0, 3, 1, 2).to(self._type))
        boxes = result.pred_boxes[0].float().numpy() * np.tile(image.shape[1::-1], 2)
        boxes[:, :2] -= boxes[:, 2:] / 2  # from their middles
        scores, kinds = np.hsplit(result.logits[0].float().softmax(1).numpy() @ self._to_ours, [UNSURE + 1])
        rows, numbers = np.nonzero(scores > LEAST_SCORE)
        columns = boxes[rows], numbers, kinds[rows].argmax(1), scores[rows, numbers]
        return np.array(list(zip(*columns, strict=True)), PROPOSAL)
