"""What a model found in one image."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Prediction:
    """
    Attributes:
        detections: Best first, in the image's own pixels. Each has `box` (x1, y1, x2, y2), `score`
            and `label`, and an infrared target also `centroid` (x, y) and `area`.
        mask, probability: H x W, bool and float32, from an infrared model only.
        saturated: The detections fill the detector's queries, so there may be more to find.
    """

    width: int
    height: int
    detections: list[dict[str, Any]]
    mask: np.ndarray | None = field(default=None, repr=False)
    probability: np.ndarray | None = field(default=None, repr=False)
    saturated: bool = False

    def record(self) -> dict[str, Any]:
        """Its part of a line of `results.jsonl`."""
        record = {"width": self.width, "height": self.height, "detections": self.detections}
        return {**record, "saturated": True} if self.saturated else record
