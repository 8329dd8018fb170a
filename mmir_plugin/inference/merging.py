"""Reports once an object that several tiles saw."""

import numpy as np
from scipy.spatial import KDTree

from mmir_plugin.metrics.boxes import best_first, iou, share_inside

SAME_OBJECT_IOU = 0.4
PART_SHARE = 0.8  # of a box, inside the object that it is a part of
WHOLE_SCORE = 0.75  # of the part's score: a doubtful large box must not wipe out a sure crowd


def merge_boxes(
    boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, tiles: np.ndarray
) -> np.ndarray:
    """Indices of the boxes to keep, best first: each object's best sighting.

    `tiles` numbers the tile that each box came from. Two boxes of one tile are two objects however
    much they overlap, so a kept box stands for at most one box of each tile.
    """
    nearby = KDTree((boxes[:, :2] + boxes[:, 2:]) / 2)
    reach = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)  # no match has its centre further away
    seen_by: dict[int, set[int]] = {}  # for each kept box, the tiles that it stands for
    for index in best_first(scores).tolist():
        tile = tiles[index]
        rivals = [
            other
            for other in nearby.query_ball_point(nearby.data[index], reach[index], p=np.inf)
            if other in seen_by and tile not in seen_by[other] and labels[other] == labels[index]
        ]
        if rivals and (overlaps := iou(boxes[[index]], boxes[rivals])).max() >= SAME_OBJECT_IOU:
            seen_by[rivals[overlaps.argmax()]].add(tile)
        else:
            seen_by[index] = {tile}
    return np.array(list(seen_by), int)


def are_parts(
    boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Which boxes lie inside one of their class, about as sure or surer, from a coarser level.

    A tile that shows only a piece of a large face may take that piece for a small one.
    """
    nearby = KDTree((boxes[:, :2] + boxes[:, 2:]) / 2)
    reach = (boxes[:, 2:] - boxes[:, :2]).max(axis=1) / 2
    parts = np.zeros(len(boxes), bool)
    for whole in np.flatnonzero(levels):
        near = np.array(nearby.query_ball_point(nearby.data[whole], reach[whole], p=np.inf), int)
        lesser = (levels[near] < levels[whole]) & (WHOLE_SCORE * scores[near] < scores[whole])
        near = near[lesser & (labels[near] == labels[whole])]
        parts[near] |= share_inside(boxes[near], boxes[[whole]])[:, 0] >= PART_SHARE
    return parts
