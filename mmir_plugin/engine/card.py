"""Fills in a model card from a config."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmengine import Config

from mmir_plugin.data.card import Card
from mmir_plugin.engine.transforms import step_type
from mmir_plugin.nn.parts import describe


def card_for(config: Config, classes: Sequence[str]) -> Card:
    model = config.model
    segmenting = "decode_head" in model
    preprocessor = model.get("data_preprocessor") or {}
    steps = {step_type(step): step for step in _test_pipeline(config)}
    options = model.decode_head if segmenting else model.get("test_cfg") or {}
    return Card(
        task="segmentation" if segmenting else "detection",
        # A card means RGB. A model that was fed BGR needs its config to say so.
        network=describe(model) if preprocessor.get("bgr_to_rgb") else None,
        classes=list(classes),
        mean=list(preprocessor.get("mean") or [0.0] * 3),
        std=list(preprocessor.get("std") or [1.0] * 3),
        size=steps.get("ResizeFrame", {}).get("size"),
        value_range=steps.get("ScaleFrame", {}).get("value_range"),
        threshold=options.get("threshold") or 0.5,
    )


def _test_pipeline(config: Config) -> list[Mapping[str, Any]]:
    dataset = (config.get("test_dataloader") or {}).get("dataset", {})
    return dataset.get("pipeline") or config.get("test_pipeline") or []
