"""The descriptor and its votes as one network, so that they are learned together."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from codebook.imaging.patches import BOX_TERMS, CHANNELS, GREY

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


class Stack(nn.Module):
    """The descriptor. The first and third layers halve the picture, and the last looks at one cell."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        shapes = enumerate(pairwise((CHANNELS, *widths)))
        self.stack = [Layer(*pair, 2 if n in (0, 2) else 1, n == len(widths) - 1) for n, pair in shapes]
        self.layers = nn.Sequential(*self.stack)

    def forward(self, pixels: Tensor) -> Tensor:
        """What each bit is the sign of, as [crop, row, column, bit]."""
        result: Tensor = self.layers(((pixels.bfloat16() - GREY) * INPUT_STEP).permute(0, 3, 1, 2))
        return result.permute(0, 2, 3, 1)


class Network(Stack):
    def __init__(self, widths: tuple[int, ...], reach: tuple[int, int]) -> None:
        super().__init__(widths)
        self.reach = reach
        self.votes = nn.Parameter(torch.randn(*reach, widths[-1]) * 0.02)  # by the voter's position round the centre
        self.box_votes = nn.Parameter(torch.zeros(*reach, widths[-1], BOX_TERMS))
        self.bias = nn.Parameter(torch.tensor(-4.0))
        self.box_bias = nn.Parameter(torch.tensor([0, 0, 0, 0, -2.0, -2.0]))

    def scores(self, bits: Tensor) -> Tensor:
        tall, wide = self.reach
        cast = self.votes.flip(0, 1).flatten(0, 1) @ bits.flatten(1, 2).transpose(1, 2)
        summed = functional.fold(cast.float(), bits.shape[1:3], self.reach, padding=(tall // 2, wide // 2))
        return summed[:, 0] * VOTE_GAIN + self.bias

    def boxes(self, bits: Tensor, crop: Tensor, row: Tensor, column: Tensor) -> Tensor:
        tall, wide = self.reach
        padded = functional.pad(bits, (0, 0, wide // 2, wide // 2, tall // 2, tall // 2))
        rows = (crop * padded.shape[1] + row)[:, None] + torch.arange(tall)
        voters = (rows * padded.shape[2] + column[:, None])[..., None] + torch.arange(wide)
        gathered = padded.flatten(0, 2).index_select(0, voters.flatten()).view(len(crop), -1)
        return (gathered @ self.box_votes.flatten(0, 2)).float() * BOX_GAIN + self.box_bias
