"""Pairs alarms with labels that are only boxes or points."""

import numpy as np

HIT = 4
"""How many pixels an alarm may lie from a target's box or point."""


def distances_to(places: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """N x M, from each x, y to the nearest part of each x1, y1, x2, y2."""
    nearest = places[:, None].clip(corners[:, :2], corners[:, 2:])
    return np.linalg.norm(places[:, None] - nearest, axis=2)


def pairs_within(distances: np.ndarray, reach: float) -> list[tuple[int, int]]:
    """As many pairs within reach as can be, and of those the nearest."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and predicting needs none

    costs = np.where(distances <= reach, distances, reach * (min(distances.shape) + 1))
    pairs = zip(*(x.tolist() for x in linear_sum_assignment(costs)), strict=True)
    return [pair for pair in pairs if distances[pair] <= reach]
