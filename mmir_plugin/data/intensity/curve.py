"""Chooses which of a frame's values get the 256 grey levels."""

import math
from typing import NamedTuple

import numpy as np

NOISE_LEVELS = 3  # grey levels that one sigma of noise may take up
_PERCENTS = np.arange(1, 100)
_LEAST_STEPS = 2  # between percentiles, for a band to be part of the scene
_FULL_SHARE = 0.25  # a band with less of the frame gets less contrast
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
    noise = noise_sigma(sample, ~np.isin(sample, _fillers(np.unique(percentiles))))
    if np.array_equal(sample, np.rint(sample)):
        noise = max(noise, 1.0)  # counts are not known to better than one
    narrowest = 255 * noise / NOISE_LEVELS

    bands = _bands(percentiles, narrowest)
    scene = _rows_of_scene(frame, bands[0].bottom - narrowest, bands[-1].top + narrowest)
    ends, widths, floor = [], [], -math.inf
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
        widths += [0, (floor - low) * min(band.share / _FULL_SHARE, 1)]

    levels = np.cumsum(widths)
    if not levels[-1]:
        narrowest = narrowest or abs(ends[0]) or 1.0
    spare = max(narrowest - levels[-1], 0.0)  # a plain sky comes out dark grey, not stretched
    levels = np.r_[0, levels + spare / 4, levels[-1] + spare]
    return np.r_[ends[0] - spare / 4, ends, ends[-1] + spare * 3 / 4], 255 * levels / levels[-1]


def _percentiles(ordered: np.ndarray, percents: np.ndarray) -> np.ndarray:
    return ordered[np.rint((len(ordered) - 1) * percents / 100).astype(int)].astype(float)


def _rows_of_scene(frame: np.ndarray, low: float, high: float) -> np.ndarray:
    """Less any rows above and below that are mostly out of range, as telemetry is."""
    columns = frame[:, :: max(frame.shape[1] // 64, 1)].reshape(len(frame), -1)
    rows = np.flatnonzero(((columns >= low) & (columns <= high)).mean(1) > 0.5)
    return frame[rows[0] : rows[-1] + 1] if len(rows) > len(frame) / 2 else frame


def _fillers(values: np.ndarray) -> list[float]:
    """The first and last, if further from the rest than that spreads. They have no noise."""
    sides = ((values[0], values[1:]), (values[-1], values[:-1])) if len(values) > 2 else ()
    return [end for end, rest in sides if np.abs(rest - end).min() > 2 * np.ptp(rest)]


def _bands(percentiles: np.ndarray, narrowest: float) -> list[_Band]:
    """The runs of percentiles that no wide gap divides."""
    steps = np.diff(percentiles)
    usual = np.median(steps[steps > 0]) if np.count_nonzero(steps) > _LEAST_STEPS else 0
    widest_step = max(usual * len(steps), narrowest)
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
