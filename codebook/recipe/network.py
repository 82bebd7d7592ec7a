"""The descriptor and its votes as one network, so that they are learned together."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from codebook.geometry import BITS, BOX_TERMS, CHANNELS, GREY

WIDTHS = (CHANNELS, 32, 32, 64, 64, 64, 64, BITS)
STRIDES = (2, 1, 2, 1, 1, 1, 1)
REACH = (11, 7)  # the rows and columns of cells that a patch votes into
INPUT_STEP = 1 / 64
VOTE_GAIN, BOX_GAIN = 0.1, 0.02  # so that one learning rate suits every weight


class Layer(nn.Module):
    """Convolution, batch norm and, where the shapes allow, a skip. All three fold into one convolution."""

    def __init__(self, inputs: int, outputs: int, stride: int, last: bool) -> None:
        super().__init__()
        side = 1 if last else 3
        self.shape, self.stride, self.last = (outputs, side, side, inputs), stride, last
        self.skip = inputs == outputs and stride == 1 and not last
        self.matrix = nn.Parameter(torch.randn(outputs, side * side * inputs) * 0.05)
        self.norm = nn.BatchNorm2d(outputs, momentum=0.03)
        self.norm.weight.requires_grad_(not last)  # left free, it shrinks until the bits carry shades, not signs

    def filters(self) -> Tensor:
        return self.matrix.view(self.shape).permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.norm(functional.conv2d(x, self.filters(), None, self.stride, self.shape[1] // 2))
        return y if self.last else (y + x if self.skip else y).relu_()

    def folded(self) -> tuple[Tensor, Tensor]:
        assert self.norm.running_var is not None
        assert self.norm.running_mean is not None
        gain = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
        filters = self.filters() * gain[:, None, None, None]
        if self.skip:
            filters[:, :, 1, 1] += torch.eye(len(gain))
        return filters.detach(), (self.norm.bias - gain * self.norm.running_mean).detach()


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        shapes = enumerate(zip(pairwise(WIDTHS), STRIDES, strict=True))
        self.stack = [Layer(*widths, stride, n == len(STRIDES) - 1) for n, (widths, stride) in shapes]
        self.layers = nn.Sequential(*self.stack)
        self.votes = nn.Parameter(torch.randn(*REACH, BITS) * 0.02)  # by the voter's place round the centre
        self.box_votes = nn.Parameter(torch.zeros(*REACH, BITS, BOX_TERMS))
        self.bias = nn.Parameter(torch.tensor(-4.0))
        self.box_bias = nn.Parameter(torch.tensor([0, 0, 0, 0, -2.0, -2.0]))

    def forward(self, packed: Tensor) -> Tensor:
        """What each bit is the sign of, as [crop, row, column, bit]."""
        result: Tensor = self.layers(((packed.bfloat16() - GREY) * INPUT_STEP).permute(0, 3, 1, 2))
        return result.permute(0, 2, 3, 1)

    def scores(self, bits: Tensor) -> Tensor:
        cast = self.votes.flip(0, 1).flatten(0, 1) @ bits.flatten(1, 2).transpose(1, 2)
        summed = functional.fold(cast.float(), bits.shape[1:3], REACH, padding=(REACH[0] // 2, REACH[1] // 2))
        return summed[:, 0] * VOTE_GAIN + self.bias

    def boxes(self, bits: Tensor, crop: Tensor, row: Tensor, column: Tensor) -> Tensor:
        padded = functional.pad(bits, (0, 0, REACH[1] // 2, REACH[1] // 2, REACH[0] // 2, REACH[0] // 2))
        rows = (crop * padded.shape[1] + row)[:, None] + torch.arange(REACH[0])
        voters = (rows * padded.shape[2] + column[:, None])[..., None] + torch.arange(REACH[1])
        gathered = padded.flatten(0, 2).index_select(0, voters.flatten()).view(len(crop), -1)
        return (gathered @ self.box_votes.flatten(0, 2)).float() * BOX_GAIN + self.box_bias
