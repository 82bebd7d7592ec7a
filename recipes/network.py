"""The descriptor and every class's votes as one network, so that they are learned together.

The descriptor starts from MobileNetV4's small convolutional model (Qin et al.), as trained on ImageNet by timm.
"""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from codebook.imaging.patches import BOX_TERMS, CHANNELS, GREY
from recipes.classes import CLASSES, KINDS
from recipes.depthwise import Depthwise

BACKBONE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
BITS = 128
INPUT_STEP = 1 / 44  # from a levelled window's brightness to the backbone's unit of contrast
YUV_TO_RGB = torch.tensor([[1, 0, 1.37], [1, -0.34, -0.7], [1, 1.73, 0]])
VOTE_GAIN, BOX_GAIN = 0.1, 0.02  # so that one learning rate suits every weight
# The backbone has channels that are nearly always silent, and that its batch norms amplify a thousandfold when they are
# not. Eight bits cannot hold that, so the amplification is bounded.
EPSILON, MAX_GAIN, MAX_SPREAD = 1e-2, 25.0, 4.0
Tensors = dict[str, Tensor]


class Layer(nn.Module):
    """A convolution, batch norm and perhaps a ReLU. The first two fold into one convolution."""

    def __init__(
        self, inputs: int, outputs: int, side: int, stride: int = 1, groups: int = 1, relu: bool = True
    ) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, groups=groups, bias=False)
        self.norm, self.relu = nn.BatchNorm2d(outputs, EPSILON, momentum=0.03), relu

    def folded(self) -> tuple[Tensor, Tensor]:
        """The filters and biases of that one convolution."""
        gain = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
        return self.convolution.weight * gain.view(-1, 1, 1, 1), self.norm.bias - gain * self.norm.running_mean

    def _convolved(self, x: Tensor, filters: Tensor, bias: Tensor) -> Tensor:
        if self.convolution.groups > 1:
            return Depthwise.apply(x, filters, bias, self.convolution.stride[0])
        return functional.conv2d(x, filters, bias, self.convolution.stride, self.convolution.padding)

    def forward(self, x: Tensor) -> Tensor:
        if self.norm.training:
            x = self.norm(self._convolved(x, self.convolution.weight, torch.zeros_like(self.norm.bias)))
        else:
            x = self._convolved(x, *self.folded())
        return x.relu_() if self.relu else x


@torch.no_grad()
def bound_gain(norm: nn.BatchNorm2d) -> None:
    """Change a batch norm that was trained with the usual epsilon to ours, keeping what it does where that is safe."""
    gain = (norm.weight / (norm.running_var + 1e-5).sqrt()).clamp(-MAX_GAIN, MAX_GAIN)
    norm.weight.copy_(gain * (norm.running_var + EPSILON).sqrt())
    shrink = (MAX_SPREAD / norm.weight.abs()).clamp(max=1)
    norm.weight *= shrink
    norm.bias *= shrink


def pretrained(weights: Tensors, filters: str, norm: str, stride: int = 1, relu: bool = True) -> Layer:
    outputs, inputs, side, _ = weights[f"{filters}.weight"].shape
    layer = (
        Layer(outputs, outputs, side, stride, outputs, relu)
        if inputs == 1
        else Layer(inputs, outputs, side, stride, 1, relu)
    )
    layer.convolution.weight.data = weights[f"{filters}.weight"]
    layer.norm.load_state_dict({key: weights[f"{norm}.{key}"] for key in layer.norm.state_dict()})
    bound_gain(layer.norm)
    return layer


def packed_filters(filters: Tensor) -> Tensor:
    """Filters that take RGB at a stride of 2, rewritten to take packed 2x2 blocks of YUV."""
    yuv, side = torch.einsum("ocyx,cd->odyx", filters, YUV_TO_RGB), filters.shape[2]
    packed = torch.zeros(len(yuv), CHANNELS, side // 2 + 1, side // 2 + 1)
    for y in range(side):
        for x in range(side):
            (block_y, within_y), (block_x, within_x) = divmod(y + 1, 2), divmod(x + 1, 2)
            packed[:, 2 * within_y + within_x, block_y, block_x] = yuv[:, 0, y, x]
            packed[:, 4:6, block_y, block_x] += yuv[:, 1:, y, x]
    return packed


def stem(weights: Tensors) -> Layer:
    """The backbone's first layer. Its input must be padded above and on the left."""
    layer = pretrained(weights, "conv_stem", "bn1")
    packed = packed_filters(layer.convolution.weight.data)
    layer.convolution = nn.Conv2d(CHANNELS, len(packed), 2, bias=False)
    layer.convolution.weight.data = packed
    return layer


class Block(nn.Module):
    """One of the backbone's inverted bottlenecks."""

    def __init__(self, weights: Tensors, name: str, stride: int) -> None:
        super().__init__()
        parts = [
            part for part in ("dw_start", "pw_exp", "dw_mid", "pw_proj") if f"{name}.{part}.conv.weight" in weights
        ]
        self.layers = nn.Sequential()
        for part in parts:
            own_stride, relu = stride if part == "dw_mid" else 1, part in ("pw_exp", "dw_mid")
            self.layers.append(pretrained(weights, f"{name}.{part}.conv", f"{name}.{part}.bn", own_stride, relu))
        self.skip = stride == 1

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x) if self.skip else self.layers(x)


def joined(fine: Tensor, coarse: Tensor) -> Tensor:
    return fine + functional.interpolate(coarse, fine.shape[2:])


class Descriptor(nn.Module):
    """The backbone's features at strides of 32, 16 and 8, merged from coarse to fine."""

    def __init__(self) -> None:
        super().__init__()
        weights = load_file(hf_hub_download(BACKBONE, "model.safetensors"))

        def plain(stage: int) -> list[Layer]:
            return [pretrained(weights, f"blocks.{stage}.{n}.conv", f"blocks.{stage}.{n}.bn1", 2 - n) for n in range(2)]

        def bottlenecks(stage: int, count: int) -> nn.Sequential:
            return nn.Sequential(*(Block(weights, f"blocks.{stage}.{n}", 1 if n else 2) for n in range(count)))

        self.to_4 = nn.Sequential(stem(weights), *plain(0)).requires_grad_(False)
        self.to_8, self.to_16, self.to_32 = nn.Sequential(*plain(1)), bottlenecks(2, 6), bottlenecks(3, 3)
        self.from_32 = Layer(128, 96, 1, relu=False)
        self.from_16 = nn.Sequential(
            Layer(96, 96, 3, groups=96, relu=False), Layer(96, 128, 1), Layer(128, 96, 1, relu=False)
        )
        self.from_8 = Layer(64, 96, 1, relu=False)
        self.to_bits = nn.Sequential(Layer(96, 96, 3, groups=96), Layer(96, 96, 1), Layer(96, BITS, 1, relu=False))

    def forward(self, packed: Tensor) -> tuple[Tensor, Tensor]:
        """What each bit is the sign of, and the early features of each patch, both as [crop, row, column, channel]."""
        pixels = functional.pad((packed.float() - GREY) * INPUT_STEP, (0, 0, 1, 0, 1, 0)).permute(0, 3, 1, 2)
        at_4 = self.to_4.eval()(pixels)
        self.to_bits[-1].norm.eval()  # or a few huge values would shrink all the rest, until the bits carried shades
        at_8 = self.to_8(at_4)
        at_16 = self.to_16(at_8)
        merged = joined(self.from_8(at_8), self.from_16(joined(at_16, self.from_32(self.to_32(at_16)))))
        return self.to_bits(merged).permute(0, 2, 3, 1), functional.avg_pool2d(at_4, 2).permute(0, 2, 3, 1)


class Votes(nn.Module):
    """One class's codebook. Tensors are indexed by the voter's place round the centre."""

    def __init__(self, reach: tuple[int, int]) -> None:
        super().__init__()
        self.reach = reach
        self.votes = nn.Parameter(torch.randn(*reach, BITS) * 0.02)
        self.box_votes = nn.Parameter(torch.zeros(*reach, BITS, BOX_TERMS + len(KINDS)))
        self.bias = nn.Parameter(torch.tensor(-4.0))
        self.box_bias = nn.Parameter(torch.tensor([0, 0, -0.3, -0.1, -2.0, -2.0, 0, 0, 0]))

    def scores(self, bits: Tensor) -> Tensor:
        tall, wide = self.reach
        cast = self.votes.flip(0, 1).flatten(0, 1) @ bits.flatten(1, 2).transpose(1, 2)
        summed = functional.fold(cast.float(), bits.shape[1:3], self.reach, padding=(tall // 2, wide // 2))
        return summed[:, 0] * VOTE_GAIN + self.bias

    def boxes(self, bits: Tensor, crop: Tensor, row: Tensor, column: Tensor) -> Tensor:
        """For each given cell, the box's terms and then the log-odds of each kind."""
        (tall, wide), (_, height, width, _) = self.reach, bits.shape
        rows = (row[:, None] + torch.arange(tall) - tall // 2)[:, :, None]
        columns = (column[:, None] + torch.arange(wide) - wide // 2)[:, None]
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        voters = (crop[:, None, None] * height + rows.clamp(0, height - 1)) * width + columns.clamp(0, width - 1)
        gathered = bits.flatten(0, 2).index_select(0, voters.flatten()) * inside.view(-1, 1)
        return (gathered.view(len(crop), -1) @ self.box_votes.flatten(0, 2)).float() * BOX_GAIN + self.box_bias


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.descriptor = Descriptor().to(memory_format=torch.channels_last)
        self.classes = nn.ModuleList(Votes(each.reach) for each in CLASSES)
        # Codes that can give back a patch's colour and texture still tell one individual from another.
        self.looks = nn.Linear(BITS, 32)
        self.usual_looks = nn.BatchNorm1d(32, affine=False, momentum=0.01)
