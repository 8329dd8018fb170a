"""ISD-Net: RT-DETR's ResNet-18 with IS blocks in its first two stages and DR blocks after."""

from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.layers.branches import Skip
from mmir_plugin.nn.layers.conv import Factory, Norm, conv_from, foldable, scale_and_shift
from mmir_plugin.nn.sfe_detr.backbone import ResidualBackbone
from mmir_plugin.nn.sfe_detr.encoder import attention
from mmir_plugin.nn.sfe_detr.large_kernels import DilatedReparamConv, ShiftWiseConv

WINDOW, HEAD_WIDTH = 7, 16


class WindowAttention(nn.Module):
    """Eq. 1, as in EMO. A window is 7 x 7 cells spread evenly over the map, not a patch of it."""

    def __init__(self, channels: int, *, norm: Norm = nn.BatchNorm2d) -> None:
        super().__init__()
        self.norm = norm(channels)
        self.qkv = nn.Conv2d(channels, 3 * channels, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        # The projection has no bias, so padding its output equals padding its input.
        projected = self.qkv(self.norm(x)).permute(0, 2, 3, 1)
        windows = _attend(*_into_windows(projected).chunk(3, dim=2))
        return _out_of_windows(windows, *x.shape[2:]).contiguous().permute(0, 3, 1, 2)

    def fused(self) -> nn.Module:
        return GatheredWindowAttention(self) if foldable(self.norm) else self

    def unseen_macs(self, x: Tensor) -> int:
        """The projection of the padding, which the published block computes."""
        height, width = x.shape[2:]
        padding = _windows(height) * _windows(width) * WINDOW**2 - height * width
        return len(x) * padding * self.qkv.weight.numel()


class GatheredWindowAttention(nn.Module):
    """`WindowAttention` for inference, without the transpositions that slow an ONNX runtime.

    Whole cells are gathered into windows before they are projected to three times the width.
    """

    def __init__(self, trained: WindowAttention) -> None:
        super().__init__()
        # Folded into the projections, the BatchNorm's shift would reach the padding too.
        scale, shift = scale_and_shift(trained.norm)
        self.norm = conv_from(scale[:, None, None, None], shift, groups=len(scale))
        self.qkv = nn.ParameterList(part.clone() for part in trained.qkv.weight.flatten(1).chunk(3))

    def forward(self, x: Tensor) -> Tensor:
        _, channels, height, width = x.shape
        numbers = partial(torch.arange, device=x.device)
        # Cell 0 is the padding.
        inwards = _into_windows(numbers(1, height * width + 1).reshape(1, height, width, 1))
        outwards = _out_of_windows(numbers(inwards.numel()).reshape_as(inwards), height, width)

        cells = F.pad(self.norm(x).flatten(2).transpose(1, 2), (0, 0, 1, 0))
        windows = cells.index_select(1, inwards.flatten()).reshape(-1, WINDOW**2, channels)
        windows = _attend(*(F.linear(windows, weight) for weight in self.qkv))
        cells = windows.reshape(-1, inwards.numel(), channels).index_select(1, outwards.flatten())
        return cells.reshape(-1, height, width, channels).permute(0, 3, 1, 2)


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    return attention(queries, keys, F.silu(values), values.shape[2] // HEAD_WIDTH)


def _into_windows(cells: Tensor) -> Tensor:
    """From N x H x W x C, padded with zeros, to windows x 49 x C."""
    _, height, width, channels = cells.shape
    rows, columns = _windows(height), _windows(width)
    cells = F.pad(cells, (0, 0, 0, columns * WINDOW - width, 0, rows * WINDOW - height))
    windows = cells.reshape(-1, WINDOW, rows, WINDOW, columns, channels).permute(0, 2, 4, 1, 3, 5)
    return windows.reshape(-1, WINDOW**2, channels)


def _out_of_windows(windows: Tensor, height: int, width: int) -> Tensor:
    rows, columns, channels = _windows(height), _windows(width), windows.shape[2]
    cells = windows.reshape(-1, rows, columns, WINDOW, WINDOW, channels).permute(0, 3, 1, 4, 2, 5)
    return cells.reshape(-1, rows * WINDOW, columns * WINDOW, channels)[:, :height, :width]


def _windows(length: int) -> int:
    return (length + WINDOW - 1) // WINDOW


class ISBlock(nn.Module):
    """Window attention, then a local operator, inside a residual connection (Figure 3)."""

    def __init__(
        self, channels: int, *, local: Factory = ShiftWiseConv, norm: Norm = nn.BatchNorm2d
    ) -> None:
        super().__init__()
        self.attention = WindowAttention(channels, norm=norm)
        self.local = Skip(local(channels, norm=norm))
        self.project = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.project(self.local(self.attention(x)))


class ISDNet(ResidualBackbone):
    """The paper's backbone.

    Args:
        local: Makes the IS blocks' local operator: one factory, or one for each IS stage.
    """

    def __init__(
        self,
        *,
        local: Factory | Sequence[Factory] = ShiftWiseConv,
        out_indices: Sequence[int] = (0, 1, 2, 3),
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        per_stage = local if isinstance(local, Sequence) else (local, local)
        if len(per_stage) != 2 or not all(map(callable, per_stage)):
            raise InputError(
                "ISDNet's local is one block, such as dict(type='LargeKernelConv'), or a list of "
                f"two, one for each IS stage. It cannot be {local!r}."
            )
        shallow = [partial(ISBlock, local=factory) for factory in per_stage]
        super().__init__([*shallow, DilatedReparamConv, DilatedReparamConv], out_indices, norm)
