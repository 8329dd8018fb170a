"""The class and box branches: all that depends on the number of classes."""

import math
from itertools import pairwise

from torch import nn

PRIOR = 0.01  # every class's score before training


class MLP(nn.Sequential):
    """Linear layers of the given widths, with ReLU between them."""

    def __init__(self, *widths: int) -> None:
        layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
        super().__init__(*layers[:-1])

    def linears(self) -> list[nn.Linear]:
        return [layer for layer in self if isinstance(layer, nn.Linear)]


class SFEDETRHead(nn.Module):
    """A class and a box branch for each stage: the query selection, then each decoder layer.

    Args:
        channels, num_layers: The decoder's.
    """

    def __init__(self, num_classes: int, *, channels: int = 256, num_layers: int = 3) -> None:
        super().__init__()
        self.num_classes, self.channels, self.num_layers = num_classes, channels, num_layers
        stages = range(num_layers + 1)
        class_branches = [nn.Linear(channels, num_classes) for _ in stages]
        box_branches = [MLP(channels, channels, channels, 4) for _ in stages]
        for classes, boxes in zip(class_branches, box_branches, strict=True):
            nn.init.constant_(classes.bias, math.log(PRIOR / (1 - PRIOR)))
            for parameter in boxes.linears()[-1].parameters():
                nn.init.zeros_(parameter)
        self.class_branches = nn.ModuleList(class_branches)
        self.box_branches = nn.ModuleList(box_branches)
        # The content of denoising queries.
        self.label_embedding = nn.Embedding(num_classes + 1, channels, padding_idx=num_classes)
