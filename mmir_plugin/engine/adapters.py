"""Mixins that make our plain PyTorch modules behave as OpenMMLab users expect."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar

from mmcv.cnn import build_norm_layer
from mmengine.model import BaseModule
from mmengine.registry import Registry
from torch import Tensor, nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.parts import NETWORKS, with_factories
from mmir_plugin.nn.weights import require_fit
from mmir_plugin.zoo.tasks import Task


class Part(nn.Module):
    """Translates `norm_cfg`, `init_cfg` and nested `dict(type=...)` blocks.

    List it before the module that it adapts, and mmengine's `BaseModule` after.
    """

    registry: ClassVar[Registry]

    def __init__(
        self, *args: Any, norm_cfg: dict | None = None, init_cfg: Any = None, **arguments: Any
    ) -> None:
        arguments = with_factories(arguments, self._lookup)
        if norm_cfg is not None:
            arguments["norm"] = lambda channels: build_norm_layer(norm_cfg, channels)[1]
        super().__init__(*args, **arguments)
        self.init_cfg = copy.deepcopy(init_cfg)

    @classmethod
    def _lookup(cls, name: str | type[nn.Module]) -> type[nn.Module]:
        block = cls.registry.get(name) if isinstance(name, str) else name
        if block is None:
            raise InputError(f"{name} is not registered. Add its module to custom_imports.")
        return block


def register_networks(task: Task, registry: Registry, namespace: dict[str, Any]) -> None:
    """Registers each block of the task's networks, and each part that has no adapter yet.

    Args:
        namespace: The calling module's globals, where pickle will look for the new classes.
    """
    for network in (network for network in NETWORKS if network.task is task):
        for name, block in network.blocks.items():
            registry.register_module(name, module=block)
        for name, part in network.parts.items():
            if name not in namespace:
                members = dict(registry=registry, __module__=namespace["__name__"])
                namespace[name] = type(name, (Part, part, BaseModule), members)
                registry.register_module(name, module=namespace[name])


class StrictWeights(nn.Module):
    """Makes weights that do not fit an error, where mmengine's loaders would log a line."""

    _caller_decides = False

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        self._caller_decides = True  # PyTorch's own loader has `strict` for this
        try:
            return super().load_state_dict(*args, **kwargs)
        finally:
            self._caller_decides = False

    def _load_from_state_dict(
        self, state_dict: Mapping[str, Tensor], prefix: str, *args: Any
    ) -> None:
        if not self._caller_decides:
            weights = {name: state_dict[name] for name in state_dict if name.startswith(prefix)}
            require_fit(weights, self.state_dict(prefix=prefix))
        super()._load_from_state_dict(state_dict, prefix, *args)


def freeze_statistics(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.eval()
