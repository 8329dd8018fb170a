"""Repairs a sensor's faults, in place, in float frames of H x W or H x W x C."""

import numpy as np

_RAILS = frozenset(2**bits - 1 for bits in range(8, 25))
_MAX_FAULTY_SHARE = 0.02  # more than this is a region (a border, the sun), not scattered faults
_ISOLATION = 4  # a stuck pixel is this many times further from its neighbours than they spread
_AROUND = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]

_Positions = tuple[np.ndarray, ...]


def stuck_values(frame: np.ndarray) -> list[float]:
    """What a dead or hot pixel would read: 0, and the frame's maximum if that is 2^n - 1."""
    brightest = float(frame.max())
    return [0.0, brightest] if brightest in _RAILS else [0.0]


def fill_non_finite(frame: np.ndarray, sample: np.ndarray) -> None:
    """Gives NaN and infinities their neighbours' median, or in large gaps that of `sample`."""
    missing = ~np.isfinite(frame)
    if not missing.any():
        return
    known = sample[np.isfinite(sample)]
    frame[missing] = np.percentile(known, 50, method="lower") if known.size else 0
    if missing.mean() <= _MAX_FAULTY_SHARE:
        positions = np.nonzero(missing)
        frame[positions] = _sorted_neighbours(frame, positions)[len(_AROUND) // 2]


def repair_stuck(frame: np.ndarray) -> bool:
    """Gives lone dead and hot pixels their neighbours' median. Says whether there were any.

    A saturated target lights its neighbours too, and so is left alone.
    """
    repaired = False
    for value in stuck_values(frame):
        suspects = frame == value
        if np.count_nonzero(suspects) > _MAX_FAULTY_SHARE * frame.size:
            continue
        positions = np.nonzero(suspects)
        around = _sorted_neighbours(frame, positions)
        median = around[len(_AROUND) // 2]
        alone = np.abs(value - median) > _ISOLATION * (around[-1] - around[0])
        frame[positions] = np.where(alone, median, value)
        repaired |= bool(alone.any())
    return repaired


def _sorted_neighbours(frame: np.ndarray, positions: _Positions) -> np.ndarray:
    """8 x N values, mirrored at the border so that no pixel is its own neighbour."""
    rows, columns, *channels = positions
    row_at, column_at = (np.pad(np.arange(length), 1, "reflect") for length in frame.shape[:2])
    around = [
        frame[(row_at[rows + 1 + down], column_at[columns + 1 + right], *channels)]
        for down, right in _AROUND
    ]
    return np.sort(around, axis=0)
