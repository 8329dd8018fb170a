"""Reports once an object that several tiles saw."""

import numpy as np
from scipy.spatial import KDTree

from mmir_plugin.metrics.boxes import best_first, iou

SAME_OBJECT_IOU = 0.4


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
