"""Fits a checkpoint's weights and normalisation to the model that loads it."""

import logging
from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from mmir_plugin.errors import InputError, listing
from mmir_plugin.nn.weights import TRAINING_ONLY, misfits
from mmir_plugin.zoo.card import KEY, Card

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
    if missed := [f"{name}: {why}" for name, why in left_out.items() if TRAINING_ONLY not in name]:
        reasons = listing(missed, len(missed))
        logger.warning("Fine-tuning: %d tensors were loaded. Not loaded:%s", len(fitting), reasons)
    return own | fitting


def adopt_norms(meta: Mapping[str, Any], model: nn.Module, config: dict[str, Any]) -> None:
    """Gives the model, and its config, the BatchNorm eps that a checkpoint's card names.

    It changes what weights compute, but is not among them.
    """
    trained = (Card.from_json(meta[KEY]).network if KEY in meta else None) or {}
    if "module" in config:  # a test-time augmentation wrapper
        model, config = model.get_submodule("module"), config["module"]
    for name, part in trained.items():
        own = config.get(name)
        if not (isinstance(part, dict) and isinstance(own, dict)) or _eps(part) == _eps(own):
            continue
        logger.info("model.%s takes the checkpoint's BatchNorm eps, %g.", name, _eps(part))
        own["norm_cfg"] = {"type": "BN", **(own.get("norm_cfg") or {}), "eps": _eps(part)}
        for layer in model.get_submodule(name).modules():
            if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                layer.eps = _eps(part)


def _eps(part: Mapping[str, Any]) -> float:
    return (part.get("norm_cfg") or {}).get("eps", 1e-5)
