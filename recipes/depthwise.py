"""Depthwise convolution. PyTorch's own gradient of it takes longer than all the rest of a training step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from codebook.arrays import Array
from codebook.jit import kernel


@kernel
def gradients(inputs: Array, filters: Array, of_outputs: Array, stride: int) -> tuple[Array, Array]:
    """Those of the inputs and of the filters. Channels are the last axis of every array."""
    of_inputs, of_filters, side = np.zeros_like(inputs), np.zeros_like(filters), len(filters)
    for n, row, column in np.ndindex(of_outputs.shape[:3]):
        error, top, left = of_outputs[n, row, column], row * stride - side // 2, column * stride - side // 2
        for y in range(max(0, top), min(inputs.shape[1], top + side)):
            for x in range(max(0, left), min(inputs.shape[2], left + side)):
                for channel in range(len(error)):
                    of_inputs[n, y, x, channel] += error[channel] * filters[y - top, x - left, channel]
                for channel in range(len(error)):
                    of_filters[y - top, x - left, channel] += error[channel] * inputs[n, y, x, channel]
    return of_inputs, of_filters


def channels_last(tensor: Tensor) -> Array:
    return tensor.detach().permute(0, 2, 3, 1).float().contiguous().numpy()


class Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, filters: Tensor, bias: Tensor, stride: int) -> Tensor:
        context.save_for_backward(inputs, filters)
        context.stride = stride
        return functional.conv2d(inputs, filters, bias, stride, filters.shape[2] // 2, groups=len(filters))

    @staticmethod
    def backward(context: Any, of_outputs: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        inputs, filters = context.saved_tensors
        errors, taps = channels_last(of_outputs), channels_last(filters.transpose(0, 1))[0]
        of_inputs, of_taps = map(torch.from_numpy, gradients(channels_last(inputs), taps, errors, context.stride))
        of_bias = torch.from_numpy(errors).sum((0, 1, 2))
        return of_inputs.permute(0, 3, 1, 2), of_taps.permute(2, 0, 1)[:, None], of_bias, None
