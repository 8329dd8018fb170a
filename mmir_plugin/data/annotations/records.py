"""What every format is read into."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmir_plugin.errors import InputError


@dataclass(frozen=True)
class Box:
    """`corners` is (x1, y1, x2, y2) along pixel edges: the first pixel is (0, 0, 1, 1).

    An `ignored` box is a region that is neither to be learnt nor to be scored. A point is a
    box of no size. `polygon` is the outline, where one was drawn.
    """

    corners: tuple[float, float, float, float]
    name: str
    ignored: bool = False
    polygon: tuple[tuple[float, float], ...] = ()

    @classmethod
    def around(cls, coordinates: Sequence[float], name: str) -> Box:
        """Of x, y, x, y and so on. Up to four corners are a point or a box, turned or not."""
        xs, ys = coordinates[::2], coordinates[1::2]
        polygon = tuple(zip(xs, ys, strict=True)) if len(set(zip(xs, ys, strict=True))) > 4 else ()
        return cls((min(xs), min(ys), max(xs), max(ys)), name, polygon=polygon)

    @property
    def is_point(self) -> bool:
        return self.corners[:2] == self.corners[2:]


@dataclass(frozen=True)
class AnnotatedImage:
    """`size` is (height, width): what the annotations say, if anything, until it is checked."""

    id: int | str
    path: Path
    boxes: tuple[Box, ...] = ()
    size: tuple[float, float] | None = None
    clip: str | None = None  # of a frame that was taken from a video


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


def read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(f"The annotation file {file} cannot be read: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON in UTF-8: {error}") from error
