"""Keeps a model's classes and those of its data sets in step."""

from collections.abc import Sequence
from typing import Any

from mmengine.registry import DATASETS
from torch import nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.sfe_detr.head import SFEDETRHead


def check_class_count(model: nn.Module, classes: Sequence[str] | None) -> None:
    head = getattr(model, "bbox_head", None)
    if isinstance(head, SFEDETRHead) and classes and head.num_classes != len(classes):
        raise InputError(
            f"The data has {len(classes)} classes and the model {head.num_classes}. "
            f"Add --cfg-options model.bbox_head.num_classes={len(classes)}"
        )


def share_classes(loader: Any, classes: Sequence[str] | None) -> None:
    """Numbers an unbuilt loader's classes as the model does, not as its own file happens to."""
    if not classes or not isinstance(loader, dict) or not isinstance(loader["dataset"], dict):
        return
    dataset = loader["dataset"]
    with DATASETS.switch_scope_and_registry(None) as registry:
        kind = (
            registry.get(dataset["type"]) if isinstance(dataset["type"], str) else dataset["type"]
        )
    if not getattr(kind, "classes_from_files", False):
        return
    dataset["metainfo"] = {"classes": tuple(classes), **(dataset.get("metainfo") or {})}
    named = dataset["metainfo"]["classes"]
    if list(named) != list(classes) and sorted(named) == sorted(classes):
        raise InputError(f"The model numbers its classes {list(classes)}. List them in that order.")
