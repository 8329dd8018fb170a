"""Whether a checkpoint suits a run: its weights, its normalisation and its class names."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from mmengine.registry import DATASETS
from torch import Tensor, nn

from mmir_plugin.data.card import KEY, Card
from mmir_plugin.errors import InputError, listing
from mmir_plugin.nn.sfe_detr.head import SFEDETRHead
from mmir_plugin.nn.weights import misfits

logger = logging.getLogger(__name__)


def for_fine_tuning(weights: dict[str, Tensor], own: dict[str, Tensor]) -> dict[str, Tensor]:
    """The model's `own` weights, with those that fit replaced. The log lists the rest."""
    left_out = misfits(weights, own)
    fitting = {name: weights[name] for name in own if name in weights and name not in left_out}
    if not fitting:
        raise InputError(
            "No weight in load_from fits this model. If it comes from the MDAFNet authors or "
            "from transformers, run `mmir convert` on it first."
        )
    if left_out:
        reasons = listing((f"{name}: {why}" for name, why in left_out.items()), len(left_out))
        logger.warning("Fine-tuning: %d tensors were loaded. Not loaded:%s", len(fitting), reasons)
    return own | fitting


def check_norms(meta: Mapping[str, Any], model: Mapping[str, Any], *, strict: bool) -> None:
    """BatchNorm's eps changes what weights compute, but is not among them."""
    trained = (Card.from_json(meta[KEY]).network if KEY in meta else None) or {}
    model = model.get("module", model)  # inside a test-time augmentation wrapper
    options = [
        f"model.{name}.norm_cfg.eps={_eps(part)}"
        for name, part in trained.items()
        if isinstance(part, dict)
        and isinstance(model.get(name), dict)
        and _eps(part) != _eps(model[name])
    ]
    if not options:
        return
    message = f"The checkpoint had another BatchNorm eps. Add --cfg-options {' '.join(options)}"
    if strict:
        raise InputError(message)
    logger.warning(message)


def _eps(part: Mapping[str, Any]) -> float:
    return (part.get("norm_cfg") or {}).get("eps", 1e-5)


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
