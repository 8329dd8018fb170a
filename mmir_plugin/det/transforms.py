"""The detector's augmentation as a pipeline step."""

from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import autocast_box_type

from mmir_plugin.nn.sfe_detr.augment import Augmentation


@TRANSFORMS.register_module()
class SFEDETRAugment(BaseTransform):
    """Follows `LoadAnnotations(with_bbox=True)`. Its options are those of `Augmentation`."""

    def __init__(self, **options: Any) -> None:
        self.augmentation = Augmentation(**options)

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        # The image goes in as BGR. Swapping red and blue only mirrors the circle of hues, and
        # the turn is as likely either way, so the outcomes are those of RGB without two copies.
        image = torch.from_numpy(np.require(results["img"], None, ("C", "W"))).permute(2, 0, 1)
        boxes = results["gt_bboxes"]
        image, corners, kept = self.augmentation(image, boxes.tensor)
        results.update(img=image.permute(1, 2, 0).numpy(), img_shape=tuple(image.shape[1:]))
        results["gt_bboxes"] = type(boxes)(corners)
        for key in results.keys() & {"gt_bboxes_labels", "gt_ignore_flags"}:
            results[key] = results[key][kept.numpy()]
        return results
