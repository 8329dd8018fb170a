"""SFE-DETR and its parts as mmdet models."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmdet.utils import reduce_mean
from mmengine.model import BaseModule
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmir_plugin.data.results.decoding import decode_detections
from mmir_plugin.engine.adapters import Part, StrictWeights, freeze_statistics, register_networks
from mmir_plugin.errors import InputError
from mmir_plugin.nn.sfe_detr import backbone, dense, head, isd, network
from mmir_plugin.nn.sfe_detr.boxes import IGNORED, Targets, from_corners, mostly_inside
from mmir_plugin.nn.sfe_detr.criterion import Assignment, detection_losses
from mmir_plugin.nn.sfe_detr.matching import match
from mmir_plugin.zoo.tasks import DETECTION


class _Backbone(Part):
    """Adds the freezing options of mmdet's `ResNet`.

    Args:
        frozen_stages: Fixes the stem (0), and that many stages after it. -1 trains everything.
        norm_eval: Keeps BatchNorm's statistics fixed in training. Needs pretrained weights.
    """

    registry = MODELS
    stem: nn.Sequential
    stages: nn.ModuleList

    def __init__(
        self, *, frozen_stages: int = -1, norm_eval: bool = False, **arguments: Any
    ) -> None:
        super().__init__(**arguments)
        if not -1 <= frozen_stages <= backbone.STAGES:
            raise InputError(f"frozen_stages runs from -1 (none) to 4 (all), not {frozen_stages}.")
        self.frozen_stages, self.norm_eval = frozen_stages, norm_eval
        for part in self._frozen_parts():
            part.requires_grad_(False)
        self.train()

    def _frozen_parts(self) -> list[nn.Module]:
        return [self.stem, *self.stages][: self.frozen_stages + 1]

    def train(self, mode: bool = True) -> _Backbone:
        super().train(mode)
        for part in self._frozen_parts():
            part.eval()
        if self.norm_eval:
            freeze_statistics(self)
        return self


@MODELS.register_module()
class MMIRResNet18(_Backbone, backbone.MMIRResNet18, BaseModule):
    pass


@MODELS.register_module()
class ISDNet(_Backbone, isd.ISDNet, BaseModule):
    pass


@MODELS.register_module()
class SFEDETRHead(Part, head.SFEDETRHead, BaseModule):
    """The class and box branches, and how they are trained.

    Args:
        loss_weights: Of the class, L1 and GIoU losses.
        matchability: Takes the matchability-aware class loss in place of varifocal.
        num_denoising: How many positive denoising queries an image gets, and how many negative.
    """

    registry = MODELS

    def __init__(
        self,
        *,
        loss_weights: Sequence[float] = (1.0, 5.0, 2.0),
        matchability: bool = False,
        num_denoising: int = 100,
        **arguments: Any,
    ) -> None:
        super().__init__(**arguments)
        if num_denoising < 1:
            raise InputError(f"num_denoising is {num_denoising}. It must be at least 1.")
        self.loss_weights, self.num_denoising = loss_weights, num_denoising
        self.matchability = matchability


@MODELS.register_module()
class SFEDETRDenseHead(Part, dense.SFEDETRDenseHead, BaseModule):
    """`loss_weights` are those of the centres' focal loss and of GIoU."""

    registry = MODELS

    def __init__(self, *, loss_weights: Sequence[float] = (2.0, 4.0), **arguments: Any) -> None:
        super().__init__(**arguments)
        self.loss_weights = loss_weights


@MODELS.register_module()
class SFEDETR(StrictWeights, BaseDetector):
    """SFE-DETR or RT-DETR, by its parts. Boxes are relative to the padded batch.

    Args:
        dense_head: Adds a loss on the finest level. Only training runs it.
        train_cfg: Unused. mmdet's tools set it.
        test_cfg: `max_per_img` caps the boxes returned, which otherwise number as the queries do.
        norm_eval: Keeps BatchNorm's statistics fixed in training, for very small batches.
    """

    tunable = True
    # On a CPU the compiled step is no faster, so only --fast or tuning.compile compiles it.
    pixels_to_repay_compiling = math.inf
    detect = network.SFEDETR.forward
    training_outputs = network.SFEDETR.training_outputs

    def __init__(
        self,
        backbone: dict,
        decoder: dict,
        bbox_head: dict,
        neck: dict | list[dict] | None = None,
        *,
        dense_head: dict | None = None,
        train_cfg: dict | None = None,
        test_cfg: dict | None = None,
        norm_eval: bool = False,
        data_preprocessor: dict | None = None,
        init_cfg: Any = None,
    ) -> None:
        super().__init__(data_preprocessor=data_preprocessor, init_cfg=init_cfg)
        self.backbone = MODELS.build(backbone)
        self.neck = MODELS.build(neck) if neck else None
        self.decoder = MODELS.build(decoder)
        self.bbox_head = MODELS.build(bbox_head)
        network.require_agreement(self.decoder, self.bbox_head)
        classes = dict(num_classes=self.bbox_head.num_classes)
        self.dense_head = MODELS.build(dense_head, default_args=classes) if dense_head else None
        self.train_cfg, self.test_cfg, self.norm_eval = train_cfg, test_cfg or {}, norm_eval

    def train(self, mode: bool = True) -> SFEDETR:
        super().train(mode)
        if self.norm_eval:
            freeze_statistics(self)
        return self

    def extract_feat(self, batch_inputs: Tensor) -> Sequence[Tensor]:
        if not self.training:  # in training, the layout follows the weights'
            batch_inputs = batch_inputs.contiguous(memory_format=torch.channels_last)
        return network.SFEDETR.extract_feat(self, batch_inputs)

    def _forward(
        self, batch_inputs: Tensor, batch_data_samples: Any = None
    ) -> tuple[Tensor, Tensor]:
        return self.detect(batch_inputs)

    def loss(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]
    ) -> dict[str, Tensor]:
        truths = [sample.gt_instances for sample in batch_data_samples]
        targets = self._targets(truths, batch_inputs)
        ignored = self._ignored(batch_data_samples, batch_inputs)
        head = self.bbox_head
        # Made now, since a copy to a GPU waits for all the work before it.
        weights = targets.boxes.new_tensor(head.loss_weights)
        outputs = self.training_outputs(batch_inputs, targets, head.num_denoising)
        assigned = match(outputs.ordinary, targets, [len(truth.labels) for truth in truths])
        if ignored is not None:
            excused = (assigned < 0) & mostly_inside(outputs.ordinary.boxes.detach(), ignored)
            assigned = assigned.masked_fill(excused, IGNORED)
        # DDP averages the gradients, so a box weighs the same whichever process holds it.
        positives = torch.stack([targets.counts.sum(), (outputs.sources >= 0).sum()])
        divisors = reduce_mean(positives.float()).clamp(min=1)
        both = detection_losses(
            Assignment(outputs.ordinary, assigned, divisors[0]),
            Assignment(outputs.denoised, outputs.sources, divisors[1]),
            targets,
            matchability=head.matchability,
        )
        (classes, l1, giou), denoising = both * weights
        losses = dict(loss_cls=classes, loss_bbox=l1, loss_iou=giou, loss_dn=denoising.sum())
        if self.dense_head is not None and outputs.dense is not None:
            centres, boxes = dense.dense_losses(outputs.dense, targets, ignored) / divisors[0]
            centre_weight, box_weight = self.dense_head.loss_weights
            losses["loss_dense"] = centre_weight * centres + box_weight * boxes
        return losses

    def _ignored(self, samples: list[DetDataSample], inputs: Tensor) -> Targets | None:
        regions = [sample.get("ignored_instances") for sample in samples]
        if any(region is None for region in regions) or not any(map(len, regions)):
            return None
        return self._targets(regions, inputs)

    def _targets(self, truths: list[InstanceData], inputs: Tensor) -> Targets:
        height, width = inputs.shape[2:]
        extent = torch.tensor([width, height] * 2, device=inputs.device)
        corners = Targets.padded(
            [get_box_tensor(truth.bboxes).float() for truth in truths],
            [truth.labels for truth in truths],
        )
        if (highest := int(corners.labels.max())) >= self.bbox_head.num_classes:
            raise InputError(
                f"The data has class number {highest}, counting from 0, but "
                f"model.bbox_head.num_classes is {self.bbox_head.num_classes}. "
                "Set it to the number of classes in the data set."
            )
        return corners._replace(boxes=from_corners(corners.boxes / extent))

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample], rescale: bool = True
    ) -> list[DetDataSample]:
        all_logits, all_boxes = (out.detach().cpu().numpy() for out in self.detect(batch_inputs))
        padded = np.array(batch_inputs.shape[:1:-1])  # width and height, as in scale_factor
        for sample, logits, boxes in zip(batch_data_samples, all_logits, all_boxes, strict=True):
            size, scale = sample.get("img_shape", batch_inputs.shape[2:])[:2], (1, 1)
            if rescale:
                size, scale = sample.get("ori_shape", size)[:2], sample.get("scale_factor", scale)
            # From shares of the padded batch to shares of the image.
            boxes = boxes * np.tile(padded / scale / size[::-1], 2)
            found = decode_detections(logits, boxes, size, self.test_cfg.get("max_per_img"))
            corners, scores, labels = (torch.from_numpy(x).to(batch_inputs.device) for x in found)
            sample.pred_instances = InstanceData(bboxes=corners, scores=scores, labels=labels)
        return batch_data_samples


register_networks(DETECTION, MODELS, globals())
