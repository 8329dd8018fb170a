"""Video files, through PyAV."""

from bisect import insort
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from mmir_plugin.errors import InputError

VIDEO_SUFFIXES = (
    *(".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"),
)

# FFmpeg goes by content, and would follow a renamed playlist to other files or to the network.
_CONTAINERS_ONLY = {
    "format_whitelist": "asf,avi,matroska,mov,mpeg,mpegts,mpegvideo",
    "protocol_whitelist": "file",
}
_RATE_IF_UNSTATED = Fraction(25)
_SLACK_FRAMES = 2  # headers round a video's length, and its last frame may have no duration


def is_video(path: str | Path) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def read_video(path: str | Path) -> Generator[np.ndarray | InputError]:
    """Each frame, upright and at its own depth: H x W if stored as grey, else RGB.

    An error stands in the place of a frame that cannot be decoded, so the rest keep their numbers.
    """
    import av

    damage = f"{path} has a damaged frame, which is left out"
    with _video_stream(path) as stream:
        packets, frames, end = 0, 0, Fraction(0)
        lost: list[int] = []  # their times, since a decoder may still hold earlier frames
        for packet in stream.container.demux(stream):
            if (start := packet.dts if packet.pts is None else packet.pts) is not None:
                packets += 1
                end = max(end, (start + (packet.duration or 0)) * stream.time_base)
            try:
                decoded = packet.decode()
            except av.FFmpegError:
                if not packet.is_discard:
                    insort(lost, start or 0)
                continue
            for frame in decoded:
                while lost and (frame.pts is None or lost[0] <= frame.pts):
                    del lost[0]
                    yield InputError(damage)
                frames += 1
                yield _pixels(frame)
        if not frames:
            raise ValueError("it holds no frame that can be decoded")
        yield from (InputError(damage) for _ in lost)
        # FFmpeg takes the end of a cut file for the end of the video.
        if packets != stream.frames and (_length(stream) - end) * _rate(stream) > _SLACK_FRAMES:
            raise ValueError(f"it is cut short after {frames} frames")


def frame_rate(path: str | Path) -> Fraction:
    with _video_stream(path) as stream:
        return _rate(stream)


class VideoWriter:
    """H.264 in MP4, as browsers play it. Odd sides, which that forbids, gain a row or column."""

    def __init__(self, path: Path, rate: Fraction) -> None:
        import av

        self._container = av.open(_local(path), "w", format="mp4")
        # The fastest preset also holds no frames back, which keeps the memory flat.
        self._stream: Any = self._container.add_stream(
            "libx264", rate.limit_denominator(1001), {"preset": "ultrafast", "threads": "1"}
        )
        self._encoder = self._stream.codec_context
        self._encoder.pix_fmt = "yuv420p"
        self._frames = 0

    def write(self, picture: np.ndarray) -> None:
        """Adds a uint8 RGB frame. One of another size is scaled to the first's."""
        import av

        height, width = picture.shape[:2]
        even = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
        if not self._frames:
            self._encoder.height, self._encoder.width = even.shape[:2]
        frame = av.VideoFrame.from_ndarray(even, format="rgb24")
        frame.pts = self._frames
        self._container.mux(self._stream.encode(frame))
        self._frames += 1

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode())


@contextmanager
def _video_stream(path: str | Path) -> Iterator[Any]:
    import av

    try:
        with av.open(_local(path), container_options=_CONTAINERS_ONLY) as file:
            if not file.streams.video:
                raise ValueError("it holds no picture")
            yield file.streams.best("video")
    except (av.FFmpegError, OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read as a video: {reason}") from error


def _local(path: str | Path) -> str:
    """Keeps FFmpeg from taking a name with a colon in it for an address."""
    return f"file:{path}"


def _rate(stream: Any) -> Fraction:
    rate = stream.average_rate or stream.guessed_rate or _RATE_IF_UNSTATED
    return Fraction(rate.numerator, rate.denominator)


def _length(stream: Any) -> float:
    """The seconds that the header promises, or 0. Matroska states them in a tag."""
    if "mov" in stream.container.format.name.split(","):
        # Its count of frames includes those that an edit list trims away.
        return (stream.duration or 0) * stream.time_base
    if stream.frames:
        return stream.frames / _rate(stream)
    hours, minutes, seconds = map(float, stream.metadata.get("DURATION", "0:0:0").split(":"))
    return 3600 * hours + 60 * minutes + seconds


def _pixels(frame: Any) -> np.ndarray:
    bits = frame.format.components[0].bits
    if frame.format.name.startswith("gray"):
        layout = "gray" if bits == 8 else "grayf32le" if bits == 32 else f"gray{bits}le"
    else:
        layout = "rgb48le" if bits > 8 else "rgb24"
    pixels = frame.to_ndarray(format=layout)
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
