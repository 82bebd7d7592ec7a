"""The trained network as the product runs it: an 8-bit ONNX graph, and vote weights."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from codebook.arrays import Array
from codebook.imaging.patches import CHANNELS, GREY
from recipes.network import INPUT_STEP, Descriptor, Layer

WEIGHT_LIMIT = 63  # with 7-bit weights, the 16-bit sums of x86 processors without VNNI cannot overflow


class Value(NamedTuple):
    """A tensor of the graph, whose bytes stand for (byte - zero) * step."""

    name: str
    samples: Tensor  # its true values on the calibration windows
    step: Tensor  # by channel
    zero: int


def steps_for(samples: Tensor, levels: int) -> Tensor:
    """Halfway between a step for each channel and one for all, which spares the next layer's weights."""
    # The backbone keeps huge values in one corner of every window. They are left to saturate.
    by_position = samples.square().mean((0, 1)).sqrt()
    by_channel = samples[:, :, by_position < 2.5 * by_position.median()].abs().transpose(0, 1).flatten(1)
    peaks = by_channel.topk(by_channel.shape[1] // 5_000 + 1).values[:, -1].clamp_min(1e-3)
    return (peaks * peaks.max()).sqrt() / levels


class Graph:
    """Builds the quantised graph, and runs the float network beside it to find each tensor's range."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, operation: str, *inputs: str | Array | np.generic, **attributes: Any) -> str:
        names = []
        for each in inputs:
            if not isinstance(each, str):
                self.constants.append(numpy_helper.from_array(np.asarray(each), f"c{len(self.constants)}"))
            names.append(each if isinstance(each, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(operation, names, [f"x{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    @staticmethod
    def run(layer: Layer, x: Tensor) -> Tensor:
        return layer(functional.pad(x, (1, 0, 1, 0)) if layer.convolution.kernel_size == (2, 2) else x)

    def layer(self, layer: Layer, x: Value, step: Tensor | None = None) -> Value:
        convolution, samples = layer.convolution, self.run(layer, x.samples)
        zero, side = 0 if layer.relu else GREY, convolution.kernel_size[0]
        step = steps_for(samples, 255 - zero) if step is None else step
        (filters, bias), depthwise = layer.folded(), convolution.groups > 1
        filters = filters * x.step.view((-1, 1, 1, 1) if depthwise else (1, -1, 1, 1))
        weight_step = (filters.abs().amax((1, 2, 3)) / (127 if depthwise else WEIGHT_LIMIT)).clamp_min(
            bias.abs() / 2**24 + 1e-12
        )
        rounded = (filters / weight_step.view(-1, 1, 1, 1)).round()
        # Rounding the weights shifts each channel's mean, which the bias can take back.
        usual = (x.samples.mean((0, 2, 3)) / x.step).view((-1, 1, 1, 1) if depthwise else (1, -1, 1, 1))
        bias = bias + ((filters - rounded * weight_step.view(-1, 1, 1, 1)) * usual).sum((1, 2, 3))
        name = self.node(
            "QLinearConv",
            *(x.name, np.float32(1), np.uint8(x.zero)),
            *(rounded.to(torch.int8).contiguous().numpy(), (weight_step / step).numpy(), np.zeros(len(step), np.int8)),
            *(np.float32(1), np.uint8(zero), (bias / weight_step).round().to(torch.int32).numpy()),
            kernel_shape=[side] * 2,
            strides=list(convolution.stride),
            pads=[side // 2] * 2 + [(side - 1) // 2] * 2,
            group=convolution.groups,
        )
        return Value(name, samples, step, zero)

    def layers(self, layers: nn.Sequential, x: Value, step: Tensor | None = None) -> Value:
        """`step` is that of the last layer's output."""
        for layer in layers:
            x = self.layer(layer, x, step if layer is layers[-1] else None)
        return x

    def add(self, a: Value, b: Value) -> Value:
        """Both must have the same steps."""
        one, grey = np.float32(1), np.uint8(GREY)
        name = self.node("QLinearAdd", a.name, one, grey, b.name, one, grey, one, grey, domain="com.microsoft")
        return a._replace(name=name, samples=a.samples + b.samples)

    def stage(self, blocks: nn.Sequential, x: Value, later: Tensor | None = None) -> Value:
        """Blocks whose outputs are added up, and so share their steps. `later` is added to them afterwards."""
        sums = [x.samples]
        for block in blocks:
            sums.append(block(sums[-1]))
        parts = [after - before for before, after in pairwise(sums[1:])]
        if later is not None:
            parts += [later, later + sums[-1]]
        step = torch.stack([steps_for(each, 127) for each in sums[1:] + parts]).amax(0)
        for block in blocks:
            output = self.layers(block.layers, x, step)
            x = self.add(x, output) if block.skip else output
        return x

    def join(self, fine: Value, coarse: Value, like: str) -> Value:
        """Add the coarse tensor, with each of its cells repeated, to the fine one."""
        size = self.node("Shape", like, start=2)
        sizes = self.node("Concat", self.node("Shape", "pixels", end=1), np.array([len(fine.step)]), size, axis=0)
        name = self.node(
            "Resize", coarse.name, "", "", sizes, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )
        return self.add(
            fine, coarse._replace(name=name, samples=functional.interpolate(coarse.samples, fine.samples.shape[2:]))
        )


@torch.no_grad()
def export_descriptor(network: Descriptor, windows: Array) -> bytes:
    """Quantise each layer to the range that its channels take on these packed windows."""
    graph = Graph()
    samples = ((torch.from_numpy(windows).float() - GREY) * INPUT_STEP).permute(0, 3, 1, 2)
    pixels = Value(
        graph.node("Transpose", "pixels", perm=[0, 3, 1, 2]), samples, torch.full((CHANNELS,), INPUT_STEP), GREY
    )
    at_8 = graph.layers(network.to_8, graph.layers(network.to_4, pixels))
    true_16 = network.to_16(at_8.samples)
    from_32 = functional.interpolate(network.from_32(network.to_32(true_16)), true_16.shape[2:])
    at_16 = graph.stage(network.to_16, at_8, later=from_32)
    merged = graph.join(at_16, graph.layer(network.from_32, graph.stage(network.to_32, at_16), at_16.step), at_16.name)
    fine = network.from_8(at_8.samples)
    coarse = functional.interpolate(network.from_16(merged.samples), fine.shape[2:])
    step = torch.stack([steps_for(each, 127) for each in (fine, coarse, fine + coarse)]).amax(0)
    merged = graph.join(graph.layer(network.from_8, at_8, step), graph.layers(network.from_16, merged, step), at_8.name)
    bits = graph.layers(network.to_bits, merged, torch.full((network.to_bits[-1].norm.num_features,), 1e-3))
    graph.nodes.append(helper.make_node("Transpose", [bits.name], ["bits"], perm=[0, 2, 3, 1]))
    given, taken = [
        [helper.make_tensor_value_info(name, TensorProto.UINT8, ["windows", None, None, channels])]
        for name, channels in (("pixels", CHANNELS), ("bits", None))
    ]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "descriptor", given, taken, graph.constants), opset_imports=opsets, ir_version=8
    )
    helper.set_model_props(model, {"contrast": "levelled"})
    return bytes(model.SerializeToString())
