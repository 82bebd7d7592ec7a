"""The trained network as the product runs it: an 8-bit ONNX graph, and vote weights."""

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch.nn import functional

from codebook.arrays import Array, Pixels
from codebook.detection.descriptor import Descriptor
from codebook.detection.voting import Codebook
from codebook.imaging.patches import CHANNELS, GREY
from recipes.network import BOX_GAIN, INPUT_STEP, VOTE_GAIN, Network, Stack

WEIGHT_LIMIT = 63  # with 7-bit weights, the 16-bit sums of x86 processors without VNNI cannot overflow


@torch.no_grad()
def export_descriptor(network: Stack, samples: Pixels) -> Descriptor:
    """Quantise each layer to the range that its channels take on `samples`, which are pixels windows."""
    x = ((torch.from_numpy(samples).float() - GREY) * INPUT_STEP).permute(0, 3, 1, 2)
    step_in = torch.full((CHANNELS,), INPUT_STEP)
    constants: dict[str, Array] = {
        "one": np.array(1, np.float32),
        "zero": np.array(0, np.uint8),
        "grey": np.array(GREY, np.uint8),
    }
    nodes = [helper.make_node("Transpose", ["pixels"], ["x0"], perm=[0, 3, 1, 2])]
    for n, layer in enumerate(network.stack):
        filters, bias = layer.folded()
        side = filters.shape[2]
        x = functional.conv2d(x, filters, bias, layer.stride, side // 2).relu()
        peaks = x.transpose(0, 1).flatten(1).quantile(0.9999, 1).clamp_min(1e-3)
        # Halfway between a step for each channel and one for all, which spares the next layer's weights.
        step_out = (peaks * peaks.max()).sqrt() / 255 * (0.01 if layer.last else 1)
        filters = filters * step_in[:, None, None]
        step = filters.abs().amax((1, 2, 3)) / WEIGHT_LIMIT
        constants[f"w{n}"] = (filters / step[:, None, None, None]).round().to(torch.int8).numpy()
        constants[f"s{n}"] = (step / step_out).numpy()
        constants[f"z{n}"] = np.zeros(len(step), np.int8)
        constants[f"b{n}"] = (bias / step).round().to(torch.int32).numpy()
        zero_in, zero_out = "zero" if n else "grey", "grey" if layer.last else "zero"
        inputs = [f"x{n}", "one", zero_in, f"w{n}", f"s{n}", f"z{n}", "one", zero_out, f"b{n}"]
        shape = {"kernel_shape": [side] * 2, "strides": [layer.stride] * 2, "pads": [side // 2] * 4}
        nodes.append(helper.make_node("QLinearConv", inputs, [f"x{n + 1}"], **shape))  # type: ignore[arg-type]
        step_in = step_out
    nodes.append(helper.make_node("Transpose", [f"x{len(network.stack)}"], ["bits"], perm=[0, 2, 3, 1]))
    graph = helper.make_graph(
        nodes,
        "descriptor",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["windows", "rows", "columns", CHANNELS])],
        [helper.make_tensor_value_info("bits", TensorProto.UINT8, ["windows", None, None, None])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return Descriptor(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8).SerializeToString()
    )


@torch.no_grad()
def export_codebook(network: Network) -> Codebook:
    biases = torch.cat([network.bias[None], network.box_bias])
    return Codebook((network.votes * VOTE_GAIN).numpy(), (network.box_votes * BOX_GAIN).numpy(), biases.numpy())
