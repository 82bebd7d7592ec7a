"""The strong descriptor: the first three stages of an ImageNet ResNet-18 (He et al.), hashed to bits.

`metric.py` trains its last stage and its hash, to tell objects from what the votes mistake for them. Before that,
it is the general descriptor.
"""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import onnx
import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from codebook.arrays import Array, Pixels
from codebook.imaging.patches import CHANNELS, GREY
from recipes.network import INPUT_STEP, Tensors, packed_filters, pretrained

BACKBONE = "timm/resnet18.a1_in1k"
BITS = 128


class Block(nn.Module):
    def __init__(self, weights: Tensors, name: str, stride: int) -> None:
        super().__init__()
        self.first = pretrained(weights, f"{name}.conv1", f"{name}.bn1", stride)
        self.second = pretrained(weights, f"{name}.conv2", f"{name}.bn2", relu=False)
        shortcut = f"{name}.downsample"
        self.skip = pretrained(weights, f"{shortcut}.0", f"{shortcut}.1", 2, False) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.second(self.first(x)) + self.skip(x))


def direction(features: Tensor) -> Tensor:
    return (features / (features.sum(1, keepdim=True) + 1e-6) + 1e-6).sqrt()


def patch_features(at_8: Tensor, at_16: Tensor) -> Tensor:
    """The second and third stages' features of each patch."""
    coarse = functional.interpolate(at_16, scale_factor=2, mode="bilinear")
    return torch.cat([direction(at_8), direction(coarse[..., : at_8.shape[2], : at_8.shape[3]])], 1)


class Strong(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        weights = load_file(hf_hub_download(BACKBONE, "model.safetensors"))
        self.stem = pretrained(weights, "conv1", "bn1")
        packed = packed_filters(self.stem.convolution.weight.data) * INPUT_STEP
        # This pads one block less above and on the left, which moves each feature towards the middle of its cell.
        self.stem.convolution = nn.Conv2d(CHANNELS, len(packed), 4, padding=1, bias=False)
        self.stem.convolution.weight.data = packed
        blocks = [Block(weights, f"layer{n}.{k}", 2 if n > 1 and not k else 1) for n in (1, 2, 3) for k in (0, 1)]
        self.to_8, self.to_16 = nn.Sequential(*blocks[:4]), nn.Sequential(*blocks[4:])
        self.hash = nn.Conv2d(128 + 256, BITS, 1)
        for frozen in (self.stem, self.to_8):
            frozen.requires_grad_(False)
        self.eval().to(memory_format=torch.channels_last)

    def early(self, pixels: Tensor) -> Tensor:
        """The second stage's features, of packed windows."""
        return self.to_8(functional.max_pool2d(self.stem((pixels.float() - GREY).permute(0, 3, 1, 2)), 3, 2, 1))

    def features(self, at_8: Tensor) -> Tensor:
        return patch_features(at_8, self.to_16(at_8))

    def forward(self, pixels: Tensor) -> Tensor:
        return ((self.hash(self.features(self.early(pixels))) > 0).to(torch.uint8) * GREY).permute(0, 2, 3, 1)

    @torch.no_grad()
    def fit_hash(self, windows: Pixels) -> None:
        """Make the bits keep as much as they can of these windows' features. Each then varies by about 1."""
        features = [self.features(self.early(batch)) for batch in torch.from_numpy(windows).split(20)]
        samples = torch.cat(features).permute(0, 2, 3, 1).flatten(0, 2)[::3]
        matrix = projection(samples - samples.mean(0))
        matrix /= (samples @ matrix).std(0)
        self.hash.weight.copy_(matrix.T[..., None, None])
        self.hash.bias.copy_(-samples.mean(0) @ matrix)


def projection(samples: Tensor) -> Tensor:
    """The main components of centred samples, half whitened, and turned so that their signs lose least."""
    variances, axes = torch.linalg.eigh(samples.T @ samples / len(samples))
    components = axes[:, -BITS:] / variances[-BITS:] ** 0.25
    reduced, turn = samples @ components, torch.linalg.qr(torch.randn(BITS, BITS))[0]
    for _ in range(30):  # Gong and Lazebnik's iterative quantisation
        left, _, right = torch.linalg.svd(reduced.T @ (reduced @ turn).sign())
        turn = left @ right
    result: Tensor = components @ turn
    return result


@torch.no_grad()
def export_strong(network: Strong, windows: Pixels) -> bytes:
    """With the ranges of the 8-bit layers fitted to these packed windows."""
    batches = torch.from_numpy(windows).split(20)
    floats, axes = io.BytesIO(), {"pixels": {0: "windows", 1: "rows", 2: "columns"}}
    torch.onnx.export(
        network,
        (batches[0],),
        floats,
        input_names=["pixels"],
        output_names=["bits"],
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )
    graph = onnx.load_from_string(floats.getvalue())
    stages = [
        node.name for node in graph.graph.node if node.name.startswith(("/stem", "/Relu", "/MaxPool", "/to_", "/hash"))
    ]
    feeds: Iterator[dict[str, Array]] = ({"pixels": batch.numpy()} for batch in batches[:10])
    with tempfile.TemporaryDirectory() as scratch:
        quantize_static(
            graph,
            path := Path(scratch, "strong.onnx"),
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            QuantFormat.QOperator,
            per_channel=True,
            reduce_range=True,  # or the 16-bit sums of x86 processors without VNNI would overflow
            activation_type=QuantType.QUInt8,
            nodes_to_quantize=stages,
        )
        graph = onnx.load(path)
    onnx.helper.set_model_props(graph, {"contrast": "levelled"})
    return bytes(graph.SerializeToString())
