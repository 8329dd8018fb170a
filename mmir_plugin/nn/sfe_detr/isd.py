"""ISD-Net: RT-DETR's ResNet-18 with IS blocks in its first two stages and DR blocks after."""

from collections.abc import Sequence
from functools import partial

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
        batch, channels, height, width = x.shape
        rows, columns = _windows(height), _windows(width)
        # The projection has no bias of its own, so padding its output equals padding its input,
        # and stays right once the BatchNorm is folded into it.
        cells = self.qkv(self.norm(x)).permute(0, 2, 3, 1)
        cells = F.pad(cells, (0, 0, 0, columns * WINDOW - width, 0, rows * WINDOW - height))
        windows = cells.reshape(batch, WINDOW, rows, WINDOW, columns, -1).permute(0, 2, 4, 1, 3, 5)
        queries, keys, values = windows.reshape(-1, WINDOW**2, 3 * channels).chunk(3, dim=2)
        windows = attention(queries, keys, F.silu(values), self.qkv.in_channels // HEAD_WIDTH)
        cells = windows.reshape(batch, rows, columns, WINDOW, WINDOW, -1).permute(0, 3, 1, 4, 2, 5)
        cells = cells.reshape(batch, rows * WINDOW, columns * WINDOW, channels)
        return cells[:, :height, :width].contiguous().permute(0, 3, 1, 2)

    def fused(self) -> nn.Module:
        if foldable(self.norm):
            scale, shift = scale_and_shift(self.norm)
            kernel = self.qkv.weight
            self.qkv = conv_from(kernel * scale[:, None, None], kernel.flatten(1) @ shift)
            self.norm = nn.Identity()
        return self

    def unseen_macs(self, x: Tensor) -> int:
        """The projection of the padding, which the published block computes."""
        height, width = x.shape[2:]
        padding = _windows(height) * _windows(width) * WINDOW**2 - height * width
        return len(x) * padding * self.qkv.weight.numel()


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
