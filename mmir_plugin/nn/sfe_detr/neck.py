"""RT-DETR's hybrid encoder, its four-level variant, and SFE-FPN.

All three pass C5 through an encoder layer, fuse downwards to stride 8 and then upwards again.
Layers are named by level (3 is stride 8), and a name means the same layer in each neck.
"""

from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.layers.branches import Branches
from mmir_plugin.nn.layers.conv import ConvNorm, Factory, Norm
from mmir_plugin.nn.sfe_detr.cspo import CSPO, SPDConv
from mmir_plugin.nn.sfe_detr.encoder import MHMSA, MMIRAIFI

_conv = partial(ConvNorm, act=nn.SiLU)


class Fusion(nn.Module):
    """RT-DETR's fusion block: three RepVGG units beside a shortcut, at half the output's width."""

    def __init__(self, in_channels: int, out_channels: int, *, norm: Norm) -> None:
        super().__init__()
        hidden = out_channels // 2
        self.main = _conv(in_channels, hidden, norm=norm)
        self.shortcut = _conv(in_channels, hidden, norm=norm)
        self.units = nn.Sequential(
            *(Branches(hidden, [(3, 1), (1, 1)], act=nn.SiLU, norm=norm) for _ in range(3))
        )
        self.out = _conv(hidden, out_channels, norm=norm)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(self.units(self.main(x)) + self.shortcut(x))


class JoinFiner(nn.Module):
    """Concatenates a map, enlarged by nearest neighbours, and a finer one."""

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return torch.cat([F.interpolate(coarse, size=fine.shape[2:]), fine], dim=1)

    def unseen_macs(self, coarse: Tensor, fine: Tensor) -> int:
        return coarse.shape[1] * fine[:, 0].numel()


def _join_coarser(halved: Tensor, coarse: Tensor) -> Tensor:
    # Our strided convolutions round odd sizes up; some backbones round them down.
    return torch.cat([halved[..., : coarse.shape[2], : coarse.shape[3]], coarse], dim=1)


class _Pyramid(nn.Module):
    """Levels 4 and 5, which the necks have in common."""

    def __init__(
        self,
        in_channels: Sequence[int],
        levels: int,
        width: int,
        lateral_width: int,
        encoder: Factory | None,
        norm: Norm,
    ) -> None:
        super().__init__()
        if len(in_channels) != levels:
            raise InputError(
                f"{type(self).__name__} reads {levels} maps (C{6 - levels} to C5), but in_channels "
                f"is {list(in_channels)}. Give {levels} widths, and as many backbone out_indices."
            )
        self.in_channels = list(in_channels)
        self.join_finer = JoinFiner()
        self.project5 = ConvNorm(in_channels[-1], width, norm=norm)
        self.encoder = encoder(width, norm=norm) if encoder else nn.Identity()
        self.lateral5 = _conv(width, width, norm=norm)
        self.project4 = ConvNorm(in_channels[-2], width, norm=norm)
        self.top_down4 = Fusion(2 * width, width, norm=norm)
        self.lateral4 = _conv(width, lateral_width, norm=norm)
        self.halve3 = _conv(width, width, 3, stride=2, norm=norm)
        self.bottom_up4 = Fusion(width + lateral_width, width, norm=norm)
        self.halve4 = _conv(width, width, 3, stride=2, norm=norm)
        self.bottom_up5 = Fusion(2 * width, width, norm=norm)

    def fine_levels(self, maps: Sequence[Tensor], y4: Tensor) -> tuple[Tensor, ...]:
        """The outputs up to level 3, from the inputs up to C3 and the top-down map of level 4."""
        raise NotImplementedError

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
        if (widths := [x.shape[1] for x in maps]) != self.in_channels:
            raise InputError(
                f"{type(self).__name__} has in_channels={self.in_channels}, but the backbone gave "
                f"maps of widths {widths}. Make in_channels and the backbone's out_indices agree."
            )
        *finer, c4, c5 = maps
        y5 = self.lateral5(self.encoder(self.project5(c5)))
        y4 = self.lateral4(self.top_down4(self.join_finer(y5, self.project4(c4))))
        fine = self.fine_levels(finer, y4)
        n4 = self.bottom_up4(_join_coarser(self.halve3(fine[-1]), y4))
        n5 = self.bottom_up5(_join_coarser(self.halve4(n4), y5))
        return (*fine, n4, n5)


class MMIRHybridEncoder(_Pyramid):
    """RT-DETR's neck: C3 to C5 in, three maps of `out_channels` out.

    Args:
        encoder: Makes the layer applied to C5; `None` leaves it out.
    """

    levels = 3

    def __init__(
        self,
        in_channels: Sequence[int] = (128, 256, 512),
        *,
        encoder: Factory | None = MMIRAIFI,
        out_channels: int = 256,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__(in_channels, self.levels, out_channels, out_channels, encoder, norm)
        self.project3 = ConvNorm(in_channels[-3], out_channels, norm=norm)
        self.top_down3 = Fusion(2 * out_channels, out_channels, norm=norm)

    def fine_levels(self, maps: Sequence[Tensor], y4: Tensor) -> tuple[Tensor, ...]:
        return (self.top_down3(self.join_finer(y4, self.project3(maps[-1]))),)


class MMIRHybridEncoderP2(MMIRHybridEncoder):
    """Table 2's variant: C2 to C5 in, four maps out, the finest half as wide as the others."""

    levels = 4

    def __init__(
        self,
        in_channels: Sequence[int] = (64, 128, 256, 512),
        *,
        encoder: Factory | None = MMIRAIFI,
        out_channels: int = 256,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__(in_channels, encoder=encoder, out_channels=out_channels, norm=norm)
        self.project2 = ConvNorm(in_channels[0], out_channels, norm=norm)
        self.top_down2 = Fusion(2 * out_channels, out_channels // 2, norm=norm)
        self.halve2 = _conv(out_channels // 2, out_channels, 3, stride=2, norm=norm)
        self.bottom_up3 = Fusion(2 * out_channels, out_channels, norm=norm)

    def fine_levels(self, maps: Sequence[Tensor], y4: Tensor) -> tuple[Tensor, ...]:
        (y3,) = super().fine_levels(maps, y4)
        n2 = self.top_down2(self.join_finer(y3, self.project2(maps[0])))
        return n2, self.bottom_up3(_join_coarser(self.halve2(n2), y3))


class SFEFPN(_Pyramid):
    """The paper's neck: C2 to C5 in, maps from stride 8 out. C2 reaches level 3 through SPD.

    Args:
        encoder: Makes the layer applied to C5; `None` leaves it out.
        num_outs: Outputs beyond the third are the one before, subsampled as in FPN.
    """

    def __init__(
        self,
        in_channels: Sequence[int] = (64, 128, 256, 512),
        *,
        encoder: Factory | None = MHMSA,
        out_channels: int = 256,
        num_outs: int = 3,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        half = out_channels // 2
        super().__init__(in_channels, 4, out_channels, half, encoder, norm)
        if num_outs < 3:
            raise InputError(f"SFEFPN returns 3 maps or more, so num_outs cannot be {num_outs}.")
        self.num_outs, joined = num_outs, 2 * half + in_channels[1]
        self.spd = SPDConv(in_channels[0], half, norm=norm)
        self.cspo = CSPO(joined, norm=norm)
        self.top_down3 = Fusion(joined, out_channels, norm=norm)

    def fine_levels(self, maps: Sequence[Tensor], y4: Tensor) -> tuple[Tensor, ...]:
        c2, c3 = maps
        joined = torch.cat([self.spd(c2, c3.shape[2:]), self.join_finer(y4, c3)], dim=1)
        return (self.top_down3(self.cspo(joined)),)

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
        outputs = list(super().forward(maps))
        while len(outputs) < self.num_outs:
            outputs.append(F.max_pool2d(outputs[-1], 1, stride=2))
        return tuple(outputs)
