"""What every format is read into."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmir_plugin.errors import InputError


@dataclass(frozen=True)
class Box:
    """`corners` is (x1, y1, x2, y2) along pixel edges: the first pixel is (0, 0, 1, 1).

    An `ignored` box is a region that is neither to be learnt nor to be scored.
    """

    corners: tuple[float, float, float, float]
    name: str
    ignored: bool = False


@dataclass(frozen=True)
class AnnotatedImage:
    """`size` is (height, width): what the annotations say, if anything, until it is checked."""

    id: int | str
    path: Path
    boxes: tuple[Box, ...] = ()
    size: tuple[float, float] | None = None


def numbers(values: Iterable[Any], what: str) -> list[float]:
    """The values as finite numbers. `what` names them if one is not."""
    found = []
    for value in values:
        try:
            found.append(float(value))
        except TypeError, ValueError:
            found.append(math.nan)
        if not math.isfinite(found[-1]):
            raise InputError(f"{what} holds {value!r} where a number such as 12 or 12.5 belongs")
    return found
