"""Keeps converted networks between runs. A cache that is damaged or unusable costs only time."""

import hashlib
import logging
import os
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import platformdirs

from mmir_plugin.data.files import written_whole
from mmir_plugin.zoo.card import Card

logger = logging.getLogger(__name__)

MOST_BYTES = 2**30
_SUFFIX = ".mmir-network"
_LIBRARIES = ("torch", "onnx", "openvino")


class Conversion(NamedTuple):
    card: Card
    onnx: bytes


def folder() -> Path:
    return Path(os.environ.get("MMIR_CACHE") or platformdirs.user_cache_dir("mmir")).expanduser()


def key_for(checkpoint: Path, options: object) -> str:
    """Changes with whatever could change the conversion: the file, our code and the libraries."""
    versions = [found.version for name in _LIBRARIES for found in metadata.distributions(name=name)]
    digest = hashlib.sha256(repr((options, versions)).encode())
    for path in (*sorted(Path(__file__).parents[1].rglob("*.py")), checkpoint):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def fetch(key: str) -> Conversion | None:
    try:
        path = _entry(key)
        checksum, card, onnx = path.read_bytes().split(b"\n", 2)
    except OSError, ValueError:
        return None
    if checksum != _checksum(key, card, onnx):
        return None
    with suppress(OSError):
        os.utime(path)  # the longest unused go first
    return Conversion(Card.from_json(card.decode()), onnx)


def store(key: str, conversion: Conversion) -> None:
    card, onnx = conversion.card.to_json().encode(), conversion.onnx
    try:
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with written_whole(_entry(key)) as scratch:
            scratch.touch(mode=0o600)
            scratch.write_bytes(b"\n".join([_checksum(key, card, onnx), card, onnx]))
        _trim()
    except OSError as error:
        logger.warning(
            "The next long job will convert this network again, as %s cannot keep it (%s). "
            "Set MMIR_CACHE to a folder of your own.",
            *(folder(), error.strerror or error),
        )


def _entry(key: str) -> Path:
    status = folder().stat()
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o002):
        raise PermissionError("other users can write to it")
    return folder() / (key + _SUFFIX)


def _checksum(key: str, card: bytes, onnx: bytes) -> bytes:
    digest = hashlib.sha256(key.encode() + card)
    digest.update(onnx)
    return digest.hexdigest().encode()


def _trim() -> None:
    """Removes only our own files, among them any that a killed run left half written."""
    with suppress(FileNotFoundError):  # another run is trimming too
        entries = {path: path.stat() for path in folder().glob(f"*{_SUFFIX}*")}
        total = 0
        for path in sorted(entries, key=lambda path: -entries[path].st_mtime_ns):
            total += entries[path].st_size
            if total > MOST_BYTES:
                path.unlink()
