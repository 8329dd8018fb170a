"""Boxes as rows of x1, y1, x2, y2: their overlaps, and an image's worth of them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class ImageBoxes:
    """What was detected in one image and what is truly there. Labels are class indices."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    true_boxes: np.ndarray
    true_labels: np.ndarray
    ignored: np.ndarray  # per true box: neither finding it nor missing it counts


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).clip(min=0).prod(axis=1)


def corners_to_sizes(boxes: np.ndarray) -> np.ndarray:
    """The same boxes as x, y, width, height."""
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """N x M intersections over unions; 0 for a box of no size."""
    shared = _intersections(first, second)
    return _share(shared, areas(first)[:, None] + areas(second) - shared)


def share_inside(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """N x M shares of each box's own area that lie in each region."""
    return _share(_intersections(boxes, regions), areas(boxes)[:, None])


def claims(overlaps: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Lets each row, in order, claim the column that it overlaps most, if by `least` or more.

    Returns each row's column (-1 for none), and whether the row was the first to claim it.
    """
    claimed = np.full(len(overlaps), -1)
    if overlaps.size:
        claimed = np.where(overlaps.max(axis=1) >= least, overlaps.argmax(axis=1), -1)
    is_first = np.zeros(len(claimed), dtype=bool)
    is_first[np.unique(claimed, return_index=True)[1]] = True
    return claimed, is_first & (claimed >= 0)


def best_first(scores: np.ndarray) -> np.ndarray:
    """The order of falling score, in which ties stay as they came."""
    return np.argsort(-scores, kind="stable")


def envelope(precision: np.ndarray) -> np.ndarray:
    """At each point of a curve, the best precision at that recall or a higher one."""
    return np.maximum.accumulate(precision[::-1])[::-1]


def _intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    def along(axis: int) -> np.ndarray:
        start = np.maximum(first[:, axis, None], second[:, axis])
        end = np.minimum(first[:, axis + 2, None], second[:, axis + 2])
        return np.maximum(end - start, 0)

    return along(0) * along(1)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(part.shape), where=part > 0)
