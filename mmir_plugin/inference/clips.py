"""Turns what a user gives `track` into clips: runs of frames from one camera, in order."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from mmir_plugin.data.lists import natural_order
from mmir_plugin.data.media import live
from mmir_plugin.data.media.arrays import as_array
from mmir_plugin.errors import InputError
from mmir_plugin.inference.inputs import find_inputs, is_sequence, read_past_damage


class Shot(NamedTuple):
    source: str
    number: int
    pixels: np.ndarray | InputError
    time: float | None


@dataclass(frozen=True)
class Clip:
    """
    Attributes:
        name: Where its outputs go.
        files: Those that it is read from. A live clip has none.
    """

    name: str
    shots: Callable[[], Generator[Shot]]
    files: Sequence[Path] = field(default_factory=list)


def is_live(source: Any) -> bool:
    """A stream, a camera or standard input, unless a file has that name."""
    if isinstance(source, int) or re.fullmatch(r"/dev/(video\d+|v4l/.+)", str(source)):
        return True
    return bool(re.fullmatch(r"-|\d+|\w+://.*", str(source))) and not Path(source).exists()


def find_clips(
    sources: Sequence[Any],
    *,
    raw: Sequence[str] | None = None,
    fps: float | None = None,
    every_frame: bool = False,
    give_up: float = math.inf,
) -> list[Clip]:
    """Each video and stack is a clip, and so are the still images of each folder.

    Args:
        raw: The size and type of the frames on standard input, whose name is `-`.
        fps: Gives times to frames that have none.
        every_frame: Makes a live source wait, in place of dropping its frames.
        give_up: The seconds for which a lost stream or camera is tried again.
    """
    if fps is not None and not 0.01 <= fps <= 10_000:
        raise InputError(f"--fps must be from 0.01 to 10000, not {fps}.")
    if not give_up >= 0:
        raise InputError(f"--give-up takes seconds from 0 up, not {give_up}.")
    if bool(raw) != ("-" in map(str, sources)):
        raise InputError("Frames on standard input need both - and, say, --raw 640x512 uint16.")
    if not any(map(is_live, sources)):
        return _recorded(list(map(Path, sources)), fps)
    if len(sources) > 1:
        raise InputError("A live source never ends, so give it alone. Run one command for each.")

    source = str(sources[0])
    if raw:
        name, shown, read = "stdin", source, partial(live.read_raw, live.raw_layout(*raw))
    elif "://" in source:
        live.check_url(source)
        name, shown = "stream", live.without_secrets(source)
        read = partial(live.read_stream, source, give_up)
    else:
        device = int(source) if source.isdigit() else source
        name, shown, read = "camera", source, partial(live.read_camera, device, give_up)

    def shots() -> Generator[Shot]:
        with closing(live.Feed(read, every_frame=every_frame).frames()) as frames:
            for number, pixels, time in frames:
                yield Shot(shown, number, pixels, _time(time, number, fps))

    return [Clip(name, shots)]


def clip_of(frames: Iterable[Any], *, fps: float | None = None) -> Clip:
    """Of frames that a program holds or makes."""

    def shots() -> Generator[Shot]:
        for number, frame in enumerate(frames):
            if (pixels := as_array(frame)) is None or pixels.ndim < 2:
                raise InputError(
                    f"Frame {number} is no picture. Give a clip, such as a list of H x W arrays."
                )
            yield Shot("", number, pixels, _time(None, number, fps))

    return Clip("", shots)


def _recorded(given: Sequence[Path], fps: float | None) -> list[Clip]:
    # By the name to be and, for stills, their folder.
    files: dict[tuple[str, Path | None], list[Path]] = defaultdict(list)
    for path, name in find_inputs(given):
        if path.is_dir() or is_sequence(path):
            files[name, None].append(path)
        else:
            folder = PurePosixPath(name).parent
            own = path.absolute().parent.resolve().name.lstrip(".") or "frames"
            files[str(folder) if folder.name else own, path.parent].append(path)
    clips, taken = [], set()
    for (wish, _), paths in files.items():
        names = (wish if number == 1 else f"{wish}~{number}" for number in count(1))
        name = next(name for name in names if name.casefold() not in taken)
        taken.add(name.casefold())
        ordered = list(map(Path, natural_order(map(str, paths))))
        clips.append(Clip(name, partial(_read, ordered, fps), ordered))
    return clips


def _read(paths: Sequence[Path], fps: float | None) -> Generator[Shot]:
    numbers = count()
    for path in paths:
        try:
            for pixels, time in read_past_damage(path):
                yield Shot(str(path), number := next(numbers), pixels, _time(time, number, fps))
        except InputError as error:
            yield Shot(str(path), next(numbers), error, None)


def _time(own: float | None, number: int, fps: float | None) -> float | None:
    return number / fps if own is None and fps else own
