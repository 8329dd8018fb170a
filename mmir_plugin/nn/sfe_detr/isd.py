"""ISD-Net: RT-DETR's ResNet-18 with IS blocks in its first two stages and DR blocks after."""

from collections.abc import Sequence
from functools import partial
from typing import Any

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
        _, channels, height, width = x.shape
        inwards, outwards = _window_order(height, width, x.device)
        cells = _reorder(self.norm(x).flatten(2).transpose(1, 2), inwards, outwards, padded=True)
        windows = cells.reshape(-1, WINDOW**2, channels)
        queries, keys, values = (
            F.linear(windows, weight) for weight in self.qkv.weight.flatten(1).chunk(3)
        )
        windows = attention(queries, keys, F.silu(values), self.qkv.in_channels // HEAD_WIDTH)
        cells = _reorder(windows.reshape(-1, inwards.shape[0], channels), outwards, inwards)
        return cells.reshape(-1, height, width, channels).permute(0, 3, 1, 2)

    def fused(self) -> nn.Module:
        if foldable(self.norm):  # not into the projection, where its shift would reach the padding
            scale, shift = scale_and_shift(self.norm)
            self.norm = conv_from(scale[:, None, None, None], shift, groups=len(scale))
        return self

    def unseen_macs(self, x: Tensor) -> int:
        """The projection, of the padding too."""
        cells = _windows(x.shape[2]) * _windows(x.shape[3]) * WINDOW**2
        return len(x) * cells * self.qkv.weight.numel()


def _window_order(height: int, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Which cell fills each place of each window, and which place each cell has.

    Padding is the cell after the last. Moving whole cells by these lists is several times faster
    than padding and transposing the map, in compiled code and in ONNX runtimes alike.
    """
    rows, columns = _windows(height), _windows(width)
    cells = torch.arange(height * width, device=device).reshape(height, width)
    padding = (0, columns * WINDOW - width, 0, rows * WINDOW - height)
    # F.pad takes no traced number as its value, so the cells count up to -1 while it pads with 0.
    cells = F.pad(cells - height * width, padding) + height * width
    inwards = cells.reshape(WINDOW, rows, WINDOW, columns).permute(1, 3, 0, 2).flatten()
    places = torch.arange(inwards.shape[0], device=device).reshape(rows, columns, WINDOW, WINDOW)
    outwards = places.permute(2, 0, 3, 1).reshape(rows * WINDOW, -1)[:height, :width].flatten()
    return inwards, outwards


def _reorder(cells: Tensor, order: Tensor, inverse: Tensor, padded: bool = False) -> Tensor:
    if cells.requires_grad:
        return _Reorder.apply(cells, order, inverse, padded)
    return _pick(cells, order, padded)


def _pick(cells: Tensor, order: Tensor, padded: bool) -> Tensor:
    return (F.pad(cells, (0, 0, 0, 1)) if padded else cells).index_select(1, order)


class _Reorder(torch.autograd.Function):
    """No cell is picked twice, so the gradient is picked by the inverse order, not summed."""

    @staticmethod
    def forward(
        context: Any, cells: Tensor, order: Tensor, inverse: Tensor, padded: bool
    ) -> Tensor:
        context.save_for_backward(inverse)
        context.padded = padded
        return _pick(cells, order, padded)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        (inverse,) = context.saved_tensors
        return _pick(upstream, inverse, not context.padded), None, None, None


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
        width: int = 64,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        per_stage = local if isinstance(local, Sequence) else (local, local)
        if len(per_stage) != 2 or not all(map(callable, per_stage)):
            raise InputError(
                "ISDNet's local is one block, such as dict(type='LargeKernelConv'), or a list of "
                f"two, one for each IS stage. It cannot be {local!r}."
            )
        shallow = [partial(ISBlock, local=factory) for factory in per_stage]
        operators: list[Factory] = [*shallow, DilatedReparamConv, DilatedReparamConv]
        super().__init__(operators, out_indices, width, norm)
