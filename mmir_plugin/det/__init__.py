"""Our parts in MMDetection's registries."""

import mmir_plugin.engine  # noqa: F401  # its fixes must precede mmdet's imports
from mmir_plugin.det import backbones, datasets, detector, heatmap, metrics, necks, transforms

__all__ = ["backbones", "datasets", "detector", "heatmap", "metrics", "necks", "transforms"]
