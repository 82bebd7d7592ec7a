"""The first three stages of an ImageNet ResNet-18, which teach the general descriptor. None of it ships."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from codebook.arrays import Array

NAME = "timm/resnet18.a1_in1k"
MEAN, SPREAD = torch.tensor([123.7, 116.3, 103.5]), torch.tensor([58.4, 57.1, 57.4])  # of ImageNet's red, green, blue


class Teacher:
    def __init__(self) -> None:
        self._weights = load_file(hf_hub_download(NAME, "model.safetensors"))

    def _layer(self, x: Tensor, convolution: str, norm: str, stride: int = 1) -> Tensor:
        filters = self._weights[f"{convolution}.weight"]
        statistics = (self._weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(functional.conv2d(x, filters, None, stride, filters.shape[2] // 2), *statistics)

    def _block(self, x: Tensor, name: str, stride: int) -> Tensor:
        y = self._layer(self._layer(x, f"{name}.conv1", f"{name}.bn1", stride).relu(), f"{name}.conv2", f"{name}.bn2")
        return (y + (x if stride == 1 else self._layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2))).relu()

    @torch.no_grad()
    def stages(self, images: Array) -> tuple[Tensor, Tensor]:
        """The second and third stages' features of BGR images, both at the middle of each 8-pixel cell."""
        x = ((torch.from_numpy(images).flip(3) - MEAN) / SPREAD).permute(0, 3, 1, 2)
        with torch.autocast("cpu", torch.bfloat16):
            x = functional.max_pool2d(self._layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
            second = x = self._block(
                self._block(self._block(self._block(x, "layer1.0", 1), "layer1.1", 1), "layer2.0", 2), "layer2.1", 1
            )
            third = self._block(self._block(x, "layer3.0", 2), "layer3.1", 1)
        # A feature is centred on its cell's top left pixel, so the middles lie between features.
        second = functional.avg_pool2d(second.float(), 2, 1, 1, count_include_pad=False)[..., 1:, 1:]
        third = functional.interpolate(third.float(), scale_factor=2, mode="bilinear")
        third = functional.pad(third[..., 1:, 1:], (0, 1, 0, 1), "replicate")[..., : second.shape[2], : second.shape[3]]
        return second.permute(0, 2, 3, 1), third.permute(0, 2, 3, 1)
