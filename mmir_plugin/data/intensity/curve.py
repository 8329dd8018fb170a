"""Chooses which of a frame's values get the 256 grey levels."""

import math
from typing import NamedTuple

import numpy as np

from mmir_plugin.data.intensity.bad_pixels import rows_within

NOISE_LEVELS = 3  # grey levels that one sigma of noise may take up
_PERCENTS = np.arange(1, 100)
_LEAST_STEPS = 2  # between percentiles, for a band to be part of the scene
# In units of a band's width:
_FOOTROOM = 0.1  # kept below it
_HEADROOM = 0.25  # kept above it, so that a target shows against the brightest background
_REACH = 2.0  # how far above it the range follows the brightest pixel


class _Band(NamedTuple):
    bottom: float
    top: float
    share: float


def scene_curve(frame: np.ndarray, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values and their grey levels, between which the mapping is linear.

    A scene's values lie in one band, or in a few, such as a sky and a hot deck. Each band gets
    levels, with room for its targets, but the gaps between them get none. Nor do scattered values,
    such as rows of telemetry, or a single one, such as a black border.
    """
    ordered = np.sort(sample, None)
    percentiles = _percentiles(ordered, _PERCENTS)
    narrowest = _narrowest(sample, ~np.isin(sample, _fillers(np.unique(percentiles))))
    bands = _bands(percentiles, narrowest)
    if bands[1:]:  # a deck's texture is not the sky's noise
        narrowest = min(_narrowest(sample, (sample >= x.bottom) & (sample <= x.top)) for x in bands)
    scene = frame[rows_within(frame, bands[0].bottom - narrowest, bands[-1].top + narrowest)]
    ends, floor = [], -math.inf
    for band, ceiling in zip(bands, [*(b.bottom for b in bands[1:]), math.inf], strict=True):
        first = ordered.searchsorted(np.float32(band.bottom - narrowest / 2))
        last = ordered.searchsorted(np.float32(band.top + narrowest / 2), "right")
        bottom, top = _percentiles(ordered[first:last], np.array([1, 99]))
        # What lies out of reach is a fault or a glaring target, and moves nothing.
        reach = _REACH * max(top - bottom, narrowest) or math.inf
        limit = min(top + reach, (top + ceiling) / 2)
        brightest = float(scene.max(where=scene <= limit, initial=top))
        low = max(bottom - _FOOTROOM * (top - bottom), floor)
        floor = max(brightest, top + _HEADROOM * (top - bottom), low)
        ends += [low, floor]

    # A band gets levels by its share of the frame, so that a wide one does not flatten the others.
    widths, shares = np.diff(ends)[::2], np.array([band.share for band in bands])
    widths = np.minimum(widths, shares * (np.maximum(widths, narrowest) / shares).min())
    levels = np.r_[0, np.cumsum(widths).repeat(2)[:-1]]
    if not levels[-1]:
        narrowest = narrowest or abs(ends[0]) or 1.0
    spare = max(narrowest - levels[-1], 0.0)  # a plain sky comes out dark grey, not stretched
    levels = np.r_[0, levels + spare / 4, levels[-1] + spare]
    return np.r_[ends[0] - spare / 4, ends, ends[-1] + spare * 3 / 4], 255 * levels / levels[-1]


def _narrowest(sample: np.ndarray, live: np.ndarray) -> float:
    """The least range of values that may be stretched over all the grey levels."""
    noise = noise_sigma(sample, live)
    if np.array_equal(sample, np.rint(sample)):
        noise = max(noise, 1.0)  # counts are not known to better than one
    return 255 * noise / NOISE_LEVELS


def _percentiles(ordered: np.ndarray, percents: np.ndarray) -> np.ndarray:
    return ordered[np.rint((len(ordered) - 1) * percents / 100).astype(int)].astype(float)


def _fillers(values: np.ndarray) -> list[float]:
    """The first and last, if further from the rest than that spreads. They have no noise."""
    sides = ((values[0], values[1:]), (values[-1], values[:-1])) if len(values) > 2 else ()
    return [end for end, rest in sides if np.abs(rest - end).min() > 2 * np.ptp(rest)]


def _bands(percentiles: np.ndarray, narrowest: float) -> list[_Band]:
    """The runs of percentiles that no wide gap divides."""
    steps = np.diff(percentiles)
    usual = np.median(steps[steps > 0]) if np.count_nonzero(steps) > _LEAST_STEPS else 0
    widest_step = max(usual * len(steps) / 2, narrowest)
    runs = np.split(percentiles, np.flatnonzero(steps > widest_step) + 1)
    kept = [
        run for run in runs if len(run) > (_LEAST_STEPS if run[-1] > run[0] else len(steps) / 2)
    ] or [max(runs, key=len)]
    return [_Band(run[0], run[-1], len(run) / sum(map(len, kept))) for run in kept]


def noise_sigma(sample: np.ndarray, live: np.ndarray) -> float:
    """From differences between nearby pixels, leaving out those across edges and targets."""
    # Two apart and diagonal, since direct neighbours share noise, as do rows and columns.
    differences = np.abs(sample[2:, 2:] - sample[:-2, :-2])[live[2:, 2:] & live[:-2, :-2]]
    if not differences.size:
        return 0.0
    median, nearly_all = np.percentile(differences, (50, 95))
    cutoff = 5 * median or nearly_all  # the median is 0 where noise is under one stored step
    return math.sqrt(np.square(differences[differences <= cutoff], dtype=np.float64).mean() / 2)
