"""The detector's augmentations as pipeline steps."""

from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import autocast_box_type
from torch import Tensor

from mmir_plugin.data.media.resize import resize_image
from mmir_plugin.nn.sfe_detr.augment import Augmentation
from mmir_plugin.nn.sfe_detr.mosaic import Mosaic, Scene


@TRANSFORMS.register_module()
class SFEDETRAugment(BaseTransform):
    """Follows `LoadAnnotations(with_bbox=True)`. Its options are those of `Augmentation`."""

    def __init__(self, **options: Any) -> None:
        self.augmentation = Augmentation(**options)

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        boxes = results["gt_bboxes"]
        image, corners, kept = self.augmentation(_planes(results["img"]), boxes.tensor)
        results.update(img=image.permute(1, 2, 0).numpy(), img_shape=tuple(image.shape[1:]))
        results["gt_bboxes"] = type(boxes)(corners)
        for key in results.keys() & {"gt_bboxes_labels", "gt_ignore_flags"}:
            results[key] = results[key][kept.numpy()]
        return results


@TRANSFORMS.register_module()
class SFEDETRMosaic(BaseTransform):
    """Joins a crop of this image to crops of the last `pool`. Other options are `Mosaic`'s."""

    def __init__(self, pool: int = 100, **options: Any) -> None:
        self.mosaic = Mosaic(**options)
        self.recent: deque[Scene] = deque(maxlen=max(pool, 1))
        self.whole = torch.tensor(False).share_memory_()  # so that a loader's workers see it set

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        (height, width), boxes = self.mosaic.size, results["gt_bboxes"]
        stretch = [width / results["img"].shape[1], height / results["img"].shape[0]]
        self.recent.append(
            Scene(
                _planes(resize_image(results["img"], (height, width))),
                boxes.tensor * boxes.tensor.new_tensor(stretch * 2),
                torch.from_numpy(results["gt_bboxes_labels"]),
                torch.from_numpy(results["gt_ignore_flags"]),
            )
        )
        scene = (replace(self.mosaic, grid=1) if self.whole else self.mosaic).join(self.recent)
        return results | dict(
            img=scene.image.permute(1, 2, 0).numpy(),
            img_shape=(height, width),
            gt_bboxes=type(boxes)(scene.boxes),
            gt_bboxes_labels=scene.labels.numpy(),
            gt_ignore_flags=scene.ignored.numpy(),
        )


def _planes(image: np.ndarray) -> Tensor:
    """Left as BGR: that only mirrors the circle of hues, whose turn is as likely either way."""
    return torch.from_numpy(np.require(image, None, ("C", "W"))).permute(2, 0, 1)
