"""The input size, which a config names in several places that must agree."""

from collections.abc import Sequence
from typing import Any

from mmengine import Config

from mmir_plugin.data.tiling import VIEW
from mmir_plugin.errors import InputError
from mmir_plugin.nested import sections

_CROPS = ("MDAFNetAugment", "AimedCrop")  # squares, by one number
_TRAINING = ("SFEDETRAugment", "SFEDETRMosaic")
_TESTING = "ResizeFrame"
_HOLDERS = [
    f"{use}_{part}" for use in ("train", "val", "test") for part in ("dataloader", "pipeline")
]


def set_size(config: Config, size: int | Sequence[int]) -> None:
    """Gives every pipeline a side, or a height and width."""
    pair = _pair(size)
    steps = _steps(config, [*_HOLDERS, "tta_pipeline"], (*_CROPS, *_TRAINING, _TESTING))
    if not steps:
        raise InputError("This config has none of our sized steps. Set the size in its pipelines.")
    for step in steps:
        if step["type"] in _CROPS and pair[0] != pair[1]:
            raise InputError(f"An infrared model trains on squares, so its size cannot be {size}.")
        step["size"] = pair[0] if step["type"] in _CROPS else pair
        if step["type"] in _CROPS and pair[0] > VIEW:
            set_view(config, pair[0])
    config.size = config.pipeline_size = pair
    config.size_chosen = True


def set_view(config: Config, side: int) -> None:
    """The side of the tiles in which an infrared model sees a larger frame."""
    config.model.test_cfg = {"mode": "whole", **(config.model.get("test_cfg") or {}), "view": side}


def follow_size(config: Config) -> None:
    """Applies a child config's `size`, which came too late for the pipelines that it inherits.

    A shipped config's `pipeline_size` says what they were built with.
    """
    size, built = config.get("size"), config.get("pipeline_size", False)
    if size is None or built is False or (built and _pair(size) == _pair(built)):
        return
    used = _sizes(config, _HOLDERS[::2], (*_TRAINING, _TESTING))
    if others := used - {_pair(size), _pair(built or size)}:
        raise InputError(f"The config's size is {size}, but a pipeline has {others.pop()}.")
    set_size(config, size)


def adopt_size(config: Config, trained: Sequence[int] | None) -> None:
    """Tests at the size that a checkpoint was trained at, unless the user has chosen another."""
    built = not config.get("size_chosen") and config.get("pipeline_size")
    if trained and built and _sizes(config, ["test_dataloader"], [_TESTING]) == {_pair(built)}:
        set_size(config, trained)


def require_one_size(config: Config) -> None:
    """The model card takes the test's size, so a detector must train at that one."""
    trained = _sizes(config, ["train_dataloader"], _TRAINING)
    tested = _sizes(config, ["val_dataloader", "test_dataloader"], [_TESTING])
    if trained and len(trained | tested) > 1:
        raise InputError(
            f"The config trains at {sorted(trained)} but tests at {sorted(tested)}. "
            "Give --size, or set `size` in the config, which changes both."
        )


def _steps(config: Config, holders: Sequence[str], types: Sequence[str]) -> list[dict]:
    found = sections([config.get(name) for name in holders])
    return [step for step in found if step.get("type") in types and "size" in step]


def _sizes(config: Config, holders: Sequence[str], types: Sequence[str]) -> set[tuple[int, int]]:
    return {_pair(step["size"]) for step in _steps(config, holders, types)}


def _pair(size: Any) -> tuple[int, int]:
    match size:
        case int(side) | [int(side)] if side > 0:
            return side, side
        case [int(height), int(width)] if min(height, width) > 0:
            return height, width
    raise InputError(f"A size is a side, or a height and a width, in pixels. It cannot be {size}.")
