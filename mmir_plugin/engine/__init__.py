"""What both toolboxes share: the runner, hooks, and fixes for today's PyTorch."""

from mmir_plugin.engine import compat, hooks, muon, precision, runner, sampler, transforms

__all__ = ["compat", "hooks", "muon", "precision", "runner", "sampler", "transforms"]

compat.apply()
