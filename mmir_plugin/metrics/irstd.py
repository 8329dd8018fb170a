"""Infrared small-target scores: count each frame with `score_frame`, then `summarize`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from mmir_plugin.errors import InputError
from mmir_plugin.metrics.blobs import Blobs, find_blobs
from mmir_plugin.metrics.nearness import HIT, distances_to, pairs_within

PROTOCOLS = ("native", "paper")
PAPER_SIZE = (256, 256)
MATCH_DISTANCE = 3  # pixels between centroids; exactly 3 is a miss
ROC_STEPS = 256  # a power of two, so that binning is exact in floating point
FALSE_BLOBS_KEPT = 50  # boxes per frame, for pictures; a mask of noise has far too many

_ROUNDING_SLACK = 1e-3  # interpolation can carry a probability just past 0 or 1


@dataclass(frozen=True, eq=False)
class FrameScore:
    """One frame's counts. Every figure is a function of these alone."""

    pixels: int
    intersection: int
    union: int
    target_areas: tuple[int, ...]
    target_found: tuple[bool, ...]
    false_pixels: int
    paper_false_pixels: int  # without false blobs that have the same area as a matched one
    target_histogram: np.ndarray  # pixels by the number of ROC thresholds that they exceed
    background_histogram: np.ndarray
    shape: tuple[int, int]
    target_boxes: np.ndarray
    false_blobs: int
    worst_false: np.ndarray  # the largest of them, as x1, y1, x2, y2, area
    outlined: bool = True  # else its labels were boxes or points, which have no IoU


def score_frame(probability: np.ndarray, truth: np.ndarray, threshold: float = 0.5) -> FrameScore:
    """Counts an H x W probability map, or a bool mask, against the true mask of the same size.

    A pixel is predicted where its probability is strictly above `threshold`.
    """
    probability, predicted = _cut(probability, threshold)
    truth = np.asarray(truth, dtype=bool)
    if probability.shape != truth.shape:
        raise InputError(
            f"the prediction is {probability.shape} and the true mask {truth.shape}: "
            "resize the prediction before scoring it"
        )

    blobs, targets = find_blobs(predicted), find_blobs(truth)
    matched, found = _match(blobs, targets)
    false_areas = blobs.areas[~matched]
    counted_by_paper = ~np.isin(false_areas, blobs.areas[matched])
    target_histogram = _histogram(probability[truth])
    intersection = int(np.count_nonzero(predicted & truth))
    return FrameScore(
        pixels=truth.size,
        intersection=intersection,
        union=int(blobs.areas.sum() + targets.areas.sum()) - intersection,
        target_areas=tuple(targets.areas.tolist()),
        target_found=tuple(found.tolist()),
        false_pixels=int(false_areas.sum()),
        paper_false_pixels=int(false_areas[counted_by_paper].sum()),
        target_histogram=target_histogram,
        background_histogram=_histogram(probability) - target_histogram,
        shape=(truth.shape[0], truth.shape[1]),
        target_boxes=targets.boxes,
        false_blobs=len(false_areas),
        worst_false=_largest(blobs, ~matched),
    )


def score_marks(
    probability: np.ndarray, labels: Sequence[Any], threshold: float = 0.5
) -> FrameScore:
    """Like `score_frame`, against boxes and points, which have `corners` and may be `ignored`.

    A blob finds a mark if its centroid lies within `HIT` pixels of it. One that finds none is
    false, unless it is as near to an `ignored` mark.
    """
    probability, predicted = _cut(probability, threshold)
    marks, ignored = (
        np.reshape([x.corners for x in labels if x.ignored == flag], (-1, 4))
        for flag in (False, True)
    )
    blobs = find_blobs(predicted)
    middles = blobs.centroids + 0.5
    pairs = np.reshape(pairs_within(distances_to(middles, marks), HIT), (-1, 2))
    false = ~(distances_to(middles, ignored) <= HIT).any(1)
    false[pairs[:, 0].astype(int)] = False
    boxes = np.hstack([np.floor(marks[:, :2]), np.ceil(marks[:, 2:])]).astype(int)
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 1)
    background = np.ones(probability.shape, bool)
    near = np.vstack([boxes, ignored]) + HIT * np.array([-1, -1, 1, 1])
    for x1, y1, x2, y2 in near.clip(0).astype(int):
        background[y1:y2, x1:x2] = False
    areas = blobs.areas[false]
    return FrameScore(
        pixels=probability.size,
        intersection=0,
        union=0,
        target_areas=tuple((boxes[:, 2:] - boxes[:, :2]).prod(1).tolist()),
        target_found=tuple(np.isin(range(len(marks)), pairs[:, 1]).tolist()),
        false_pixels=int(areas.sum()),
        paper_false_pixels=int(areas.sum()),
        target_histogram=np.zeros(ROC_STEPS + 1, np.int32),
        background_histogram=_histogram(probability[background]),
        shape=(probability.shape[0], probability.shape[1]),
        target_boxes=boxes,
        false_blobs=len(areas),
        worst_false=_largest(blobs, false),
        outlined=False,
    )


def summarize(
    frames: Sequence[FrameScore], *, protocol: str, threshold: float, input_size: str
) -> dict[str, Any]:
    """IoU, nIoU, Pd and F1 in percent, Fa per million pixels, and what they were measured on.

    A figure with nothing to divide by, such as Pd without targets, is NaN. Here `protocol` chooses
    only how false pixels are counted: for 'paper', score the frames at `PAPER_SIZE`.
    """
    check_protocol(protocol)
    outlined = [frame for frame in frames if frame.outlined]
    if len(outlined) < len(frames) and not any(frame.target_found for frame in outlined):
        outlined = []  # the empty frames of a set of boxes
    intersection = sum(frame.intersection for frame in outlined)
    union = sum(frame.union for frame in outlined)
    frame_ious = [frame.intersection / frame.union for frame in outlined if frame.union]
    false_blobs = sum(frame.false_blobs for frame in frames)
    targets = sum(len(frame.target_found) for frame in frames)
    detected = sum(sum(frame.target_found) for frame in frames)
    false_pixels = sum(
        frame.paper_false_pixels if protocol == "paper" else frame.false_pixels for frame in frames
    )
    return {
        "IoU": 100 * _ratio(intersection, union),
        "nIoU": 100 * _ratio(math.fsum(frame_ious), len(frame_ious)),
        "Pd": 100 * _ratio(detected, targets),
        "Fa": 1e6 * _ratio(false_pixels, sum(frame.pixels for frame in frames)),
        "F1": 100 * _ratio(2 * intersection, intersection + union),
        "false_alarms_per_frame": _ratio(false_blobs, len(frames)),
        "target_F1": 100 * _ratio(2 * detected, targets + detected + false_blobs),
        "protocol": protocol,
        "input_size": input_size,
        "threshold": float(threshold),
        "images": len(frames),
        "targets": targets,
        "detected": detected,
        "false_pixels": false_pixels,
    }


def roc(frames: Sequence[FrameScore]) -> dict[str, list[float]]:
    """The shares of target pixels (`tpr`) and of the rest (`fpr`) above thresholds from 0 to 1."""
    return {
        "threshold": np.linspace(0, 1, ROC_STEPS + 1).tolist(),
        "tpr": _shares_above([frame.target_histogram for frame in frames]),
        "fpr": _shares_above([frame.background_histogram for frame in frames]),
    }


def verdicts(predicted: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """N x 4 boxes of the targets found, the targets missed and the false alarms, by Pd's rule."""
    blobs, targets = find_blobs(predicted), find_blobs(truth)
    matched, found = _match(blobs, targets)
    return targets.boxes[found], targets.boxes[~found], blobs.boxes[~matched]


def encode_probability(probability: np.ndarray) -> np.ndarray:
    """The map as uint16, for a PNG that gives exactly the same mask at a threshold of 0.5."""
    exact = _as_probability(probability).astype(np.float64) * 65535
    levels = np.ceil(exact - 0.5).astype(np.uint16)  # halves round down: 0.5 is background
    # Skip the two levels with which a faint map could pass for a 0/1 or a 0/255 mask.
    levels[(levels == 1) | (levels == 255)] -= 1
    return levels


def check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise InputError(f"there is no protocol {protocol!r}: choose {' or '.join(PROTOCOLS)}")


def require_outlines(protocol: str) -> None:
    """Before scoring against boxes or points."""
    if protocol == "paper":
        raise InputError("the paper's protocol needs masks, but these labels are boxes or points")


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold < 1:
        raise InputError(
            f"the threshold is {threshold}, but it is a probability: give at least 0 and below 1"
        )


def _cut(prediction: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """The checked map, and where it is above the threshold. A bool mask is both."""
    check_threshold(threshold)
    if (prediction := np.asarray(prediction)).dtype == bool:
        return prediction, prediction
    probability = _as_probability(prediction)
    return probability, probability > threshold


def _largest(blobs: Blobs, false: np.ndarray) -> np.ndarray:
    rows = np.column_stack([blobs.boxes, blobs.areas])[false]
    return rows[np.argsort(-rows[:, 4], kind="stable")[:FALSE_BLOBS_KEPT]]


def _as_probability(values: np.ndarray) -> np.ndarray:
    values = np.asarray(values)
    low, high = float(values.min()), float(values.max())
    if math.isnan(low):
        raise InputError("the prediction holds NaN: check whether the model's training diverged")
    if low < -_ROUNDING_SLACK or high > 1 + _ROUNDING_SLACK:
        raise InputError(
            f"the prediction runs from {low:g} to {high:g}, not within 0..1: "
            "apply a sigmoid to logits, or divide grey levels by their full scale"
        )
    return values.astype(np.promote_types(values.dtype, np.float32), copy=False).clip(0, 1)


def _match(blobs: Blobs, targets: Blobs) -> tuple[np.ndarray, np.ndarray]:
    """Which blobs and which targets pair up: each target takes the first free blob near it."""
    matched = np.zeros(len(blobs), dtype=bool)
    found = np.zeros(len(targets), dtype=bool)
    if not (len(blobs) and len(targets)):
        return matched, found
    # A little further than the rule, which is then applied exactly.
    around = KDTree(blobs.centroids).query_ball_point(targets.centroids, MATCH_DISTANCE + 0.01)
    places = blobs.centroids.tolist()
    for target, (x, y) in enumerate(targets.centroids.tolist()):
        for blob in sorted(around[target]):
            across, down = places[blob][0] - x, places[blob][1] - y
            if not matched[blob] and math.sqrt(across**2 + down**2) < MATCH_DISTANCE:
                matched[blob] = found[target] = True
                break
    return matched, found


def _histogram(probability: np.ndarray) -> np.ndarray:
    if probability.dtype == bool:
        counts, marked = np.zeros(ROC_STEPS + 1, np.int32), np.count_nonzero(probability)
        counts[0], counts[-1] = probability.size - marked, marked
        return counts
    exceeded = np.ceil(probability.ravel() * ROC_STEPS).astype(np.intp)
    return np.bincount(exceeded, minlength=ROC_STEPS + 1).astype(np.int32)


def _shares_above(histograms: Sequence[np.ndarray]) -> list[float]:
    at_or_below = sum(histograms, np.zeros(ROC_STEPS + 1, dtype=np.int64)).cumsum().tolist()
    total = at_or_below[-1]
    return [_ratio(total - count, total) for count in at_or_below]


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
