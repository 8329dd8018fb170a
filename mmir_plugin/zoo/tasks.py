"""The two kinds of model, and what differs between them."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple


class Task(NamedTuple):
    """
    Attributes:
        name: As a model card has it.
        toolbox: The OpenMMLab package that trains it.
        outputs: The network's, by their names in an export.
        gives_masks: Whether its output is a map of the input, which may then have any size.
    """

    name: Literal["segmentation", "detection"]
    toolbox: str
    outputs: tuple[str, ...]
    gives_masks: bool


SEGMENTATION = Task("segmentation", "mmseg", ("logits",), gives_masks=True)
DETECTION = Task("detection", "mmdet", ("logits", "boxes"), gives_masks=False)
TASKS = {task.name: task for task in (SEGMENTATION, DETECTION)}


def task_of(model: Mapping[str, Any]) -> Task:
    """Of a config's `model`, which may be wrapped for test-time augmentation."""
    return SEGMENTATION if "decode_head" in model.get("module", model) else DETECTION
