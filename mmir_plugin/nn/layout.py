"""The order of a network's kernels in memory."""

import torch
from torch import nn


def lay_out(network: nn.Module, layout: torch.memory_format) -> None:
    """As `Module.to(memory_format=layout)`, which fails on a weight with five axes."""
    for weight in network.parameters():
        if weight.ndim == 4:
            weight.data = weight.data.to(memory_format=layout)
