"""What prediction needs of a network, whichever library runs it."""

import math
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from mmir_plugin.data.card import Card
from mmir_plugin.errors import InputError

INPUT = "images"
OUTPUTS = {"segmentation": ("logits",), "detection": ("logits", "boxes")}

Shape = tuple[int, ...]


class Runtime(Protocol):
    card: Card

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        """Runs float32 N x 3 x H x W images, RGB and already normalised.

        Returns:
            For segmentation, N x 1 x H x W logits. For detection, N x Q x classes logits, and
            N x Q x 4 boxes as centre and size in 0..1.
        """


def fixed_size(card: Card) -> list[int] | None:
    """The one input size of an export, or `None` if it takes any."""
    return card.size if card.task == "detection" else None


def read_card(text: str, source: Path | str) -> Card:
    """The card of a file that anyone may have written, with every field checked."""
    try:
        card = Card.from_json(text)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    sound = {
        "task": card.task in list(OUTPUTS),
        "network": isinstance(card.network, dict | None),
        "classes": isinstance(card.classes, list) and all(isinstance(c, str) for c in card.classes),
        "mean": _are_numbers(card.mean, 3),
        "std": _are_numbers(card.std, 3, above=0),
        "size": card.size is None or _are_numbers(card.size, 2, above=0, kind=int),
        "value_range": card.value_range is None or _are_numbers(card.value_range, 2),
        "threshold": _are_numbers([card.threshold], 1) and 0 <= card.threshold <= 1,
    }
    if wrong := [f"{name} is {getattr(card, name)!r}" for name in sound if not sound[name]]:
        raise InputError(f"{source}: The model card is damaged: {', '.join(wrong)}.")
    return card


def _are_numbers(
    values: Any, count: int, *, above: float = -math.inf, kind: Any = int | float
) -> bool:
    return (
        isinstance(values, list)
        and len(values) == count
        and all(isinstance(value, kind) and above < value < math.inf for value in values)
    )
