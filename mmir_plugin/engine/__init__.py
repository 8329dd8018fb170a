"""What both toolboxes share: the runner, hooks, and fixes for today's PyTorch."""

from mmir_plugin.engine import compat, hooks, precision, runner, transforms

__all__ = ["compat", "hooks", "precision", "runner", "transforms"]

compat.apply()
