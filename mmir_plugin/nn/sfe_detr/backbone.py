"""RT-DETR's ResNet-18, and the frame that it shares with ISD-Net."""

from collections.abc import Sequence
from functools import partial

import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.layers.conv import ConvNorm, Factory, Norm

STAGES = 4


class ResidualBlock(nn.Module):
    """A basic block whose second convolution can be any size-keeping operator."""

    def __init__(
        self, in_channels: int, channels: int, second: Factory, *, opens_stage: bool, norm: Norm
    ) -> None:
        super().__init__()
        stride = 1 if in_channels == channels else 2
        self.first = ConvNorm(in_channels, channels, 3, stride=stride, act=nn.ReLU, norm=norm)
        self.second = second(channels, norm=norm)
        # Without count_include_pad=False, ONNX Runtime averages an odd map's border with zeros.
        halve = nn.AvgPool2d(2, ceil_mode=True, count_include_pad=False)
        self.pool = halve if stride == 2 else nn.Identity()
        # Unlike ResNetV1d, the first stage projects its shortcut too.
        self.shortcut = ConvNorm(in_channels, channels, norm=norm) if opens_stage else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.second(self.first(x)) + self.shortcut(self.pool(x)), inplace=True)


class ResidualBackbone(nn.Module):
    """A three-convolution stem and four stages of two blocks, at strides 4 to 32.

    Args:
        operators: Makes the second operator of each stage's blocks.
        out_indices: The stages to return. Later ones are not built, so no parameter is idle.
        width: The first stage's channels, which double from stage to stage.
    """

    def __init__(
        self, operators: Sequence[Factory], out_indices: Sequence[int], width: int, norm: Norm
    ) -> None:
        super().__init__()
        if not out_indices or not set(out_indices) <= set(range(STAGES)):
            raise InputError(f"out_indices must be among 0 to 3 (C2 to C5), not {out_indices}.")
        if width < 16 or width % 16:
            raise InputError(f"The backbone's width must be a multiple of 16, not {width}.")
        self.out_indices = tuple(out_indices)
        conv = partial(ConvNorm, kernel_size=3, act=nn.ReLU, norm=norm)
        half, widths = width // 2, [width << index for index in range(max(out_indices) + 1)]
        self.stem = nn.Sequential(
            conv(3, half, stride=2), conv(half, half), conv(half, width), nn.MaxPool2d(3, 2, 1)
        )
        self.stages = nn.ModuleList()
        for index, channels in enumerate(widths):
            block = partial(ResidualBlock, channels=channels, second=operators[index], norm=norm)
            opening = block(widths[max(index - 1, 0)], opens_stage=True)
            self.stages.append(nn.Sequential(opening, block(channels, opens_stage=False)))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        x, maps = self.stem(images), []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        return tuple(maps[index] for index in self.out_indices)


class MMIRResNet18(ResidualBackbone):
    """The ResNet-18-vd of RT-DETR."""

    def __init__(
        self,
        *,
        out_indices: Sequence[int] = (0, 1, 2, 3),
        width: int = 64,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__([_plain_operator] * STAGES, out_indices, width, norm)


def _plain_operator(channels: int, *, norm: Norm) -> nn.Module:
    return ConvNorm(channels, channels, 3, norm=norm)
