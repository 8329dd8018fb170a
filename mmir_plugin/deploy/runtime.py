"""What prediction needs of a network, whichever library runs it."""

from typing import Protocol

import numpy as np

from mmir_plugin.zoo.card import Card

INPUT = "images"

Shape = tuple[int, ...]


class Runtime(Protocol):
    card: Card

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        """Runs float32 N x 3 x H x W images, RGB and already normalised.

        Returns:
            For segmentation, N x 1 x H x W logits. For detection, N x Q x classes logits, and
            N x Q x 4 boxes as centre and size in 0..1.
        """
