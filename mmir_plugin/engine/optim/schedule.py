"""A learning-rate schedule that fits itself to the length of the run."""

import math
from typing import Any

from mmengine.optim import _ParamScheduler
from mmengine.registry import PARAM_SCHEDULERS


@PARAM_SCHEDULERS.register_module()
class MMIRWarmupCosineLR(_ParamScheduler):
    """A linear rise over `warmup_steps`, or an eighth of the run if that is less, then a cosine.

    A checkpoint restores only the position, so a resumed run follows the config's rate and length.

    Args:
        start, floor: The first and the last rate, as shares of the optimizer's.
    """

    def __init__(
        self, optimizer: Any, *, warmup_steps: int, start: float, floor: float, **arguments: Any
    ) -> None:
        if arguments.get("by_epoch", True):
            raise ValueError("MMIRWarmupCosineLR counts steps, so it needs by_epoch=False")
        self.warmup_steps, self.start, self.floor = warmup_steps, start, floor
        super().__init__(optimizer, "lr", **arguments)

    def _get_value(self) -> list[float]:
        steps = self.end - self.begin
        warmup = min(self.warmup_steps, steps // 8)
        if self.last_step < warmup:
            share = self.start + (1 - self.start) * self.last_step / max(warmup - 1, 1)
        else:
            progress = (self.last_step - warmup) / (steps - warmup)
            share = self.floor + (1 - self.floor) * (1 + math.cos(math.pi * progress)) / 2
        return [rate * share for rate in self.base_values]

    def state_dict(self) -> dict[str, int]:
        return {"step": self._global_step}

    def load_state_dict(self, state_dict: dict[str, int]) -> None:
        self._global_step: int = state_dict["step"] - 1
        self.last_step: int = max(self._global_step - self.begin, -1)
        self.step()
