"""Fits a saved optimizer to the run that resumes it, which may take another path."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

_IMPLEMENTATION = ("fused", "foreach", "capturable")


@contextmanager
def load_as_built(optim_wrapper: Any) -> Iterator[None]:
    """Within this, loading restores what the optimizer has learnt, but not how it computes."""
    with ExitStack() as hooks:
        if isinstance(optimizer := getattr(optim_wrapper, "optimizer", None), Optimizer):
            hooks.enter_context(optimizer.register_load_state_dict_pre_hook(_keep_implementation))
            hooks.enter_context(optimizer.register_load_state_dict_post_hook(_match_layout))
        yield


def _keep_implementation(optimizer: Optimizer, saved: dict[str, Any]) -> None:
    """An optimizer tells the loss scaler that it is fused when it is built, and never again."""
    for group, built in zip(saved["param_groups"], optimizer.param_groups, strict=False):
        group.update({name: built[name] for name in _IMPLEMENTATION if name in built})


def _match_layout(optimizer: Optimizer) -> None:
    """A fused step pairs state and weights by their place in memory."""
    for weight, state in optimizer.state.items():
        for name, value in state.items():
            if isinstance(value, Tensor) and value.ndim > 1 and value.shape == weight.shape:
                state[name] = torch.empty_like(weight, dtype=value.dtype).copy_(value)
