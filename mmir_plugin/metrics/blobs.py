"""The connected blobs of a mask."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

_EIGHT_NEIGHBOURS = np.ones((3, 3), dtype=bool)


@dataclass(frozen=True, eq=False)
class Blobs:
    """One row per blob, in the raster order of each blob's first pixel."""

    centroids: np.ndarray  # N x 2, float: mean column and mean row
    areas: np.ndarray  # N, in pixels
    boxes: np.ndarray  # N x 4, int: x1, y1, x2, y2, so that mask[y1:y2, x1:x2] holds the blob

    def __len__(self) -> int:
        return len(self.areas)


def find_blobs(mask: np.ndarray) -> Blobs:
    """The 8-connected blobs of an H x W mask's non-zero pixels."""
    mask = np.asarray(mask, dtype=bool)
    if mask.ndim != 2:
        raise ValueError(f"a mask must be H x W, not {mask.shape}")

    # Nearly all of a mask is empty, so close its gaps before labelling.
    kept_rows = _occupied_and_next(mask.max(axis=1, initial=False))
    packed = mask[kept_rows]
    kept_columns = _occupied_and_next(packed.any(axis=0))
    packed = packed[:, kept_columns]
    labels, count = ndimage.label(packed, _EIGHT_NEIGHBOURS)

    rows, columns = np.nonzero(packed)
    owner = labels[rows, columns] - 1
    areas = np.bincount(owner, minlength=count)
    centroids = np.empty((2, count))
    first = np.full((2, count), max(mask.shape))
    last = np.zeros_like(first)
    for axis, position in enumerate((kept_columns[columns], kept_rows[rows])):
        centroids[axis] = np.bincount(owner, position, minlength=count) / areas
        np.minimum.at(first[axis], owner, position)
        np.maximum.at(last[axis], owner, position)
    return Blobs(centroids.T, areas, np.vstack([first, last + 1]).T)


def _occupied_and_next(occupied: np.ndarray) -> np.ndarray:
    """Indices of the occupied lines, and of one empty line after each run to keep blobs apart."""
    kept = occupied.copy()
    kept[1:] |= occupied[:-1]
    return np.flatnonzero(kept)
