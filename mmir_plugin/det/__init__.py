"""Our parts in MMDetection's registries."""

import mmir_plugin.engine  # noqa: F401  # its fixes must precede mmdet's imports
