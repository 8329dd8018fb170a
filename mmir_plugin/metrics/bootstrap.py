"""How far a figure would move on another draw of test images."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from tqdm import tqdm

RESAMPLES = 1000
SEED = 0

# Figures by name, from how many copies of each image a set holds.
Statistic = Callable[[np.ndarray], Mapping[str, float]]


def intervals(statistic: Statistic, images: int) -> dict[str, tuple[float, float]]:
    """Each figure's 95% percentile interval, over sets of images drawn with replacement.

    Sets on which a figure is undefined are left out of its interval. One image gives none (NaN).
    """
    random = np.random.default_rng(SEED)
    draws = [
        statistic(np.bincount(random.integers(images, size=images), minlength=images))
        for _ in tqdm(range(RESAMPLES), "Resampling", leave=False, disable=None)
    ]

    def interval(name: str) -> tuple[float, float]:
        values = [draw[name] for draw in draws if not math.isnan(draw[name])]
        if images < 2 or not values:
            return math.nan, math.nan
        low, high = np.percentile(values, (2.5, 97.5)).tolist()
        return low, high

    return {name: interval(name) for name in draws[0]}
