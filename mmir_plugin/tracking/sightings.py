"""The places in one frame where a target may be: by its looks, by its motion, or by both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from mmir_plugin.tracking.change import Change, spots_in

_FAINT = 5.0  # the least surprise that is looked at
_FEWEST_TRIES, _PIXELS_A_TRY = 16, 20_000  # only the strongest changes are looked at
ISOLATED = 0.3  # with less, it is no spot
_REACH = 14  # pixels, from a spot's peak to its outline at most
_NEIGHBOURS = 10
_RING = np.array([[(np.cos(turn), np.sin(turn)) for turn in np.arange(48) * np.pi / 24]])

Window = tuple[slice, slice]
Outline = tuple[np.ndarray, np.ndarray, int]  # a middle, a box and an area


@dataclass(frozen=True, eq=False)
class Sighting:
    """
    Attributes:
        place: The x and y of its middle.
        detection: The network's, or `None` if only its motion shows it.
        surprise: How much the picture has changed there. See `Change`.
        novelty: The share of its brightness that was not there before.
        isolation: 1 for a spot on an even ground, and 0 for part of a line or an edge.
        crowded: Whether something about as bright lies near, as the next letter does in text.
        height: The grey levels by which it stands above its ground.
    """

    place: np.ndarray
    box: np.ndarray
    area: int
    detection: Mapping[str, Any] | None = None
    surprise: float = 0.0
    novelty: float = 0.0
    isolation: float = 0.0
    crowded: bool = False
    height: int = 0
    label: str = ""  # a box detector's


def sight_boxes(detections: Sequence[Mapping[str, Any]]) -> list[Sighting]:
    boxes = np.reshape([found["box"] for found in detections], (-1, 4))
    return [
        Sighting((box[:2] + box[2:] - 1) / 2, box, 0, found, label=found["label"])
        for box, found in zip(boxes, detections, strict=True)
    ]


def sight(
    grey: np.ndarray, change: Change | None, detections: Sequence[Mapping[str, Any]]
) -> list[Sighting]:
    """An infrared model's detections, and the spots that have changed away from them."""
    sightings = [
        _measured(grey, change, np.array(x["centroid"]), np.array(x["box"]), x["area"], x)
        for x in detections
    ]
    if change is None:
        return sightings
    unclaimed, tried = change.surprise > _FAINT, 0
    for sighting in sightings:
        unclaimed[_window(sighting.box, 4)] = False
    pixels = np.flatnonzero(unclaimed)
    for pixel in pixels[np.argsort(-change.surprise.flat[pixels], kind="stable")].tolist():
        if not unclaimed[peak := divmod(pixel, grey.shape[1])]:
            continue
        if (tried := tried + 1) > max(_FEWEST_TRIES, grey.size // _PIXELS_A_TRY):
            break
        outline = _whole_spot(grey, change.difference, peak)
        unclaimed[_window(outline[1], 3) if outline else _around(*peak)] = False
        if outline and (sighting := _measured(grey, change, *outline, None)).isolation > ISOLATED:
            sightings.append(sighting)
    return sightings


def _window(box: np.ndarray, margin: int) -> Window:
    left, top, right, bottom = box.tolist()
    return np.s_[max(top - margin, 0) : bottom + margin, max(left - margin, 0) : right + margin]


def _around(row: int, column: int) -> Window:
    return _window(np.array([column, row, column + 1, row + 1]), _REACH)


def _whole_spot(grey: np.ndarray, difference: np.ndarray, peak: tuple[int, int]) -> Outline | None:
    """As the frame shows it, since only a slow target's edges change, but without the ground."""
    outline = _outline(grey, *peak)
    if outline and np.abs(difference[_window(outline[1], 0)]).mean() > difference[peak] / 6:
        return outline
    return _outline(difference, *peak)


def _outline(image: np.ndarray, row: int, column: int) -> Outline | None:
    """What is joined to a peak and above half its height, if small."""
    rows, columns = _around(row, column)
    patch = image[rows, columns].astype(np.float32)
    sample = np.sort(patch[::2, ::2], None)
    peak, ground = float(image[row, column]), float(sample[len(sample) // 2])
    if peak <= ground:
        return None
    above = patch - (peak + ground) / 2
    _, blobs, stats, _ = cv2.connectedComponentsWithStats((above > 0).view(np.uint8))
    own = blobs[row - rows.start, column - columns.start]
    left, top, width, height, area = stats[own].tolist()
    if max(width, height) > _REACH + 4:
        return None
    box = np.array([columns.start + left, rows.start + top] * 2) + np.array([0, 0, width, height])
    return _middle(above * (blobs == own), rows, columns), box, area


def _middle(weights: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
    sums = cv2.moments(weights)
    return np.array([sums["m10"], sums["m01"]]) / sums["m00"] + (columns.start, rows.start)


def _measured(
    grey: np.ndarray,
    change: Change | None,
    place: np.ndarray,
    box: np.ndarray,
    area: int,
    detection: Mapping[str, Any] | None,
) -> Sighting:
    radii = (box[2:] - box[:2]) / 2 + 3
    ring = cv2.remap(
        grey,
        (place + radii * _RING).astype(np.float32),
        None,
        cv2.INTER_NEAREST,
        borderMode=cv2.BORDER_REPLICATE,
    )
    darkest, ground, brightest = np.sort(ring, None)[[0, ring.size // 2, -1]].tolist()
    height = max(int(grey[_window(box, 0)].max()) - ground, 1)
    isolation = max(1 - max(brightest - ground, ground - darkest) / height, 0)
    if detection is not None:
        # A mask's middle moves in steps, as pixels join it. That of the light moves smoothly.
        rows, columns = _window(box, 1)
        light = np.maximum(grey[rows, columns].astype(np.float32) - ground - height / 3, 0)
        place = _middle(light, rows, columns) if light.any() and isolation > 0.5 else place
    if change is None or (isolation <= ISOLATED and detection is None):
        return Sighting(place, box, area, detection, isolation=isolation)
    surprise, new = (float(x[_window(box, 2)].max()) for x in (change.surprise, change.difference))
    whole = float(spots_in(grey[_window(box, 8)].astype(np.float32))[2:-2, 2:-2].max(initial=1))
    rows, columns = _window(box, _NEIGHBOURS)
    others = grey[rows, columns].copy()
    others[_window(box - [columns.start, rows.start] * 2, 2)] = 0
    crowded = 0.5 < (int(others.max()) - ground) / height < 1.25
    return Sighting(place, box, area, detection, surprise, new / whole, isolation, crowded, height)
