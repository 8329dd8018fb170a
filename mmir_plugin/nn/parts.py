"""The table of every network's parts, and networks built from plain descriptions of them.

A description is a config's `model` reduced to JSON. Building one looks names up in `PARTS` and
nowhere else, so a stranger's model card cannot import or run anything.
"""

import importlib
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.layers.conv import Norm
from mmir_plugin.nn.network import Network

NETWORKS: list[Network] = [
    importlib.import_module(f"mmir_plugin.nn.{path.parent.name}.parts").NETWORK
    for path in sorted(Path(__file__).parent.glob("*/parts.py"))
]
PARTS = {name: part for each in NETWORKS for name, part in {**each.parts, **each.blocks}.items()}
_NORMS = ("BN", "BN2d", "SyncBN", "GN")

Lookup = Callable[[str], type[nn.Module]]


def with_factories(arguments: Mapping[str, Any], lookup: Lookup) -> dict[str, Any]:
    """Turns each `dict(type=...)` among a part's arguments into a factory for that block."""

    def resolve(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [resolve(item) for item in value]
        if not isinstance(value, Mapping) or "type" not in value:
            return value
        options = dict(value)
        block = lookup(options.pop("type"))
        return partial(_make_block, block, with_factories(options, lookup))

    return {name: resolve(value) for name, value in arguments.items()}


def _make_block(
    block: type[nn.Module], options: dict[str, Any], *sizes: Any, norm: Norm | None = None
) -> nn.Module:
    # A user's block need not take a norm factory.
    if norm and "norm" in inspect.signature(block).parameters:
        return block(*sizes, norm=norm, **options)
    return block(*sizes, **options)


def describe(config: Mapping[str, Any]) -> dict[str, Any] | None:
    """A model config less what only training needs, or `None` if a part is not in `PARTS`."""
    try:
        return _describe(config)
    except KeyError:
        return None


def _describe(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_describe(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    known = inspect.signature(PARTS[value["type"]]).parameters
    description = {name: _describe(item) for name, item in value.items() if name in known}
    if norm_cfg := value.get("norm_cfg"):
        if norm_cfg["type"] not in _NORMS:
            raise KeyError(norm_cfg["type"])
        kept = ("type", "eps", "affine", "num_groups", "track_running_stats")
        description["norm_cfg"] = {name: norm_cfg[name] for name in kept if name in norm_cfg}
    return {"type": value["type"], **description}


def build(description: Mapping[str, Any]) -> nn.Module:
    """The network that `describe` described. Its state-dict keys are the registered model's."""
    arguments = dict(description)
    whole = _lookup(arguments.pop("type"))
    return whole(**{name: _build_part(part) for name, part in arguments.items()})


def _build_part(description: Any) -> nn.Module | None:
    if description is None:
        return None
    if isinstance(description, list):
        return nn.Sequential(*(part for part in map(_build_part, description) if part is not None))
    arguments = dict(description)
    part, norm_cfg = _lookup(arguments.pop("type")), arguments.pop("norm_cfg", None)
    norm = {"norm": partial(_make_norm, **norm_cfg)} if norm_cfg else {}
    return part(**with_factories(arguments, _lookup), **norm)


def _make_norm(channels: int, *, type: str, **options: Any) -> nn.Module:
    if type == "GN":
        return nn.GroupNorm(num_channels=channels, **options)
    return nn.BatchNorm2d(channels, **options)


def _lookup(name: str) -> type[nn.Module]:
    if name not in PARTS:
        raise InputError(f"The model card names {name!r}, which this mmir_plugin does not have.")
    return PARTS[name]
