"""Lists of image ids: reading, writing, and cutting a share from one."""

import codecs
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from mmir_plugin.data.files import written_whole
from mmir_plugin.errors import InputError

_MAX_BLOCKS = 5  # several, so that what is held out comes from all along the data
_MIN_BLOCK = 20  # but long, since each block's ends touch frames that are kept


def read_list(path: str | Path) -> list[str]:
    """One entry a line, in UTF-8 or UTF-16. Blank lines and `# comments` are passed over."""
    try:
        data = Path(path).read_bytes()
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise InputError(f"The list {path} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"The list {path} is not UTF-8 text: save it as UTF-8") from error
    lines = (line.strip() for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("# ")]


def write_list(path: Path, lines: Iterable[str]) -> None:
    """Writes the file whole or not at all, even while other processes do the same."""
    with written_whole(path) as scratch:
        scratch.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def natural_order(ids: Iterable[str]) -> list[str]:
    """Sorted so that `frame2` comes before `frame10`."""

    def key(name: str) -> tuple[list[int | str], str]:
        pieces = re.split(r"(\d+)", name)
        return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name

    return sorted(ids, key=key)


def hold_out(
    ids: Iterable[str], share: float, clips: Mapping[str, str] | None = None
) -> tuple[list[str], list[str]]:
    """Cuts ids into (kept, held), both in natural order, whatever order they came in.

    The share is held in a few consecutive blocks, so that neighbouring video frames, which are
    nearly the same picture, stay on one side. A share above 0 leaves neither side empty.
    Where `clips` says which video each id is of, whole videos are held, if there are several.
    """
    if not 0 <= share < 1:
        raise InputError(f"The share to hold out must be at least 0 and below 1, not {share}")
    ordered = natural_order(set(ids))
    if share == 0:
        return ordered, []
    if clips and len(videos := {clips.get(name, name) for name in ordered}) > 1:
        chosen = set(hold_out(videos, share)[1])
        is_held = {name: clips.get(name, name) in chosen for name in ordered}
        return [x for x in ordered if not is_held[x]], [x for x in ordered if is_held[x]]
    if len(ordered) < 2:
        raise InputError(f"Holding some images out takes at least 2, not {len(ordered)}")

    held_count = min(max(round(share * len(ordered)), 1), len(ordered) - 1)
    blocks = min(max(held_count // _MIN_BLOCK, 1), _MAX_BLOCKS)
    kept: list[str] = []
    held: list[str] = []
    for block in range(1, blocks + 1):
        start = len(kept) + len(held)
        middle = (len(ordered) - held_count) * block // blocks + len(held)
        end = middle + held_count * block // blocks - len(held)
        kept += ordered[start:middle]
        held += ordered[middle:end]
    return kept, held
