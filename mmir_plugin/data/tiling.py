"""Cuts an image into overlapping tiles, each answering for its own part of it."""

from dataclasses import dataclass
from itertools import pairwise, product
from numbers import Integral
from typing import Any

import numpy as np

from mmir_plugin.errors import InputError

VIEW = 512  # unless a model was trained on larger crops
SMALLEST_TILE = 32
_OVERLAPS_IN_A_VIEW = 8
_EDGE = 0.01  # a box this near a tile's edge, as a share of its side, may have been cut by it

Window = tuple[slice, slice]


def check_tile(tile: Any) -> None:
    if not (isinstance(tile, Integral) and (tile == 0 or int(tile) >= SMALLEST_TILE)):
        raise InputError(
            f"The tile is {tile!r}: give a side of at least {SMALLEST_TILE} pixels, or 0"
        )


@dataclass(frozen=True)
class Span:
    """A tile's extent along one axis, and its core: the part that no other tile sees better."""

    start: int
    stop: int
    core_start: int
    core_stop: int

    def answers_for(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Which intervals are uncut, and centred in the core or near it.

        Neighbours both answer near the border of their cores, since they may place one object on
        different sides of it. The image's own edge, where the core ends too, cuts nothing.
        """
        centre, edge = (low + high) / 2, _EDGE * (self.stop - self.start)
        ours = np.ones(len(centre), bool)
        if self.start < self.core_start:
            ours &= (low > self.start + edge) & (centre >= (self.start + self.core_start) / 2)
        if self.core_stop < self.stop:
            ours &= (high < self.stop - edge) & (centre <= (self.core_stop + self.stop) / 2)
        return ours


@dataclass(frozen=True)
class Tile:
    rows: Span
    columns: Span

    @property
    def window(self) -> Window:
        return np.s_[self.rows.start : self.rows.stop, self.columns.start : self.columns.stop]

    @property
    def corner(self) -> tuple[int, int]:
        """The x and y of its first pixel."""
        return self.columns.start, self.rows.start

    def paste_core(self, values: Any, whole: Any) -> None:
        """Writes the core of this tile's map into the image's. Rows and columns come last."""
        spans = self.rows, self.columns
        rows, columns = (slice(s.core_start - s.start, s.core_stop - s.start) for s in spans)
        whole[..., *self.window][..., rows, columns] = values[..., rows, columns]

    def answers_for(self, boxes: np.ndarray) -> np.ndarray:
        """Which of the boxes that it found, in the image's pixels, it saw well enough to report."""
        x1, y1, x2, y2 = boxes.T
        return self.columns.answers_for(x1, x2) & self.rows.answers_for(y1, y2)


def cut_tiles(size: tuple[int, int], side: int, overlap: int) -> list[Tile]:
    """Squares of `side`, or as much as the image has, whose cores hold each pixel once."""
    rows, columns = (_spans(length, side, overlap) for length in size)
    return [Tile(*spans) for spans in product(rows, columns)]


def cut_views(size: tuple[int, int], side: int) -> list[Tile]:
    """An infrared model's tiles. Its gates pool over all that they are shown, so a view larger
    than it was trained for loses targets, and a smaller one adds false alarms."""
    return cut_tiles(size, side, side // _OVERLAPS_IN_A_VIEW)


def _spans(length: int, side: int, overlap: int) -> list[Span]:
    side = min(side, length)
    starts = [*range(0, length - side, max(side - overlap, 1)), length - side]
    borders = [0, *((first + side + second) // 2 for first, second in pairwise(starts)), length]
    return [
        Span(start, start + side, *core)
        for start, core in zip(starts, pairwise(borders), strict=True)
    ]
