"""What both toolboxes share: the runner, hooks, and fixes for today's PyTorch."""

from mmir_plugin.engine import compat, hooks, runner, sampler, transforms
from mmir_plugin.engine.optim import muon

__all__ = ["compat", "hooks", "muon", "runner", "sampler", "transforms"]

compat.apply()
