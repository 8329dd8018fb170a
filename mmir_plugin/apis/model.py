"""Opens a model, to call on files and arrays."""

from pathlib import Path
from typing import Any

from mmir_plugin.inference.load import open_runtime
from mmir_plugin.inference.model import Model


def load_model(
    model: str | Path,
    *,
    config: str | Path | None = None,
    device: str | None = None,
    runtime: str | None = None,
    queries: int | None = None,
    plain: bool = False,
    fast: bool = False,
    threshold: float | None = None,
    tile: int | None = None,
    value_range: tuple[float, float] | None = None,
    polarity: str = "white-hot",
    ignore: Any = None,
) -> Model:
    """A model to call on paths or arrays. `open_runtime` and `Model` describe the options."""
    opened = open_runtime(
        model,
        config=config,
        device=device,
        runtime=runtime,
        queries=queries,
        plain=plain,
        fast=fast,
    )
    return Model(
        opened,
        threshold=threshold,
        tile=tile,
        value_range=value_range,
        polarity=polarity,
        ignore=ignore,
    )
