"""Our parts in MMSegmentation's registries."""

import mmir_plugin.engine  # noqa: F401  # its fixes must precede mmseg's imports
from mmir_plugin.seg import datasets, hooks, losses, metrics, models, transforms

__all__ = ["datasets", "hooks", "losses", "metrics", "models", "transforms"]
