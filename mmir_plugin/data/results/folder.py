"""A folder of results that remembers what was written to it.

A hidden ledger lists the names that a run claimed, its inputs, then each file with its checksum. So
the next run can remove exactly those files, and a search for inputs can pass them over.
"""

import json
import logging
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from mmir_plugin.data.files import written_whole
from mmir_plugin.errors import InputError, listing

logger = logging.getLogger(__name__)

LEDGER = ".mmir-outputs"


class OutputFolder:
    """Clears the last run's files from `root`, and refuses to mix new ones with anyone else's.

    Args:
        names: The files and folders, directly in `root`, that will be written.
        inputs: The files and folders that the results are of.
        overwrite: Whether the results of other inputs may be cleared too.
    """

    def __init__(
        self, root: Path, names: Sequence[str], inputs: Sequence[Path], *, overwrite: bool
    ) -> None:
        if root.exists() and not root.is_dir():
            raise InputError(f"{root} is a file: give a folder as --out")
        self.root = root
        ours = {name for name, checksum in _listed(root) if _is_intact(root / name, checksum)}
        present = (path for name in names for path in _files_at(root / name))
        if foreign := [path for path in present if self._name(path) not in ours]:
            raise InputError(
                f"{root} holds files that `mmir predict` did not write, or that were changed "
                f"since, where its results would go. Move them, or choose another --out:"
                f"{listing(foreign, 5)}"
            )
        sources = sorted({os.path.realpath(path) for path in inputs})
        if ours:
            if not overwrite and (earlier := _inputs(root)) != sources:
                raise InputError(
                    f"{root} holds the results of other inputs. Choose another --out, give all the "
                    f"inputs to one run, or add --overwrite to delete the results of:"
                    f"{listing(earlier, 5)}"
                )
            logger.warning("Replacing the last run's results in %s", root)
        self._remove(ours)
        root.mkdir(parents=True, exist_ok=True)
        _write_whole(root / LEDGER, _line(list(names)) + _line(sources))

    def write(self, name: str, content: bytes) -> None:
        """Writes a file whole or not at all."""
        _write_whole(self.reserve(name, zlib.crc32(content)), content)

    def reserve(self, name: str, checksum: int | None = None) -> Path:
        """Lists a file before it exists, so that no crash leaves one unlisted."""
        append_line(self.root / LEDGER, [name, checksum])
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _remove(self, ours: set[str]) -> None:
        # Going by what is there, not by the ledger's paths, keeps the removal inside the root.
        for name in claimed(self.root):
            for path in _files_at(self.root / name):
                if self._name(path) in ours:
                    path.unlink()
            for folder, _, _ in os.walk(self.root / name, topdown=False):
                with suppress(OSError):  # not empty
                    Path(folder).rmdir()


def output_root(path: Path) -> Path | None:
    """The folder among whose results `path` lies, if there is one."""
    real = Path(os.path.realpath(path))
    places = (real, *real.parents)
    return next((place.parent for place in places if place.name in claimed(place.parent)), None)


def claimed(root: Path) -> list[str]:
    """The names, directly in `root`, that hold a run's results."""
    return [name for name in next(_records(root), []) if name == Path(name).name != ".."]


def append_line(path: Path, record: Any) -> None:
    """Adds a line of JSON. A full disk leaves no half line."""
    size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("ab") as file:
            file.write(_line(record))
    except OSError:
        with suppress(OSError):
            os.truncate(path, size)
        raise


def _line(record: Any) -> bytes:
    return f"{json.dumps(record)}\n".encode()


def _write_whole(path: Path, content: bytes) -> None:
    with written_whole(path, durable=False) as scratch:
        scratch.write_bytes(content)


def _records(root: Path) -> Iterator[list]:
    """The ledger, as far as it can be read. What it does not list is left alone."""
    with suppress(OSError, ValueError), (root / LEDGER).open("rb") as file:
        yield from map(json.loads, file)


def _inputs(root: Path) -> list[str]:
    return next(islice(_records(root), 1, None), [])


def _listed(root: Path) -> Iterator[list]:
    return islice(_records(root), 2, None)


def _is_intact(path: Path, checksum: int | None) -> bool:
    return path.is_file() and (checksum is None or checksum == zlib.crc32(path.read_bytes()))


def _files_at(path: Path) -> Iterator[Path]:
    """The file itself, or a folder's visible files and links."""
    if path.is_dir():
        for entry in path.iterdir():
            if not entry.name.startswith("."):
                yield from [entry] if entry.is_symlink() else _files_at(entry)
    elif os.path.lexists(path):
        yield path
