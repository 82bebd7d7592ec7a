"""The strong descriptor: the first three stages of an ImageNet ResNet-18 (He et al.), hashed to bits.

It is not trained on our classes, so its mistakes are not those of their votes.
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
from codebook.imaging.patches import GREY
from recipes.network import INPUT_STEP, Tensors, packed_filters

BACKBONE = "timm/resnet18.a1_in1k"
BITS = 128


def folded(weights: Tensors, filters: str, norm: str, stride: int = 1) -> nn.Conv2d:
    """A convolution with its batch norm taken in."""
    outputs, inputs, side, _ = weights[f"{filters}.weight"].shape
    gain = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + 1e-5).sqrt()
    layer = nn.Conv2d(inputs, outputs, side, stride, side // 2)
    layer.weight = nn.Parameter(weights[f"{filters}.weight"] * gain.view(-1, 1, 1, 1))
    layer.bias = nn.Parameter(weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"])
    return layer


class Block(nn.Module):
    def __init__(self, weights: Tensors, name: str, stride: int) -> None:
        super().__init__()
        self.first = folded(weights, f"{name}.conv1", f"{name}.bn1", stride)
        self.second = folded(weights, f"{name}.conv2", f"{name}.bn2")
        self.skip = folded(weights, f"{name}.downsample.0", f"{name}.downsample.1", 2) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.second(self.first(x).relu()) + self.skip(x))


class Strong(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        weights = load_file(hf_hub_download(BACKBONE, "model.safetensors"))
        first, self.stem = folded(weights, "conv1", "bn1"), nn.Conv2d(8, 64, 4, padding=1)
        # This pads one block less above and on the left, which moves each feature towards the middle of its cell.
        self.stem.weight, self.stem.bias = nn.Parameter(packed_filters(first.weight.data) * INPUT_STEP), first.bias
        blocks = [Block(weights, f"layer{n}.{k}", 2 if n > 1 and not k else 1) for n in (1, 2, 3) for k in (0, 1)]
        self.to_8, self.to_16 = nn.Sequential(*blocks[:4]), nn.Sequential(*blocks[4:])
        self.hash = nn.Conv2d(128 + 256, BITS, 1)

    def features(self, pixels: Tensor) -> Tensor:
        """The second and third stages' features of each patch, each as a direction."""
        at_4 = functional.max_pool2d(self.stem((pixels.float() - GREY).permute(0, 3, 1, 2)).relu(), 3, 2, 1)
        at_8 = self.to_8(at_4)
        coarse = functional.interpolate(self.to_16(at_8), scale_factor=2, mode="bilinear")
        stages = at_8, coarse[..., : at_8.shape[2], : at_8.shape[3]]
        return torch.cat([(stage / (stage.sum(1, keepdim=True) + 1e-6)).sqrt() for stage in stages], 1)

    def forward(self, pixels: Tensor) -> Tensor:
        return ((self.hash(self.features(pixels)) > 0).to(torch.uint8) * GREY).permute(0, 2, 3, 1)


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
def export_strong(windows: Pixels) -> bytes:
    """Fit the hash, and the ranges of the 8-bit layers, to these packed windows."""
    network, batches = Strong(), torch.from_numpy(windows).split(20)
    samples = torch.cat([network.features(batch).permute(0, 2, 3, 1).flatten(0, 2)[::3] for batch in batches])
    matrix = projection(samples - samples.mean(0))
    network.hash.weight, network.hash.bias = (
        nn.Parameter(matrix.T[..., None, None]),
        nn.Parameter(-samples.mean(0) @ matrix),
    )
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
