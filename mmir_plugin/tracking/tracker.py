"""One clip's tracker: frames and their detections in, confirmed targets out."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from mmir_plugin.tracking.camera import Camera
from mmir_plugin.tracking.change import Background
from mmir_plugin.tracking.evidence import CLEAR, Evidence, Persistence
from mmir_plugin.tracking.sightings import sight, sight_boxes
from mmir_plugin.tracking.tracks import Track, Tracks

Found = Mapping[str, Any]

_LONGEST_FREEZE = 50  # frames. After that, the camera has hung.


class Tracker:
    """
    Args:
        label: What an infrared model calls its targets, or `None` for a box detector.
        ignored: True where nothing is to be reported.
    """

    def __init__(self, label: str | None, ignored: np.ndarray | None = None) -> None:
        self._label, self._ignored = label, ignored
        self._camera, self._background = Camera(), Background()
        self._tracks = Tracks(Evidence if label else Persistence)
        self._last: np.ndarray | None = None
        self._reported: list[dict[str, Any]] = []
        self._steps = 0

    def update(
        self, image: np.ndarray, detections: Sequence[Found], steps: int = 1
    ) -> list[dict[str, Any]]:
        """The targets in an H x W x 3 image of 0..255, which comes `steps` after the last."""
        grey = _grey(image)
        self._steps += steps
        # While its shutter is closed, a camera repeats its last picture or gives a blank one.
        if self._last is not None and np.array_equal(grey, self._last) and self._label:
            held = self._reported if self._steps <= _LONGEST_FREEZE else []
            return [target | {"predicted": True} for target in held]
        if self._label and np.ptp(grey) <= 1:
            return []
        if self._last is not None and grey.shape != self._last.shape:
            self._camera = Camera()
            self._start_afresh()
        self._last, motion = grey, self._camera.follow(grey)
        if self._camera.cut:
            self._start_afresh()

        if self._label:
            change = self._background.compare(grey, motion)
            if change and self._ignored is not None:
                change.surprise[self._ignored] = 0
            sightings = sight(grey, change, detections)
        else:
            sightings = sight_boxes(detections)
        tracks = self._tracks.update(sightings, motion, self._steps)
        self._steps = 0
        targets = [self._describe(track) for track in tracks if self._in_view(track, grey.shape)]
        self._reported = sorted(targets, key=lambda target: -target["score"])
        return [dict(target) for target in self._reported]

    def open_tracks(self) -> set[int]:
        """The ids that may be reported again."""
        return self._tracks.confirmed()

    def _start_afresh(self) -> None:
        self._background = Background()
        self._tracks.doubt()

    def _in_view(self, track: Track, shape: tuple[int, ...]) -> bool:
        x, y = np.rint(track.place if track.missed else track.last.place).astype(int).tolist()
        inside = 0 <= y < shape[0] and 0 <= x < shape[1]
        return inside and not (self._ignored is not None and self._ignored[y, x])

    def _describe(self, track: Track) -> dict[str, Any]:
        seen = track.last
        target = dict(
            seen.detection
            or {
                "box": seen.box.tolist(),
                "score": seen.surprise / (seen.surprise + CLEAR),
                "label": self._label,
                "centroid": seen.place.tolist(),
                "area": seen.area,
            }
        )
        if track.missed:
            shift = track.place - seen.place
            corners = seen.box + np.tile(np.rint(shift).astype(int) if self._label else shift, 2)
            target |= {"box": corners.tolist(), "predicted": True}
            target |= {"centroid": track.place.tolist()} if self._label else {}
        return target | {"track": track.id}


def _grey(image: np.ndarray) -> np.ndarray:
    """A copy, since a camera's library may fill the same array again."""
    if image.strides[2] == 0:  # grey that only poses as colour
        image = image[..., 0]
    else:
        image = cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_RGB2GRAY)
    return cv2.convertScaleAbs(image)
