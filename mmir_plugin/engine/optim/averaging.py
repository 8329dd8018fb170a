"""Weight averaging in one call for all tensors, where mmengine makes several for each."""

from typing import Any

import torch
from torch import nn

# Each of these moves the average some share of the way to the model, whatever the values.
_LINEAR = ("ExponentialMovingAverage", "MomentumAnnealingEMA", "ExpMomentumEMA")


def average_at_once(average: Any, model: nn.Module) -> None:
    """Gives one of mmengine's averaged models a faster `update_parameters` for `model`."""
    if type(average).__name__ not in _LINEAR or not average.update_buffers:
        return
    sources = model.state_dict()
    names = [name for name, tensor in sources.items() if tensor.is_floating_point()]
    kept, live = (
        [tensors[name] for name in names] for tensors in (average.avg_parameters, sources)
    )
    if kept[0].device != live[0].device:
        return
    one_by_one, steps = average.update_parameters, int(average.steps)

    def update(model: nn.Module) -> None:
        nonlocal steps
        if steps == 0 or steps % average.interval:
            one_by_one(model)
        else:
            share = torch.zeros((), dtype=torch.float64)
            average.avg_func(share, torch.ones_like(share), steps)
            torch._foreach_lerp_(kept, live, float(share))
            average.steps += 1
        steps += 1

    average.update_parameters = update
