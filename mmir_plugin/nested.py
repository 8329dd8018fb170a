"""Walks a config, or any other nest of dicts and lists."""

from collections.abc import Iterator
from typing import Any


def sections(node: Any) -> Iterator[dict]:
    """Every dict in a part of a config, which reaches datasets inside wrappers too."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            yield from sections(child)
