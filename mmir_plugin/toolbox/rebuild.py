"""Builds a user's model by its config, with the inputs and outputs of our plain networks."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch.nn.functional as F
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS
from torch import Tensor, nn

from mmir_plugin.engine.checkpoints.card import card_for
from mmir_plugin.engine.checkpoints.loading import adopt_norms
from mmir_plugin.errors import InputError
from mmir_plugin.nn.mdafnet.unet import ResBlockDecoder
from mmir_plugin.nn.sfe_detr.head import SFEDETRHead
from mmir_plugin.nn.weights import load_weights, meta_in, read_checkpoint
from mmir_plugin.toolbox.configs import config_mistakes, load_config
from mmir_plugin.zoo.card import Card
from mmir_plugin.zoo.tasks import task_of


def from_config(path: Path, config_path: str | Path) -> tuple[nn.Module, Card]:
    config, checkpoint = load_config(config_path), read_checkpoint(path)
    with config_mistakes():
        model = revert_sync_batchnorm(MODELS.build(config.model))
    network = as_network(model)
    load_weights(model, checkpoint)
    adopt_norms(meta_in(checkpoint), model, config.model)
    classes = meta_in(checkpoint).get("dataset_meta", {}).get("classes")
    if task_of(config.model).gives_masks:
        unnamed = ["background", "target"]
    else:
        unnamed = [f"class {index}" for index in range(model.bbox_head.num_classes)]
    card = card_for(config, classes or unnamed)
    if (config.model.get("data_preprocessor") or {}).get("bgr_to_rgb"):
        return network, card
    return nn.Sequential(ToBGR(), network), replace(card, mean=card.mean[::-1], std=card.std[::-1])


def as_network(model: Any) -> nn.Module:
    if isinstance(getattr(model, "bbox_head", None), SFEDETRHead):
        return _Ours(model)
    head = getattr(model, "decode_head", None)
    if isinstance(head, ResBlockDecoder):
        return _Ours(model)
    if getattr(head, "out_channels", None) in (1, 2):
        return _StockSegmentor(model)
    raise InputError(
        "predict and export take SFEDETR, MDAFNet, or a segmentor of target and background. "
        f"Run this {type(model).__name__} with its toolbox's own inferencer, or with `mmir test`."
    )


class ToBGR(nn.Module):
    """Goes before a network that was trained in OpenCV's channel order."""

    def forward(self, images: Tensor) -> Tensor:
        return images.flip(1)


class _Ours(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Any:
        return self.model(images, mode="tensor")


class _StockSegmentor(nn.Module):
    """Pads and resizes as mmseg's test of a whole image does, and returns the target's logit."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.divisor = (model.data_preprocessor.test_cfg or {}).get("size_divisor") or 1

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        right, bottom = ((self.divisor - n % self.divisor) % self.divisor for n in (width, height))
        padded = F.pad(images, (0, right, 0, bottom), value=self.model.data_preprocessor.pad_val)
        logits = self.model(padded.contiguous(), mode="tensor")
        if self.model.out_channels == 2:
            logits = logits[:, 1:] - logits[:, :1]  # whose sigmoid is the pair's softmax
        logits = F.interpolate(
            logits, padded.shape[2:], mode="bilinear", align_corners=self.model.align_corners
        )
        return logits[..., :height, :width]
