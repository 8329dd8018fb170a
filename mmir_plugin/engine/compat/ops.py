"""Stands in for mmcv's compiled extension, with torchvision's ops where it has them.

The signatures are the extension's: results are written into the tensors that mmcv passes in.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor

from mmir_plugin.errors import InputError


def _missing(name: str) -> InputError:
    return InputError(
        f"This model calls mmcv's compiled op {name}, which this environment lacks. "
        "In the mmir_plugin checkout, tools/install_with_ops.sh FOLDER makes one that has it."
    )


class StandIn:
    """Any op that is not defined here can be imported, and says what to install when called."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)

        def refuse(*args: Any, **kwargs: Any) -> None:
            raise _missing(name)

        return refuse

    def nms(self, boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        boxes = boxes.float() + boxes.new_tensor([0, 0, offset, offset])
        return torchvision.ops.nms(boxes, scores.float(), iou_threshold)

    def roi_align_forward(
        self, features: Tensor, rois: Tensor, output: Tensor, *argmax: Tensor, **options: Any
    ) -> None:
        output.copy_(_roi_align(features, rois, **options))

    def roi_align_backward(
        self, upstream: Tensor, rois: Tensor, *rest: Tensor, **options: Any
    ) -> None:
        # Pooling is linear, so its gradient is the same at any input, and mmcv keeps none.
        gradient = rest[-1]
        gradient.copy_(_gradient(lambda x: _roi_align(x, rois, **options), gradient, upstream))

    def sigmoid_focal_loss_forward(
        self, logits: Tensor, labels: Tensor, weight: Tensor, output: Tensor, **options: float
    ) -> None:
        output.copy_(_focal_loss(logits, labels, weight, **options))

    def sigmoid_focal_loss_backward(
        self, logits: Tensor, labels: Tensor, weight: Tensor, gradient: Tensor, **options: float
    ) -> None:
        ones = torch.ones_like(logits)
        gradient.copy_(_gradient(lambda x: _focal_loss(x, labels, weight, **options), logits, ones))


def _roi_align(
    features: Tensor,
    rois: Tensor,
    *,
    aligned_height: int,
    aligned_width: int,
    pool_mode: int,
    **options: Any,
) -> Tensor:
    if pool_mode == 0:
        raise _missing("roi_align with pool_mode='max'")
    size = (aligned_height, aligned_width)
    return torchvision.ops.roi_align(features.float(), rois.float(), size, **options)


def _focal_loss(logits: Tensor, labels: Tensor, weight: Tensor, **options: float) -> Tensor:
    classes = logits.shape[1]  # a label of `classes` is the background
    targets = F.one_hot(labels, classes + 1)[:, :classes].float()
    loss = torchvision.ops.sigmoid_focal_loss(logits.float(), targets, **options)
    return loss * F.pad(weight, (0, 1), value=1)[labels, None] if len(weight) else loss


def _gradient(function: Callable[[Tensor], Tensor], at: Tensor, upstream: Tensor) -> Tensor:
    with torch.enable_grad():
        at = at.detach().float().requires_grad_()
        return torch.autograd.grad(function(at), at, upstream.float())[0]
