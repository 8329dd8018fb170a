"""Writing files so that a crash or a full disk leaves the old file, never half of a new one."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from mmir_plugin.errors import InputError

PARTIAL = ".partial"


@contextmanager
def written_whole(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yields a scratch path to write, which takes `path`'s place only if all goes well.

    Args:
        durable: Waits for the disk, so that the file survives a power cut too.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid4().hex}.{path.name[-40:]}{PARTIAL}")  # never too long
    try:
        yield scratch
        if durable:
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def refuse_data_folder(output: Path, data_files: Iterable[str | Path | None]) -> None:
    """Stops a result from being written among a data set's own images or masks."""
    folders = {Path(file).parent for file in data_files if file}
    if output.parent.resolve() in {folder.resolve() for folder in folders}:
        raise InputError(f"{output.parent} holds the data set's own files. Choose another folder.")


def require_content(path: str | Path) -> None:
    if Path(path).is_file() and not Path(path).stat().st_size:
        raise InputError(f"{path} is empty")


def to_json(figures: dict[str, Any]) -> str:
    """Standard JSON, in which an undefined (NaN) figure is null."""
    return json.dumps(_defined(figures), default=float)


def _defined(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _defined(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_defined(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value
