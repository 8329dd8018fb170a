"""The channel gate that the Res-Blocks and the edge module share."""

import math

import torch
from torch import Tensor, nn


class ChannelGate(nn.Sequential):
    """Its layers applied to each channel's global mean and to its maximum, and the two added."""

    held = False

    def forward(self, x: Tensor) -> Tensor:
        if self.held:
            x = x.detach()
        # Rows first: a channels-last map is then reduced along long runs of memory.
        peaks = x.amax(2, keepdim=True).amax(3, keepdim=True)
        return super().forward(torch.cat([mean(x, (2, 3)), peaks], 2)).sum(2, keepdim=True)

    def hold(self) -> None:
        """Makes the gate the same for every channel and every frame, and keeps it from learning."""
        *_, last = self.parameters()
        nn.init.zeros_(last)
        self.requires_grad_(False)
        self.held = True


def mean(x: Tensor, dims: tuple[int, ...]) -> Tensor:
    if not x.requires_grad:
        return x.mean(dims, keepdim=True)
    # A mean's gradient is written out in full and channels-first. A sum's is only a view.
    return x.sum(dims, keepdim=True) / math.prod([x.shape[dim] for dim in dims])
