"""Our augmentations as pipeline steps. Their options are those of the functions they wrap."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS
from torch import Tensor

from mmir_plugin.nn.mdafnet import augment


class _Augmentation(BaseTransform):
    function: Callable[..., tuple[Tensor, Tensor]]
    extra_keys: tuple[str, ...] = ()

    def __init__(self, **options: Any) -> None:
        inspect.signature(self.function).bind(None, None, **options)  # fail now, not in a worker
        self.options = options

    def transform(self, results: dict) -> dict:
        image = torch.from_numpy(np.require(results["img"], requirements=["C", "W"])).permute(
            2, 0, 1
        )
        mask = torch.from_numpy(np.require(results["gt_seg_map"], requirements=["C", "W"]))[None]
        extras = [results.get(key) for key in self.extra_keys]
        image, mask = self.function(image, mask, *extras, **self.options)
        results.update(img=image.permute(1, 2, 0).numpy(), gt_seg_map=mask[0].numpy())
        results["img_shape"] = tuple(image.shape[1:])
        return results


@TRANSFORMS.register_module()
class MDAFNetAugment(_Augmentation):
    function = staticmethod(augment.paper_augment)


@TRANSFORMS.register_module()
class AimedCrop(_Augmentation):
    function = staticmethod(augment.aimed_crop)
    extra_keys = ("false_alarms",)


@TRANSFORMS.register_module()
class FlipAndTurn(_Augmentation):
    function = staticmethod(augment.flip_and_turn)


@TRANSFORMS.register_module()
class GainAndOffset(_Augmentation):
    function = staticmethod(augment.gain_and_offset)


@TRANSFORMS.register_module()
class SensorFaults(_Augmentation):
    function = staticmethod(augment.sensor_faults)
