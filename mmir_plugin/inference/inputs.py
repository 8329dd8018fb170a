"""Finds a user's images and videos, names their outputs, and reads them a frame at a time."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmir_plugin.data.lists import natural_order
from mmir_plugin.data.media import arrays
from mmir_plugin.data.media.images import IMAGE_SUFFIXES, has_several_pages, read_pages
from mmir_plugin.data.media.video import VIDEO_SUFFIXES, is_video, read_timed
from mmir_plugin.data.results.folder import claimed, output_root
from mmir_plugin.errors import InputError, listing

logger = logging.getLogger(__name__)

SUFFIXES = (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, arrays.SUFFIX)


class Input(NamedTuple):
    path: Path
    name: str  # where its outputs go: relative, with no suffix added, unique in any letter case


def read_frames(path: str | Path) -> Iterator[np.ndarray]:
    """Each frame of an image, a multi-page file or a video: upright, and H x W or RGB."""
    return (intact(frame) for frame, _ in read_past_damage(path))


def read_past_damage(path: str | Path) -> Iterator[tuple[np.ndarray | InputError, float | None]]:
    """Like `read_frames`, with a video's times. Its damaged frames are given as errors."""
    if is_video(path):
        yield from read_timed(path)
    elif arrays.is_saved_array(path):
        pixels = arrays.open_array(path)
        yield from ((np.array(x), None) for x in (pixels if arrays.is_stack(pixels) else [pixels]))
    else:
        yield from ((page, None) for page in read_pages(path))


def intact(frame: np.ndarray | InputError) -> np.ndarray:
    if isinstance(frame, InputError):
        raise frame
    return frame


def is_sequence(path: Path) -> bool:
    """Whether the file is a video or has several pages, going by its header."""
    if arrays.is_saved_array(path):
        with suppress(InputError):  # reading the file will say what is wrong with it
            return arrays.is_stack(arrays.open_array(path))
    return is_video(path) or has_several_pages(path)


def find_inputs(paths: Iterable[str | Path], *, quiet: bool = False) -> Iterator[Input]:
    """The given images and videos, and those under the given folders in natural order.

    Hidden files, other kinds of file and the results of `mmir predict` are passed over. A folder
    is listed only when its turn comes. Names start below a lone folder, and else at each folder.

    Args:
        quiet: Leaves out the closing warning, which counts the files of other kinds.
    """
    given = list(dict.fromkeys(map(Path, paths)))
    if missing := [path for path in given if not path.exists()]:
        raise InputError(f"These inputs are not files or folders on this disk:{listing(missing)}")
    others: Counter[str] = Counter()
    if len(given) == 1 and given[0].is_dir():
        found = _under(given[0], "", (), others)
    else:
        wanted = {path: path.is_dir() or _is_media(path) for path in given}
        others.update(_kind(path) for path in given if not wanted[path])
        found = _among([path for path in given if wanted[path]], "", (), others)
    if (first := next(found, None)) is not None:
        yield first
        yield from found
    if others and not quiet:
        kinds = ", ".join(f"{number} {kind}" for kind, number in others.most_common())
        logger.warning("Files passed over, as no kind of image or video that is read: %s", kinds)
    if first is None:
        raise InputError(
            f"No images or videos found. Give files that end in {' '.join(SUFFIXES)}, "
            f"or folders that hold some, in place of:{listing(given)}"
        )


def _among(
    paths: Sequence[Path], prefix: str, trail: tuple[Path, ...], others: Counter[str]
) -> Iterator[Input]:
    for path, name in zip(paths, _distinct_names(paths), strict=True):
        if path.is_dir():
            yield from _under(path, f"{prefix}{name}/", trail, others)
        else:
            yield Input(path, prefix + name)


def _under(
    folder: Path, prefix: str, trail: tuple[Path, ...], others: Counter[str]
) -> Iterator[Input]:
    """`trail` holds the real places of the folders that led here. `others` counts files by kind."""
    real = folder.resolve()
    if any(passed.is_relative_to(real) for passed in trail):
        return  # a link back up
    try:
        ignored = {"__MACOSX", *claimed(folder)}
        names = natural_order(path.name for path in folder.iterdir())
        paths = [folder / name for name in names if name[0] != "." and name not in ignored]
        wanted = [path for path in paths if _is_wanted(path)]
        others.update(
            _kind(path) for path in paths if _kind(path) not in SUFFIXES and path.is_file()
        )
    except OSError:
        yield Input(folder, prefix)  # reading it fails in turn, which reports it
    else:
        yield from _among(wanted, prefix, (*trail, real), others)


def _kind(path: Path) -> str:
    return path.suffix.lower() or "without a suffix"


def _is_wanted(path: Path) -> bool:
    if path.is_dir() or (path.is_symlink() and _is_media(path)):
        return output_root(path) in (None, output_root(path.parent))
    return _is_media(path)


def _is_media(path: Path) -> bool:
    """A dangling link counts, so that it is reported. A pipe, which would block, does not."""
    return _kind(path) in SUFFIXES and (path.is_file() or not path.exists())


def _distinct_names(paths: Sequence[Path]) -> Iterator[str]:
    """Each file's stem and each folder's name. Namesakes keep their suffix, then gain a number."""
    names = [Path(os.path.normpath(path.absolute())).name.lstrip(".") or "_" for path in paths]
    folders = {_key(name) for path, name in zip(paths, names, strict=True) if path.is_dir()}
    stems = Counter(_key(Path(name).stem) for name in names if _key(name) not in folders)
    taken: set[str] = set()
    for path, name in zip(paths, names, strict=True):
        stem = Path(name).stem
        # What its outputs add to the name: a sequence has a folder of frames, and a video.
        endings = [""] if path.is_dir() else ["", ".mp4"] if is_sequence(path) else [".png", ".jpg"]
        in_the_way = stems[_key(stem)] > 1 or any(_key(stem + end) in folders for end in endings)
        wish = name if path.is_dir() or in_the_way else stem
        for number in count(1):
            choice = f"{wish}~{number}" if number > 1 else wish
            if taken.isdisjoint(places := {_key(choice + end) for end in endings}):
                break
        taken |= places
        yield choice


def _key(name: str) -> str:
    """What a name is to a file system that ignores letter case and the spelling of accents."""
    return unicodedata.normalize("NFC", name).casefold()
