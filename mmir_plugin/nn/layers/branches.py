"""Parallel convolutions that train apart and run as one."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.nn.layers.conv import ConvNorm, Norm, conv_from, foldable
from mmir_plugin.nn.layers.depthwise import DepthwiseNorm


def total(terms: Iterable[Tensor]) -> Tensor:
    """`sum`, less its pass over the first term to add zero."""
    first, *others = terms
    return sum(others, first)


def undilated(kernel: Tensor, dilation: int) -> Tensor:
    """The dense kernel that equals a dilated one."""
    height, width = ((side - 1) * dilation + 1 for side in kernel.shape[2:])
    dense = kernel.new_zeros(*kernel.shape[:2], height, width)
    dense[..., ::dilation, ::dilation] = kernel
    return dense


def add_centred(kernels: Sequence[Tensor]) -> Tensor:
    """The sum of kernels with odd sides, laid centre on centre."""
    height, width = (max(kernel.shape[axis] for kernel in kernels) for axis in (2, 3))

    def grown(kernel: Tensor) -> Tensor:
        rows, columns = (height - kernel.shape[2]) // 2, (width - kernel.shape[3]) // 2
        return F.pad(kernel, (columns, columns, rows, rows))

    # The CPU runs a wide depthwise kernel many times faster when its weights are channels-last.
    return total(map(grown, kernels)).to(memory_format=torch.channels_last)


def merge(branches: Sequence[ConvNorm]) -> tuple[Tensor, Tensor]:
    """The kernel and bias of the one convolution that equals the sum of `branches`."""
    kernels, biases = [], []
    for branch in branches:
        kernel, bias = branch.folded()
        kernels.append(undilated(kernel, branch.conv.dilation[0]))
        biases.append(bias)
    return add_centred(kernels), total(biases)


class Summed(nn.ModuleList):
    """The sum of several layers' outputs."""

    def forward(self, x: Tensor) -> Tensor:
        return total(layer(x) for layer in self)


class Branches(nn.Module):
    """The sum of one normalised convolution per `(kernel size, dilation)`, then an activation."""

    def __init__(
        self,
        channels: int,
        shapes: Sequence[tuple[int, int]],
        *,
        depthwise: bool = False,
        act: Callable[[], nn.Module] = nn.Identity,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__()
        conv = (
            partial(DepthwiseNorm, channels) if depthwise else partial(ConvNorm, channels, channels)
        )
        self.branches = nn.ModuleList(
            conv(size, dilation=dilation, norm=norm) for size, dilation in shapes
        )
        self.groups, self.act = channels if depthwise else 1, act()

    def forward(self, x: Tensor) -> Tensor:
        return self.act(total(branch(x) for branch in self.branches))

    def fused(self) -> nn.Module:
        branches = [branch for branch in self.branches if isinstance(branch, ConvNorm)]
        if not branches or not all(foldable(branch.norm) for branch in branches):
            return self
        return nn.Sequential(conv_from(*merge(branches), groups=self.groups), self.act)


class Skip(nn.Module):
    """Adds a branch to its input. A branch that merges into one depthwise kernel absorbs it."""

    def __init__(self, branch: nn.Module) -> None:
        super().__init__()
        self.branch = branch

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)

    def fused(self) -> nn.Module:
        fused = vars(type(self.branch)).get("fused")
        merged = fused(self.branch) if fused else self.branch
        match list(merged) if fused and type(merged) is nn.Sequential else None:
            case [nn.Conv2d(bias=Tensor() as bias, weight=kernel) as conv, nn.Identity()] if (
                conv.groups == conv.out_channels
            ):
                kernel = add_centred([kernel, torch.ones_like(kernel[..., :1, :1])])
                return conv_from(kernel, bias, dilation=conv.dilation[0], groups=conv.groups)
        return self
