"""A trained model of either kind: from pixels or files to predictions."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mmir_plugin.apis.detecting import detect
from mmir_plugin.apis.prediction import Prediction
from mmir_plugin.apis.segmenting import segment
from mmir_plugin.data.frames import find_inputs, read_frames
from mmir_plugin.data.images import IMAGE_SUFFIXES, to_three_channels
from mmir_plugin.data.intensity import check_value_range, scale_intensity
from mmir_plugin.deploy.runtime import Runtime
from mmir_plugin.errors import InputError
from mmir_plugin.metrics.irstd import check_threshold

__all__ = ["Model", "Prediction"]

SMALLEST_TILE = 32


class Model:
    """Scales, tiles and decodes around a runtime.

    Args:
        threshold: The probability that a pixel must pass or a box reach. By default the card's.
        tile: A tile's side in the image's pixels, or 0 for no tiles. By default, only large images
            are tiled.
        value_range: The values that become 0 and 255. By default the card's rule.
    """

    def __init__(
        self,
        runtime: Runtime,
        *,
        threshold: float | None = None,
        tile: int | None = None,
        value_range: Sequence[float] | None = None,
    ) -> None:
        self.runtime, self.card, self.tile = runtime, runtime.card, tile
        self.threshold = self.card.threshold if threshold is None else threshold
        self.value_range = self.card.value_range if value_range is None else value_range
        check_threshold(self.threshold)
        check_value_range(self.value_range)
        if tile is not None and not (
            isinstance(tile, Integral) and (tile == 0 or tile >= SMALLEST_TILE)
        ):
            raise InputError(
                f"The tile is {tile!r}: give a side of at least {SMALLEST_TILE} pixels, or 0"
            )

    def __call__(self, source: Any) -> Prediction | list[Prediction]:
        """One prediction for an array or an image file; else a flat list, with one per frame.

        `source` is an RGB or grey array, a path (image, folder or video), or a list of those.
        """
        predictions = [self.predict(pixels) for pixels in _frames(source)]
        return predictions[0] if len(predictions) == 1 and _is_picture(source) else predictions

    def predict(self, pixels: np.ndarray) -> Prediction:
        return self.find(self.prepare(pixels))

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        """Any depth and channels to H x W x 3 of 0..255, uint8 or float32. Safe in any thread.

        The result may share memory with `pixels`, or among its channels: copy it to draw on it.
        """
        if pixels.ndim != 2:
            return scale_intensity(to_three_channels(pixels), self.value_range)
        grey = scale_intensity(pixels, self.value_range)
        return np.broadcast_to(grey[..., None], (*grey.shape, 3))

    def find(self, image: np.ndarray) -> Prediction:
        """The prediction for what `prepare` gave."""
        task = segment if self.card.task == "segmentation" else detect
        return task(self.runtime, image, self.threshold, self.tile)


def _frames(source: Any) -> Iterator[np.ndarray]:
    if isinstance(source, np.ndarray):
        yield source
    elif isinstance(source, str | PathLike):
        for found in find_inputs([Path(source)]):
            yield from read_frames(found.path)
    elif isinstance(source, list | tuple | Iterator):
        for item in source:
            yield from _frames(item)
    else:
        raise InputError(
            f"A model takes a path, a NumPy array or a list of them, not {type(source).__name__}"
        )


def _is_picture(source: Any) -> bool:
    if isinstance(source, str | PathLike):
        return Path(source).is_file() and Path(source).suffix.lower() in IMAGE_SUFFIXES
    return isinstance(source, np.ndarray)
