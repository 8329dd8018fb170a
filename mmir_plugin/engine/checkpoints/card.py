"""Fills in a model card from a config."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmengine import Config

from mmir_plugin.engine.transforms import step_type
from mmir_plugin.nn.parts import describe
from mmir_plugin.zoo.card import Card
from mmir_plugin.zoo.tasks import task_of

# With ScaleFrame and one resize, these are the steps that prediction can do without a toolbox.
_PLAIN_STEPS = {
    "LoadFrame",
    "LoadImageFromFile",
    "LoadImageFromNDArray",
    "LoadAnnotations",
    "PackDetInputs",
    "PackSegInputs",
}


def card_for(config: Config, classes: Sequence[str]) -> Card:
    model = config.model
    task = task_of(model)
    preprocessor = model.get("data_preprocessor") or {}
    size, value_range, foreign_steps = None, None, []
    for step in _test_pipeline(config):
        if (name := _name(step)) == "ScaleFrame":
            value_range = step.get("value_range")
        elif size is None and (stretched := _stretched_size(step)):
            size = stretched
        elif name not in _PLAIN_STEPS:
            foreign_steps.append(name)
    options = model.decode_head if task.gives_masks else model.get("test_cfg") or {}
    return Card(
        task=task.name,
        # A card means RGB. A model that was fed BGR needs its config to say so.
        network=describe(model) if preprocessor.get("bgr_to_rgb") else None,
        classes=list(classes),
        mean=list(map(float, preprocessor.get("mean") or [0] * 3)),
        std=list(map(float, preprocessor.get("std") or [1] * 3)),
        size=size,
        value_range=value_range,
        threshold=options.get("threshold") or 0.5,
        foreign_steps=foreign_steps,
        view=(model.get("test_cfg") or {}).get("view"),
    )


def _name(step: Mapping[str, Any]) -> str:
    """Without its scope, whether the config gives a name or the class itself."""
    kind = step_type(step)
    return getattr(kind, "__name__", str(kind)).rpartition(".")[2]


def _stretched_size(step: Mapping[str, Any]) -> list[int] | None:
    """The height and width, if the step stretches every image to them."""
    if _name(step) == "ResizeFrame":
        return list(step["size"])
    bilinear = step.get("interpolation", "bilinear") == "bilinear"
    if _name(step) != "Resize" or step.get("keep_ratio") or not bilinear or not step.get("scale"):
        return None
    scale = step["scale"]  # width first
    return [scale, scale] if isinstance(scale, int) else [scale[1], scale[0]]


def _test_pipeline(config: Config) -> list[Mapping[str, Any]]:
    dataset = (config.get("test_dataloader") or {}).get("dataset", {})
    return dataset.get("pipeline") or config.get("test_pipeline") or []
