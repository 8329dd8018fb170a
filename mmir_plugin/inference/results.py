"""What a model found in one image."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


class Detection(dict[str, Any]):
    """One object, in the image's own pixels. Being a dict too, it goes into JSON as it is."""

    box: list[float]  # x1, y1, x2, y2
    score: float
    label: str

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
