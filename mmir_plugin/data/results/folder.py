"""The one rule for writing results: a command replaces only what it wrote for the same input.

A hidden ledger in the folder lists the names that a run claimed, its inputs, then each file with
its checksum. So the next run can remove exactly those files, and a search for inputs can pass them
over. A lock keeps two runs apart.
"""

import json
import logging
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mmir_plugin.data.files import written_whole
from mmir_plugin.errors import InputError, listing

logger = logging.getLogger(__name__)

LEDGER = ".mmir-outputs"  # `predict`'s. The other kinds of result add their name to it.
_LOCK = ".mmir-lock"
_BLOCK = 1 << 16


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other runs from writing to a folder. One run may hold it several times over."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: give a folder")
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.resolve() / _LOCK, blocking=False, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or choose another folder."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # so that a refused run leaves nothing behind
            if lock.lock_counter == 1:
                Path(lock.lock_file).unlink()
            for path in made:
                path.rmdir()
        lock.release()


class OutputFolder(ExitStack):
    """Refuses to mix results with anyone else's files, and holds the lock until it is closed.

    The last run's files stay until `begin` is called.

    Args:
        names: The files and folders, directly in `root`, that will be written.
        inputs: The files and folders that the results are of.
        overwrite: Whether the results of other inputs may be replaced too.
        kind: Tells apart the results of different commands in one folder.
    """

    def __init__(
        self,
        root: Path,
        names: Sequence[str],
        inputs: Iterable[str | Path],
        *,
        overwrite: bool,
        kind: str = "",
    ) -> None:
        super().__init__()
        self.root, self.names, self.begun = root, list(names), False
        self._ledger = root / (f"{LEDGER}-{kind}" if kind else LEDGER)
        self._inputs = sorted({os.path.realpath(path) for path in inputs})
        self._unsealed: list[str] = []
        with ExitStack() as held:
            held.enter_context(locked(root))
            self.earlier = self._check(overwrite, by_file=not kind)
            self.push(held.pop_all())
        self.callback(self._seal)

    def _check(self, overwrite: bool, by_file: bool) -> set[str]:
        """The names of the last run's files."""
        records = _records(self._ledger)
        _, inputs = next(records, []), next(records, [])
        checksums, sources = {}, {}
        for record in records:
            match record:
                case [str(name), checksum]:
                    checksums[name] = checksum
                case ["source", str(path), fingerprint]:
                    sources[path] = fingerprint
        ours = {name for name in checksums if _is_intact(self.root / name, checksums[name])}
        present = (path for name in self.names for path in _files_at(self.root / name))
        if foreign := [path for path in present if self._name(path) not in ours]:
            raise InputError(
                f"{self.root} holds files that this command did not write, or that were changed "
                f"since, where its results would go. Move them, or choose another folder:"
                f"{listing(foreign, 5)}"
            )
        if not ours or overwrite:
            return ours
        others = [path for path in sources if _fingerprint(Path(path)) != sources[path]]
        # Release 0.2.0 did not list the files that it read, so they cannot be told from others.
        unknown = by_file and not sources and len(ours) > 1
        if others := inputs if inputs != self._inputs or unknown else others:
            raise InputError(
                f"{self.root} holds the results of other inputs, or of files that have changed or "
                f"gone. Choose another folder, or add --overwrite to delete the results of:"
                f"{listing(others, 5)}"
            )
        return ours

    def begin(self) -> None:
        if self.earlier:
            logger.warning("Replacing the last run's results in %s", self.root)
        # Going by what is there, not by the ledger's paths, keeps the removal inside the root.
        for name in _claimed(self._ledger):
            paths = list(_files_at(self.root / name))
            if not self.earlier.issuperset(map(self._name, paths)):
                continue  # someone has worked in it, and may need all of it
            for path in paths:
                path.unlink()
            for folder, _, _ in os.walk(self.root / name, topdown=False):
                with suppress(OSError):  # not empty
                    Path(folder).rmdir()
        _write_whole(self._ledger, _line(self.names) + _line(self._inputs))
        self.begun = True

    def note_source(self, path: Path) -> None:
        """Remembers a file that results are of, so that the next run can tell if it has changed."""
        append_line(self._ledger, ["source", os.path.realpath(path), _fingerprint(path)])

    def write(self, name: str, content: bytes) -> None:
        """Writes a file whole or not at all."""
        _write_whole(self.reserve(name, zlib.crc32(content)), content)

    def reserve(self, name: str, checksum: int | None = None) -> Path:
        """Lists a file before it exists, so that no crash leaves one unlisted."""
        append_line(self._ledger, [name, checksum])
        if checksum is None:
            self._unsealed.append(name)
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _seal(self) -> None:
        for name in self._unsealed:
            with suppress(OSError):  # it was not written, or the disk is full
                append_line(self._ledger, [name, _checksum(self.root / name)])

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


@contextmanager
def staged(
    root: Path,
    kind: str,
    names: Sequence[str],
    inputs: Iterable[str | Path],
    *,
    overwrite: bool,
    sources: Iterable[Path] = (),
) -> Iterator[Path]:
    """Yields an empty folder for any code to write in. Its files then move to `root` by the rule.

    Args:
        names: Those that can be told beforehand, so that a refusal comes before the work.
        sources: The files that the results are of. It is read when the work is done.
    """
    inputs, stage = list(inputs), stage_in(root, kind)
    with OutputFolder(root, names, inputs, overwrite=overwrite, kind=kind):
        shutil.rmtree(stage, ignore_errors=True)  # a killed run's
        stage.mkdir()
        try:
            yield stage
            names = sorted(path.name for path in stage.iterdir())
            with OutputFolder(root, names, inputs, overwrite=overwrite, kind=kind) as folder:
                folder.begin()
                for source in sources:
                    folder.note_source(source)
                for path in list(_files_at(stage)):
                    name = path.relative_to(stage).as_posix()
                    path.replace(folder.reserve(name, _checksum(path)))
        finally:
            shutil.rmtree(stage, ignore_errors=True)


def stage_in(root: Path, kind: str) -> Path:
    """The same in every process of a run."""
    return root / f".mmir-stage-{kind}"


def output_root(path: Path) -> Path | None:
    """The folder among whose results `path` lies, if there is one."""
    real = Path(os.path.realpath(path))
    places = (real, *real.parents)
    return next((place.parent for place in places if place.name in claimed(place.parent)), None)


def claimed(root: Path) -> list[str]:
    """The names, directly in `root`, that hold the results of `predict` or `track`."""
    return _claimed(root / LEDGER) + _claimed(root / f"{LEDGER}-track")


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


def _claimed(ledger: Path) -> list[str]:
    names = (name for first in islice(_records(ledger), 1) for name in first)
    return [name for name in names if isinstance(name, str) and name == Path(name).name != ".."]


def _line(record: Any) -> bytes:
    return f"{json.dumps(record)}\n".encode()


def _write_whole(path: Path, content: bytes) -> None:
    with written_whole(path, durable=False) as scratch:
        scratch.write_bytes(content)


def _records(ledger: Path) -> Iterator[list]:
    """As far as it can be read. What it does not list is left alone."""
    with suppress(OSError, ValueError, RecursionError), ledger.open("rb") as file:
        yield from (record for record in map(json.loads, file) if isinstance(record, list))


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _fingerprint(path: Path) -> list[int] | None:
    """Its size, and a checksum of three blocks, since a video can be too long to read again."""
    with suppress(OSError), path.open("rb") as file:
        size, checksum = path.stat().st_size, 0
        for start in (0, size // 2, max(size - _BLOCK, 0)):
            file.seek(start)
            checksum = zlib.crc32(file.read(_BLOCK), checksum)
        return [size, checksum]
    return None


def _is_intact(path: Path, checksum: int | None) -> bool:
    return path.is_file() and (checksum is None or checksum == _checksum(path))


def _files_at(path: Path) -> Iterator[Path]:
    """The file itself, or a folder's visible files and links."""
    if path.is_dir():
        for entry in path.iterdir():
            if not entry.name.startswith("."):
                yield from [entry] if entry.is_symlink() else _files_at(entry)
    elif os.path.lexists(path):
        yield path
