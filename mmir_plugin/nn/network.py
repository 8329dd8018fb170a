"""What a network's folder declares, as `NETWORK` in its `parts.py`."""

from collections.abc import Mapping
from typing import NamedTuple

from torch import nn

from mmir_plugin.zoo.tasks import Task

Named = Mapping[str, type[nn.Module]]


class Network(NamedTuple):
    """Configs and model cards use these names, so once released, a name must stay.

    Attributes:
        parts: The whole model, and its backbones, necks and heads. Those that the task's toolbox
            has no adapter for are registered there as they are, with `norm_cfg` and `init_cfg`.
        blocks: What a config can name inside a part.
    """

    task: Task
    parts: Named
    blocks: Named
