"""Pipeline steps over the reading, scaling and resizing that prediction also uses.

As everywhere in OpenMMLab, `img` is in BGR order until the data preprocessor turns it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS

from mmir_plugin.data.annotations.records import Box
from mmir_plugin.data.intensity import scale_intensity
from mmir_plugin.data.irstd.masks import read_mask
from mmir_plugin.data.irstd.outlines import derive_labels
from mmir_plugin.data.media.images import read_image, to_three_channels
from mmir_plugin.data.media.resize import resize_image, resize_mask


@TRANSFORMS.register_module()
class LoadFrame(BaseTransform):
    """Reads the image at its own bit depth, and its mask as 0 and 1 if the sample names one.

    A mask that is derived from boxes or points has 255 where it is unsure.
    """

    def __init__(self) -> None:
        self.spare_bytes = 0  # for keeping what has been decoded; a fast run gives it some
        self._kept: dict[tuple, np.ndarray] = {}

    def _read(self, read: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        key = read, *arguments
        if key not in self._kept:
            pixels = read(*arguments)
            # The first to come stay: when frames come in shuffled rounds, replacing gains nothing.
            if pixels.nbytes > self.spare_bytes:
                return pixels
            self._kept[key] = pixels
            self.spare_bytes -= pixels.nbytes
        return self._kept[key].copy()  # a later step may write to it

    def transform(self, results: dict) -> dict:
        image = self._read(read_image, results["img_path"])
        size = image.shape[0], image.shape[1]
        results.update(img=image[..., ::-1] if image.ndim == 3 else image)
        results.update(img_shape=size, ori_shape=size)
        if "binary_mask_path" in results:
            path = results["binary_mask_path"]
            mask = np.zeros(size, bool) if path is None else self._read(read_mask, path, size)
            if marks := results.get("marks"):
                mask = self._read(_outlines, results["img_path"], marks)
            results.update(gt_seg_map=mask.astype(np.uint8), seg_fields=["gt_seg_map"])
        return results


def _outlines(path: str, marks: Sequence[Box]) -> np.ndarray:
    return derive_labels(read_image(path), marks)


@TRANSFORMS.register_module()
class ScaleFrame(BaseTransform):
    """Brings any bit depth to three channels of 0..255.

    It is apart from loading because the toolboxes replace the loader when given an array.
    """

    def __init__(self, value_range: tuple[float, float] | None = None) -> None:
        self.value_range = value_range

    def transform(self, results: dict) -> dict:
        image = results["img"]
        if image.ndim == 3 and image.shape[2] != 3:
            image = to_three_channels(image)  # alpha must not count towards the range
        image = to_three_channels(scale_intensity(image, self.value_range))
        results["img"] = np.ascontiguousarray(image)
        return results


@TRANSFORMS.register_module()
class ResizeFrame(BaseTransform):
    """Stretches the image to `size` (height, width), with antialiasing.

    Annotations stay as they are and predictions come back at the image's own size, unless
    `with_mask` is set. Then the mask is resized too, and the frame counts as being of `size`.
    """

    def __init__(self, size: Sequence[int], *, with_mask: bool = False) -> None:
        self.size, self.with_mask = (size[0], size[1]), with_mask

    def transform(self, results: dict) -> dict:
        height, width = results["img"].shape[:2]
        results.update(img=resize_image(results["img"], self.size), img_shape=self.size)
        results["scale_factor"] = (self.size[1] / width, self.size[0] / height)
        if self.with_mask:
            results["ori_shape"] = self.size
            if "gt_seg_map" in results:
                mask = resize_mask(results["gt_seg_map"] > 0, self.size)
                results["gt_seg_map"] = mask.astype(np.uint8)
        return results


def with_our_reader(pipeline: Sequence[Any]) -> list[Any]:
    """The pipeline with OpenCV's loader, which flattens a 16-bit frame, replaced by ours."""
    steps: list[Any] = []
    for step in pipeline:
        if step_type(step) != "LoadImageFromFile":
            steps.append(step)
            continue
        steps.append(dict(type="LoadFrame"))
        if "ScaleFrame" not in map(step_type, pipeline):
            steps.append(dict(type="ScaleFrame"))
    return steps


def step_type(step: Any) -> Any:
    return step.get("type") if isinstance(step, dict) else type(step).__name__


def steps_in[Step](dataset: Any, kind: type[Step]) -> Iterator[Step]:
    """The steps of one kind in a built dataset's pipeline, and in those of any that it wraps."""
    steps = getattr(getattr(dataset, "pipeline", None), "transforms", ())
    yield from (step for step in steps if isinstance(step, kind))
    wrapped = [dataset.dataset] if hasattr(dataset, "dataset") else getattr(dataset, "datasets", ())
    for inner in wrapped:
        yield from steps_in(inner, kind)
