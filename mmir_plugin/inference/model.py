"""A trained model of either kind: from pixels or files to predictions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mmir_plugin.data.intensity import SteadyScale, check_value_range, scale_intensity
from mmir_plugin.data.media.arrays import as_array, is_saved_array, is_stack
from mmir_plugin.data.media.images import IMAGE_SUFFIXES, image_size, to_three_channels
from mmir_plugin.data.tiling import check_tile
from mmir_plugin.deploy.fast_path import SelfTuningRuntime
from mmir_plugin.deploy.runtime import Runtime
from mmir_plugin.errors import InputError
from mmir_plugin.inference.boxes import detect, detecting_inputs
from mmir_plugin.inference.ignoring import outside, read_ignored
from mmir_plugin.inference.inputs import find_inputs, is_sequence, read_frames, read_past_damage
from mmir_plugin.inference.polarity import POLARITIES, PolarityWatch
from mmir_plugin.inference.results import Prediction, TrackedFrame
from mmir_plugin.inference.targets import segment, segmenting_inputs
from mmir_plugin.metrics.irstd import check_threshold
from mmir_plugin.packages import require
from mmir_plugin.zoo.tasks import DETECTION, SEGMENTATION

_THINNEST, _LONGEST_STRIP = 16, 8192  # a thinner image is nearly all padding to the network
# What finds a task's objects, and what says beforehand which inputs it will give the network.
_FINDERS = {SEGMENTATION: (segment, segmenting_inputs), DETECTION: (detect, detecting_inputs)}


class Model:
    """Scales, tiles and decodes around a runtime.

    Args:
        threshold: The probability that a pixel must pass or a box reach. By default the card's.
        tile: A tile's side in the image's pixels, or 0 for no tiles. By default, only large images
            are tiled.
        value_range: The values that become 0 and 255. By default the card's rule.
        polarity: 'black-hot' for frames in which hot things are dark.
        ignore: A picture or array of the frames' size. Nothing is reported where it is white.
    """

    def __init__(
        self,
        runtime: Runtime,
        *,
        threshold: float | None = None,
        tile: int | None = None,
        value_range: Sequence[float] | None = None,
        polarity: str = "white-hot",
        ignore: Any = None,
    ) -> None:
        if polarity not in POLARITIES:
            raise InputError(f"The polarity is {' or '.join(POLARITIES)}, not {polarity!r}")
        self.black_hot, self._watch = polarity == "black-hot", PolarityWatch()
        self.runtime, self.card, self.tile = runtime, runtime.card, tile
        self._find, self._inputs = _FINDERS[self.card.kind]
        self.threshold = self.card.threshold if threshold is None else threshold
        self.value_range = self.card.value_range if value_range is None else value_range
        self.ignored = None if ignore is None else read_ignored(ignore)
        check_threshold(self.threshold)
        check_value_range(self.value_range)
        if tile is not None:
            check_tile(tile)

    def __call__(self, source: Any) -> Prediction | list[Prediction]:
        """One prediction for an array or an image file; else a flat list, with one per frame.

        `source` is a path (image, folder or video), a PIL image, a grey or RGB array or
        tensor, a stack of those, or a list.
        """
        predictions = []
        for part in source if isinstance(source, Iterator) else [source]:
            self.expect(part)
            predictions += [self.find(self.prepare(pixels)) for pixels in _frames(part)]
        self.advise()
        return predictions[0] if len(predictions) == 1 and _is_picture(source) else predictions

    def predict(self, image: Any) -> Prediction:
        """For one array, tensor or PIL image."""
        if (pixels := as_array(image)) is None:
            raise InputError(f"predict takes one image, not {type(image).__name__}: call the model")
        self.expect(pixels)
        prediction = self.find(self.prepare(pixels))
        self.advise()
        return prediction

    def track(self, source: Any, **options: Any) -> Iterator[TrackedFrame]:
        """Follows targets through one clip, and gives each frame's as soon as they are known.

        `source` is any iterable of frames, or what `mmir track` takes: a video, a stack, a folder
        of frames, a stream's URL or a camera's number. The options are those of `find_clips`.
        """
        require("cv2", purpose="Tracking")
        from mmir_plugin.inference.following import track_one

        return track_one(self, source, **options)

    def advise(self) -> None:
        """Warns, once, if the frames so far suggest that a setting is wrong."""
        self._watch.advise()

    def expect(self, source: Any, *, in_parallel: bool = False) -> int:
        """Lets the runtime suit itself to a job. Returns how many calls of `find` to run at once.

        Args:
            in_parallel: Whether the caller can run more than one.
        """
        if not isinstance(self.runtime, SelfTuningRuntime):
            return 1
        sizes = (size for size in _sizes(source) if min(size) and not _is_strip(*size))
        frames = (self._inputs(self.card, size, self.tile) for size in sizes)
        return self.runtime.expect(frames, in_parallel=in_parallel)

    def prepare(self, pixels: np.ndarray, scale: SteadyScale | None = None) -> np.ndarray:
        """Any depth and channels to H x W x 3 of 0..255, uint8 or float32. Safe in any thread.

        The result may share memory with `pixels`, or among its channels: copy it to draw on it.
        """
        colour = pixels.ndim != 2
        pixels = to_three_channels(pixels) if colour else pixels
        if scale:
            scaled = scale(pixels)
        else:
            scaled = scale_intensity(pixels, self.value_range, black_hot=self.black_hot)
        return scaled if colour else np.broadcast_to(scaled[..., None], (*scaled.shape, 3))

    def find(self, image: np.ndarray) -> Prediction:
        """The prediction for what `prepare` gave."""
        if _is_strip(*image.shape[:2]):
            raise InputError(
                f"An image of {image.shape[1]}x{image.shape[0]} is too thin to search. One longer "
                f"than {_LONGEST_STRIP} pixels must be at least {_THINNEST} across"
            )
        if self.card.kind.gives_masks and not self.black_hot:
            self._watch.see(image)
        prediction = self._find(self.runtime, image, self.threshold, self.tile)
        if self.ignored is None:
            return prediction
        return outside(self.ignored, prediction, self.threshold, self.card.classes[-1])


def _is_strip(height: int, width: int) -> bool:
    return min(height, width) < _THINNEST and max(height, width) > _LONGEST_STRIP


def _frames(source: Any) -> Iterator[np.ndarray]:
    if (pixels := as_array(source)) is not None:
        yield from pixels if is_stack(pixels) else [pixels]
    elif isinstance(source, str | PathLike):
        for found in find_inputs([Path(source)]):
            yield from read_frames(found.path)
    elif isinstance(source, list | tuple | Iterator):
        for item in source:
            yield from _frames(item)
    else:
        raise InputError(
            f"A model takes a path, an image, an array or a list, not {type(source).__name__}"
        )


def _sizes(source: Any) -> Iterator[tuple[int, int]]:
    """Of the frames to come. What is wrong with any is said when its turn comes."""
    if (pixels := as_array(source)) is not None:
        frames = pixels if is_stack(pixels) else [pixels]
        yield from (frame.shape[:2] for frame in frames if frame.ndim >= 2)
    elif isinstance(source, list | tuple):
        for item in source:
            yield from _sizes(item)
    elif isinstance(source, str | PathLike):
        with suppress(InputError):
            for found in find_inputs([Path(source)], quiet=True):
                yield from _sizes_in_file(found.path)


def _sizes_in_file(path: Path) -> Iterator[tuple[int, int]]:
    with suppress(InputError, MemoryError):
        if is_sequence(path) or is_saved_array(path):
            for frame, _ in read_past_damage(path):
                yield from _sizes(frame)
        else:
            yield image_size(path)


def _is_picture(source: Any) -> bool:
    if isinstance(source, str | PathLike):
        path = Path(source)
        if is_saved_array(path):
            return not is_sequence(path)
        return path.is_file() and path.suffix.lower() in IMAGE_SUFFIXES
    return (pixels := as_array(source)) is not None and not is_stack(pixels)
