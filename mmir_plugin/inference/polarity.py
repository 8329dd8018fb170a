"""Notices footage in which targets are dark, where an infrared model would find none."""

import logging

import numpy as np
from scipy import ndimage

logger = logging.getLogger(__name__)

POLARITIES = ("white-hot", "black-hot")
_FRAMES_JUDGED = 8
_MOST_PIXELS = 1 << 21
_SPOT = 11  # the widest thing, in pixels, that counts as a spot
_MARGIN, _LEAST = 1.25, 5  # by which a dark spot must beat the bright ones: a factor, and levels


class PolarityWatch:
    """Judges a model's first frames by whether their strongest spot is dark or bright."""

    def __init__(self) -> None:
        self._verdicts: list[bool] = []
        self._warned = False

    def see(self, image: np.ndarray) -> None:
        if len(self._verdicts) < _FRAMES_JUDGED and image[..., 0].size <= _MOST_PIXELS:
            grey = image[..., 1].astype(np.float32)
            self._verdicts.append(_strongest_spot(-grey) > _MARGIN * _strongest_spot(grey) + _LEAST)

    def advise(self) -> None:
        if not self._warned and 2 * sum(self._verdicts) > len(self._verdicts):
            self._warned = True
            logger.warning(
                "These frames look black-hot: their clearest spots are dark, and the model finds "
                "bright ones. If hot things are dark in them, add --polarity black-hot."
            )


def _strongest_spot(grey: np.ndarray) -> float:
    """The most by which anything small stands above all that surrounds it."""
    smooth = ndimage.uniform_filter(grey, 3)
    reach = _SPOT // 2 + 1
    rows, columns = (ndimage.maximum_filter1d(smooth, 2 * reach + 1, axis) for axis in (1, 0))
    inner, span = np.s_[reach:-reach], 2 * reach
    sides = [rows[:-span, inner], rows[span:, inner], columns[inner, :-span], columns[inner, span:]]
    return float((smooth[inner, inner] - np.max(sides, 0)).max(initial=0))
