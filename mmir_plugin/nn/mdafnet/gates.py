"""The channel gate that the Res-Blocks and the edge module share."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.compiler import is_compiling

from mmir_plugin.nn.layers.peak import peak


class ChannelGate(nn.Sequential):
    """Its layers applied to each channel's global mean and to its maximum, and the two added."""

    held = False

    def forward(self, x: Tensor) -> Tensor:
        if self.held:
            x = x.detach()
        return super().forward(torch.cat([mean(x, (2, 3)), _peaks(x)], 2)).sum(2, keepdim=True)

    def hold(self) -> None:
        """Makes the gate the same for every channel and every frame, and keeps it from learning."""
        *_, last = self.parameters()
        nn.init.zeros_(last)
        self.requires_grad_(False)
        self.held = True


def _peaks(x: Tensor) -> Tensor:
    # In eager mode, only pooling is vectorised over a channels-last map on a CPU.
    if x.is_cpu and x.stride(1) == 1 and not (is_compiling() or torch.jit.is_tracing()):
        return F.adaptive_max_pool2d(x, 1)
    return peak(x, (2, 3))


def mean(x: Tensor, dims: tuple[int, ...]) -> Tensor:
    if not x.requires_grad:
        return x.mean(dims, keepdim=True)
    # A mean's gradient is written out in full and channels-first. A sum's is only a view.
    return x.sum(dims, keepdim=True) / math.prod([x.shape[dim] for dim in dims])
