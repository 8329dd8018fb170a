"""Our parts in MMDetection's registries."""

import mmir_plugin.engine  # noqa: F401  # its fixes must precede mmdet's imports
from mmir_plugin.det import datasets, hooks, metrics, models, transforms

__all__ = ["datasets", "hooks", "metrics", "models", "transforms"]
