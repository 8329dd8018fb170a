"""A model's parameter and operation counts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmir_plugin.toolbox.configs import config_mistakes, load_config
from mmir_plugin.zoo.tasks import task_of


def summarize_config(
    path: str | Path, options: Mapping[str, Any] | None = None, size: int | None = None
) -> dict[str, Any]:
    """Counts by the convention of the model's paper, so that the figures compare with its own."""
    config = load_config(path, options)

    import torch
    from mmengine.model import revert_sync_batchnorm
    from mmengine.registry import MODELS

    from mmir_plugin.nn.counting import RULE, count_macs, count_parameters
    from mmir_plugin.nn.layers.fuse import deployed
    from mmir_plugin.nn.sfe_detr import published

    config.model.pop("dense_head", None)  # which only training runs
    with config_mistakes():
        model = revert_sync_batchnorm(MODELS.build(config.model)).eval()
    running = count_parameters(deployed(model))
    if task_of(config.model).gives_masks:
        counted, size, factor = model, size or 256, 1
        convention = "gflops is the multiply-accumulates of the trainable form"
        folded = {"deployed_parameters": running}
    else:
        counted, size, factor = published.as_published(model), size or 640, 2
        convention = published.RULE
        folded = {"deployed_parameters": count_parameters(counted), "running_parameters": running}
    with torch.no_grad():
        macs = count_macs(counted, lambda: counted(torch.zeros(1, 3, size, size), mode="tensor"))
    return {
        "parameters": count_parameters(model),
        **folded,
        "gflops": factor * macs / 1e9,
        "input_size": f"{size}x{size}",
        "rule": f"{convention}. {RULE}",
    }
