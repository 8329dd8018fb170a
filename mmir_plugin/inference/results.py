"""What a model found in one image."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


class Detection(dict[str, Any]):
    """One object, in the image's own pixels. Being a dict too, it goes into JSON as it is."""

    box: list[float]  # x1, y1, x2, y2
    score: float
    label: str
    track: int  # from `track` alone

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"This {type(self).__name__} has no {name}, only {list(self)}")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class Target(Detection):
    """A blob of an infrared model's mask."""

    centroid: list[float]  # x, y
    area: int


@dataclass(frozen=True, eq=False)
class Prediction:
    """
    Attributes:
        detections: Best first. An infrared model's are `Target`s.
        mask, probability: H x W, bool and float32, from an infrared model only.
        saturated: The detections fill the detector's queries, so there may be more to find.
    """

    width: int
    height: int
    detections: list[Detection]
    mask: np.ndarray | None = field(default=None, repr=False)
    probability: np.ndarray | None = field(default=None, repr=False)
    saturated: bool = False

    def record(self) -> dict[str, Any]:
        """Its part of a line of `results.jsonl`."""
        record = {"width": self.width, "height": self.height, "detections": self.detections}
        return {**record, "saturated": True} if self.saturated else record


@dataclass(frozen=True, eq=False, kw_only=True)
class TrackedFrame(Prediction):
    """Its detections are the confirmed targets, each with a `track` id.

    Attributes:
        frame: Counts from 0, and skips what a live source had to drop.
        time: In seconds from the first frame, where that is known.
        image: What the model was shown.
        open_tracks: The ids that may be reported again.
    """

    frame: int
    time: float | None
    source: str
    image: np.ndarray = field(repr=False)
    open_tracks: set[int] = field(repr=False)


@dataclass(frozen=True)
class Failure:
    """A frame that could not be read or searched."""

    source: str
    index: int
    message: str
    clip: str | None = None

    @classmethod
    def of(cls, source: object, index: int, cause: Exception | str) -> Failure:
        named = str(cause) if str(source) in str(cause) else f"{source}: {cause}"
        return cls(str(source), index, named)
