"""Repairs a sensor's faults, in place, in float frames of H x W or H x W x C."""

import math
from itertools import product

import numpy as np

_RAILS = frozenset(2**bits - 1 for bits in range(8, 25))
_MAX_FAULTY_SHARE = 0.02  # more than this is a region (a border, the sun), not scattered faults
_ISOLATION = 4  # a stuck pixel is this many times further from its neighbours than they spread
_LIT_ERRORS = 3  # standard errors by which a target raises its neighbours,
_LIT_SHARE = 0.01  # and the least share of its height: a Gaussian spot of sigma 0.33 gives this
_GAP = 4  # a stand-in for "no data" is this many of the scene's widths from any other value
_LEAST_SCENE = 0.05  # where less is left, the extreme is a flat scene and the rest its targets
_LEAST_BRIGHT_REGION = 0.01  # a smaller share at the maximum may be a saturated target
_MOST_TELEMETRY_ROWS, _EDGE_ROWS = 8, 9

# Steps down and right
_SIDES = [step for step in product((-1, 0, 1), repeat=2) if step.count(0) == 1]
_AROUND = [step for step in product((-1, 0, 1), repeat=2) if any(step)]
_RING = [step for step in product(range(-2, 3), repeat=2) if 2 in map(abs, step)]

_Positions = tuple[np.ndarray, ...]


def stuck_values(frame: np.ndarray) -> list[float]:
    """What a dead or hot pixel would read: 0, and the frame's maximum if that is 2^n - 1."""
    brightest = float(frame.max())
    return [0.0, brightest] if brightest in _RAILS else [0.0]


def outlying_extremes(frame: np.ndarray, sample: np.ndarray) -> list[float]:
    """The frame's minimum and maximum, each if it is repeated and far from all other values."""
    low, high = float(frame.min()), float(frame.max())
    repeated = [low] if np.count_nonzero(sample == low) > 1 else []
    if np.count_nonzero(sample == high) > max(_LEAST_BRIGHT_REGION * sample.size, 1):
        repeated.append(high)
    outlying = []
    for value in repeated:
        scene = sample[sample != value].astype(float)
        if scene.size < _LEAST_SCENE * sample.size:
            continue
        width = np.ptp(np.percentile(scene, (1, 99)))
        if 0 < _GAP * width < np.abs(scene - value).min():
            outlying.append(value)
    return outlying


def fill_no_data(frame: np.ndarray, sample: np.ndarray) -> bool:
    """Fills, as NaN is, what holds a stand-in such as -9999. Says whether there was any.

    A bright region that does not reach the frame's edge is a hot object, and is left alone.
    """
    filled = False
    for value in outlying_extremes(frame, sample):
        region = frame == value
        if value == np.nanmin(frame) or region[[0, -1]].any() or region[:, [0, -1]].any():
            frame[region], filled = np.nan, True
    if filled:
        fill_non_finite(frame, sample)
    return filled


def fill_non_finite(frame: np.ndarray, sample: np.ndarray) -> None:
    """Gives NaN and infinities their neighbours' median, or in large gaps that of `sample`."""
    missing = ~np.isfinite(frame)
    if not missing.any():
        return
    known = sample[np.isfinite(sample)]
    frame[missing] = np.percentile(known, 50, method="lower") if known.size else 0
    if missing.mean() <= _MAX_FAULTY_SHARE:
        positions = np.nonzero(missing)
        frame[positions] = np.sort(_values_at(frame, positions, _AROUND), 0)[len(_AROUND) // 2]


def rows_within(frame: np.ndarray, low: float, high: float) -> slice:
    """All but any rows above and below that are mostly out of range, as telemetry is."""
    columns = frame[:, :: max(frame.shape[1] // 64, 1)].reshape(len(frame), -1)
    rows = np.flatnonzero(((columns >= low) & (columns <= high)).mean(1) > 0.5)
    return slice(rows[0], rows[-1] + 1) if len(rows) > len(frame) / 2 else slice(0, len(frame))


def fill_telemetry(frame: np.ndarray, black: float, white: float) -> None:
    """Continues the scene over the few rows at its edges that lie far outside what is shown."""
    rows = rows_within(frame, black - (white - black), white + (white - black))
    if 0 < len(frame) - len(scene := frame[rows]) <= _MOST_TELEMETRY_ROWS:
        # A median of several rows, so that a target near the edge is not drawn out.
        frame[: rows.start] = np.median(scene[:_EDGE_ROWS], 0)
        frame[rows.stop :] = np.median(scene[-_EDGE_ROWS:], 0)


def repair_stuck(frame: np.ndarray, noise: float) -> bool:
    """Gives lone dead and hot pixels their neighbours' median. Says whether there were any.

    A target lights its neighbours too, and so is left alone. `noise` is one pixel's sigma.
    """
    repaired = False
    for value in stuck_values(frame):
        suspects = frame == value
        if np.count_nonzero(suspects) > _MAX_FAULTY_SHARE * frame.size:
            continue
        positions = np.nonzero(suspects)
        around = np.sort(_values_at(frame, positions, _AROUND), 0)
        median = around[len(_AROUND) // 2]
        alone = np.abs(value - median) > _ISOLATION * (around[-1] - around[0])
        alone &= ~_spills(frame, positions, value - median, noise)
        frame[positions] = np.where(alone, median, value)
        repaired |= bool(alone.any())
    return repaired


def _spills(
    frame: np.ndarray, positions: _Positions, heights: np.ndarray, noise: float
) -> np.ndarray:
    """Which pixels draw their four nearest neighbours away from the ring beyond them."""
    sides, ring = (_values_at(frame, positions, steps).mean(0, float) for steps in (_SIDES, _RING))
    error = noise * math.sqrt(1 / len(_SIDES) + 1 / len(_RING))
    least = np.maximum(_LIT_ERRORS * error, _LIT_SHARE * np.abs(heights))
    return (sides - ring) * np.sign(heights) > least


def _values_at(
    frame: np.ndarray, positions: _Positions, steps: list[tuple[int, ...]]
) -> np.ndarray:
    """Steps x N values, mirrored at the border so that no pixel is its own neighbour."""
    rows, columns, *channels = positions
    row_at, column_at = (np.pad(np.arange(length), 2, "reflect") for length in frame.shape[:2])
    return np.array(
        [
            frame[(row_at[rows + 2 + down], column_at[columns + 2 + right], *channels)]
            for down, right in steps
        ]
    )
