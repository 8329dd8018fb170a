"""Convolution, normalisation and activation as one block that can fold its BatchNorm."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Norm = Callable[[int], nn.Module]
"""Makes a normalisation layer for a number of channels."""

Factory = Callable[..., nn.Module]
"""Makes a swappable block; its owner supplies the sizes."""


def foldable(norm: nn.Module) -> bool:
    """Whether the layer is, in eval mode, a fixed scale and shift per channel."""
    return type(norm) in (nn.BatchNorm2d, nn.SyncBatchNorm) and norm.running_var is not None


def scale_and_shift(norm: nn.Module) -> tuple[Tensor, Tensor]:
    """The per-channel affine map of a `foldable` layer."""
    assert isinstance(norm, nn.modules.batchnorm._BatchNorm)
    assert norm.running_var is not None and norm.running_mean is not None
    scale = (norm.running_var + norm.eps).rsqrt()
    if not norm.affine:
        return scale, -norm.running_mean * scale
    scale = scale * norm.weight
    return scale, norm.bias - norm.running_mean * scale


def conv_from(
    kernel: Tensor, bias: Tensor, *, stride: int = 1, dilation: int = 1, groups: int = 1
) -> nn.Conv2d:
    """A size-keeping convolution with the given weights."""
    out_channels, per_group, height, width = kernel.shape
    padding = (dilation * (height // 2), dilation * (width // 2))
    conv = nn.Conv2d(
        per_group * groups,
        out_channels,
        (height, width),
        stride,
        padding,
        dilation,
        groups,
        device="meta",  # no random initialisation, so fusing leaves the seed's stream alone
    )
    conv.weight, conv.bias = nn.Parameter(kernel), nn.Parameter(bias)
    return conv


class ConvNorm(nn.Module):
    """A same-padded convolution, a normalisation layer and an optional activation."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 1,
        *,
        stride: int = 1,
        dilation: int = 1,
        groups: int = 1,
        bias: bool = False,
        act: Callable[[], nn.Module] = nn.Identity,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__()
        padding = dilation * (kernel_size // 2)
        self.conv = nn.Conv2d(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias
        )
        self.norm = norm(out_channels)
        self.act = act()

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.norm(self.conv(x)))

    def folded(self) -> tuple[Tensor, Tensor]:
        """The kernel and bias of the one convolution that equals `norm(conv(x))`."""
        scale, shift = scale_and_shift(self.norm)
        bias = shift if self.conv.bias is None else torch.addcmul(shift, scale, self.conv.bias)
        return self.conv.weight * scale[:, None, None, None], bias

    def fused(self) -> nn.Module:
        if not foldable(self.norm):
            return self
        conv = self.conv
        merged = conv_from(
            *self.folded(), stride=conv.stride[0], dilation=conv.dilation[0], groups=conv.groups
        )
        return nn.Sequential(merged, self.act)
