"""Frames sampled from a video that has a MOTChallenge file, and kept in the user's cache."""

import hashlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import platformdirs
import tifffile

from mmir_plugin.data.annotations.mot import read_mot
from mmir_plugin.data.annotations.records import AnnotatedImage, Box
from mmir_plugin.data.files import written_whole
from mmir_plugin.data.lists import read_list, write_list
from mmir_plugin.data.media.video import frame_rate, read_video
from mmir_plugin.errors import InputError

CLASS = "target"
FRAMES_A_SECOND = 2  # neighbouring frames teach much the same
_INDEX = "frames.txt"  # how many the video has. It is written last.


def read_clip(file: Path, key: str, video: Path) -> list[AnnotatedImage]:
    """Named as `predict` names a video's frames."""
    boxes = defaultdict(list)
    for frame, _, left, top, width, height, ignored in read_mot(file).tolist():
        if not (width or height):  # a point names a pixel, and means its middle
            left, top = left + 0.5, top + 0.5
        boxes[int(frame)].append(Box((left, top, left + width, top + height), CLASS, bool(ignored)))
    folder = _sampled(video)
    if (last := max(boxes, default=-1) + 1) > (count := int(read_list(folder / _INDEX)[0])):
        raise InputError(f"{file} labels frame {last}, but {video.name} has {count} frames")
    return [
        AnnotatedImage(f"{key}/{path.stem}", path, tuple(boxes[int(path.stem)]), clip=key)
        for path in sorted(folder.glob("[0-9]*.tif"))
    ]


def _sampled(video: Path) -> Path:
    status = video.stat()
    version = ascii((video.resolve(), status.st_size, status.st_mtime_ns, FRAMES_A_SECOND))
    digest = hashlib.sha256(version.encode()).hexdigest()[:16]
    folder = platformdirs.user_cache_path("mmir-frames") / digest / video.stem
    if not (folder / _INDEX).is_file():
        step, count = max(round(frame_rate(video) / FRAMES_A_SECOND), 1), 0
        for count, pixels in enumerate(read_video(video), 1):
            if (count - 1) % step == 0 and isinstance(pixels, np.ndarray):
                grey = pixels.ndim == 3 and (pixels == pixels[..., :1]).all()
                with written_whole(folder / f"{count - 1:06d}.tif", durable=False) as scratch:
                    tifffile.imwrite(
                        scratch, pixels[..., 0] if grey else pixels, compression="zlib"
                    )
        write_list(folder / _INDEX, [str(count)])
    return folder
