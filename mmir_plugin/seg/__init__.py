"""Our parts in MMSegmentation's registries."""

import mmir_plugin.engine  # noqa: F401  # its fixes must precede mmseg's imports
from mmir_plugin.seg import dataset, losses, metric, mining, models, transforms, visualization

__all__ = ["dataset", "losses", "metric", "mining", "models", "transforms", "visualization"]
