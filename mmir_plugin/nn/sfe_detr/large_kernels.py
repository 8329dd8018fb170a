"""ISD-Net's depthwise operators: the two forms of Eq. 5, and Eq. 6."""

import math
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.layers.branches import Branches, Summed, add_centred, total
from mmir_plugin.nn.layers.conv import Norm, conv_from, foldable, scale_and_shift
from mmir_plugin.nn.layers.depthwise import DepthwiseNorm, depthwise
from mmir_plugin.nn.sfe_detr.spectral import wide_depthwise

TILE = 5
"""The side of Eq. 4's small kernel, and of the tiles that make up a shift-wise one."""

_DILATED_BRANCHES = {
    7: ((5, 1), (3, 2), (3, 3)),
    11: ((5, 1), (5, 2), (3, 3), (3, 4), (3, 5)),
    13: ((5, 1), (7, 2), (3, 3), (3, 4), (3, 5)),
}


class DilatedReparamConv(Branches):
    """The DR block (UniRepLKNet): a large kernel and small dilated ones that merge into it."""

    def __init__(self, channels: int, *, kernel_size: int = 7, norm: Norm = nn.BatchNorm2d) -> None:
        if kernel_size not in _DILATED_BRANCHES:
            raise InputError(
                f"DilatedReparamConv has kernel_size {list(_DILATED_BRANCHES)}, not {kernel_size}."
            )
        shapes = [(kernel_size, 1), *_DILATED_BRANCHES[kernel_size]]
        super().__init__(channels, shapes, depthwise=True, norm=norm)

    fused = Branches.fused


class WideAndSmall(nn.Module):
    """Eq. 5: SiLU(BN(main + small)), where main is a sum of normalised wide kernels."""

    def __init__(self, channels: int, kernel_size: int, paths: int, norm: Norm) -> None:
        super().__init__()
        if kernel_size % 2 == 0 or kernel_size <= TILE:
            raise InputError(
                f"{type(self).__name__} needs an odd kernel_size above {TILE}, not {kernel_size}."
            )
        self.channels, self.kernel_size = channels, kernel_size
        self.path_norms = nn.ModuleList(norm(channels) for _ in range(paths))
        self.small = DepthwiseNorm(channels, TILE, norm=norm)
        self.norm = norm(channels)

    def kernels(self) -> Sequence[Tensor]:
        """One centred depthwise kernel per path."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        kernels = self.kernels()
        if self.training and not x.is_cpu:  # where `depthwise` has no backward pass of its own
            paths = wide_depthwise(x, kernels)
        else:
            paths = [depthwise(x, kernel) for kernel in kernels]
        main = total(norm(path) for norm, path in zip(self.path_norms, paths, strict=True))
        return F.silu(self.norm(main + self.small(x)))

    def fused(self) -> nn.Module:
        if not foldable(self.norm):
            return self
        small, bias = self.small.folded()
        kernels = []
        for kernel, norm in zip(self.kernels(), self.path_norms, strict=True):
            scale, shift = scale_and_shift(norm)
            kernels.append(kernel * scale[:, None, None, None])
            bias = bias + shift
        # A row and a column of tiles stay apart: the square that holds both is mostly zeros.
        kernels[0] = add_centred([kernels[0], small])
        scale, shift = scale_and_shift(self.norm)
        bias = (bias * scale + shift) / len(kernels)
        scale = scale[:, None, None, None]
        convs = (conv_from(k * scale, bias.clone(), groups=self.channels) for k in kernels)
        return nn.Sequential(Summed(convs), nn.SiLU())


class ShiftWiseConv(WideAndSmall):
    """Eq. 5 with Decom=True: gated 5 x 5 tiles, laid once along the row and once down the column.

    Convolving with each tile and shifting the results equals one convolution with the tiles side
    by side, which is what runs.
    """

    def __init__(
        self, channels: int, *, kernel_size: int = 19, norm: Norm = nn.BatchNorm2d
    ) -> None:
        super().__init__(channels, kernel_size, 2, norm)
        count = math.ceil(kernel_size / TILE)
        self.tiles = _depthwise_weights(channels, count, TILE)
        self.gates = nn.Parameter(torch.empty(2, channels, count, 1, 1).uniform_(-1, 1))

    def kernels(self) -> Sequence[Tensor]:
        across, down = self.tiles * self.gates.sigmoid()
        across, down = across.transpose(1, 2).flatten(2), down.flatten(1, 2)
        # The tiles start at -kernel_size // 2 and overhang the other end; zeros centre them.
        overhang = across.shape[2] - self.kernel_size
        return F.pad(across, (overhang, 0))[:, None], F.pad(down, (0, 0, overhang, 0))[:, None]

    fused = WideAndSmall.fused

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> ShiftWiseConv:
        # `to(memory_format=torch.channels_last)` would fail on the five axes of the gates.
        def convert(tensor: Tensor) -> Tensor:
            return fn(tensor.flatten(2)).view_as(tensor) if tensor.ndim == 5 else fn(tensor)

        return super()._apply(convert, recurse)

    def unseen_macs(self, x: Tensor) -> int:
        height, width = (side + TILE - 1 for side in x.shape[2:])
        return len(x) * height * width * self.tiles.numel()


class LargeKernelConv(WideAndSmall):
    """Eq. 5 with Decom=False: one square depthwise kernel."""

    def __init__(
        self, channels: int, *, kernel_size: int = 19, norm: Norm = nn.BatchNorm2d
    ) -> None:
        super().__init__(channels, kernel_size, 1, norm)
        self.large = _depthwise_weights(channels, 1, kernel_size)

    def kernels(self) -> Sequence[Tensor]:
        return [self.large]

    fused = WideAndSmall.fused

    def unseen_macs(self, x: Tensor) -> int:
        return x.numel() * self.kernel_size**2


def _depthwise_weights(channels: int, count: int, size: int) -> nn.Parameter:
    """`count` square kernels per channel, drawn as `nn.Conv2d` draws them."""
    return nn.Parameter(torch.empty(channels, count, size, size).uniform_(-1 / size, 1 / size))
