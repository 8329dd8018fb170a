"""Reads a `results.jsonl` of `track` or `predict`, clip by clip."""

from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Annotated

import msgspec

from mmir_plugin.data.lists import read_list
from mmir_plugin.data.media.images import IMAGE_SUFFIXES
from mmir_plugin.errors import InputError


class Found(msgspec.Struct):
    box: tuple[float, float, float, float]
    score: float = 1.0
    centroid: tuple[float, float] | None = None
    track: int | None = None

    @property
    def place(self) -> tuple[float, float]:
        """Counted in pixels' middles, whereas a box runs along their edges."""
        x1, y1, x2, y2 = self.box
        return self.centroid or ((x1 + x2 - 1) / 2, (y1 + y2 - 1) / 2)


class Line(msgspec.Struct):
    source: str
    frame: Annotated[int, msgspec.Meta(ge=0)]
    clip: str | None = None
    time: float | None = None
    detections: list[Found] | None = None  # which a frame that failed has not


def read_clips(path: Path, labelled: Container[str]) -> dict[str, dict[int, Line]]:
    """Each clip's lines by frame. `predict` names no clip, so its file or folder does."""
    clips: dict[str, dict[int, Line]] = defaultdict(dict)
    numbers: dict[PureWindowsPath, Iterator[int]] = defaultdict(count)
    for number, text in enumerate(read_list(path), 1):
        try:
            line = msgspec.json.decode(text, type=Line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(
                f"Line {number} of {path} is not one that `track` or `predict` wrote: {error}"
            ) from error
        source = PureWindowsPath(line.source)
        name = line.clip or source.stem
        if not line.clip and source.suffix.lower() in IMAGE_SUFFIXES and name not in labelled:
            name = source.parent.name or Path.cwd().name
            # Another folder of that name starts again from 0, and so is refused below.
            line.frame = next(numbers[source.parent])
        if clips[name].setdefault(line.frame, line) is not line:
            raise InputError(
                f"{path} has frame {line.frame} of '{name}' twice. "
                "Give clips of one name results and labels of their own."
            )
    return dict(clips)
