"""Video files, through PyAV."""

from bisect import insort
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from mmir_plugin.data.files import require_content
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
RATE_IF_UNSTATED = Fraction(25)
_SLACK_FRAMES = 2  # headers round a video's length, and its last frame may have no duration
_SLACK_BYTES = 16  # of a block's own header
_TS_PACKETS = (188, 192, 204)  # their possible sizes
_LIVE_AVI_FRAMES = 1 << 30  # what its header says until it is finished
_TICKS = 90_000  # a second, in an overlay


def is_video(path: str | Path) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def read_video(path: str | Path) -> Iterator[np.ndarray | InputError]:
    """Each frame, upright and at its own depth: H x W if stored as grey, else RGB.

    An error stands in the place of a frame that cannot be decoded, so the rest keep their numbers.
    """
    return (frame for frame, _ in read_timed(path))


def read_timed(path: str | Path) -> Generator[tuple[np.ndarray | InputError, float]]:
    """As `read_video`, with each frame's time in seconds from the first."""
    with _video_stream(path) as stream:
        first, time = None, -1 / _rate(stream)
        for frame in _decode(stream):
            if frame is None or frame.pts is None:
                time += 1 / _rate(stream)
            else:
                first = frame.pts if first is None else first
                time = (frame.pts - first) * stream.time_base
            damage = InputError(f"{path} has a damaged frame, which is left out")
            yield damage if frame is None else pixels_of(frame), float(time)


def _decode(stream: Any) -> Iterator[Any]:
    """The frames in order, with `None` for each that is lost."""
    import av

    packets, frames, end, bytes_read, torn = 0, 0, Fraction(0), 0, False
    lost: list[int] = []  # their times, since a decoder may still hold earlier frames
    for packet in stream.container.demux():
        bytes_read = max(bytes_read, (packet.pos or 0) + packet.size)
        if packet.stream.index != stream.index:
            continue
        if (start := packet.dts if packet.pts is None else packet.pts) is not None:
            packets += 1
            end = max(end, (start + (packet.duration or 0)) * stream.time_base)
        torn = packet.is_corrupt if packet.size else torn
        try:
            decoded = packet.decode()
        except av.FFmpegError:
            if not packet.is_discard:
                insort(lost, start or 0)
            continue
        for frame in decoded:
            while lost and (frame.pts is None or lost[0] <= frame.pts):
                del lost[0]
                yield None
            frames += 1
            torn |= frame.is_corrupt
            yield frame
    if not frames:
        raise ValueError("it holds no frame that can be decoded")
    yield from (None for _ in lost)
    # FFmpeg takes the end of a cut file for the end of the video. A live recording states no
    # length, but ends in part of a frame, which Matroska's reader drops.
    file = stream.container
    live_matroska = "matroska" in file.format.name and file.duration is None
    torn |= live_matroska and file.size - bytes_read > _SLACK_BYTES
    torn |= file.format.name == "mpegts" and all(file.size % size for size in _TS_PACKETS)
    short = packets != stream.frames and (_length(stream) - end) * _rate(stream) > _SLACK_FRAMES
    if torn or short:
        raise ValueError(f"it is cut short after {frames} frames")


def frame_rate(path: str | Path) -> Fraction:
    with _video_stream(path) as stream:
        return _rate(stream)


class VideoWriter:
    """H.264 in MP4, as browsers play it. Odd sides, which that forbids, gain a row or column."""

    def __init__(self, path: Path, rate: Fraction, *, live: bool = False) -> None:
        import av

        # In fragments, a file plays while it grows, and its index takes no memory.
        fragments = {"movflags": "frag_keyframe+empty_moov", "flush_packets": "1"} if live else {}
        self._container = av.open(_local(path), "w", "mp4", container_options=fragments)
        # The fastest preset also holds no frames back, which keeps the memory flat.
        self._stream: Any = self._container.add_stream(
            "libx264", rate.limit_denominator(1001), {"preset": "ultrafast", "threads": "1"}
        )
        self._encoder = self._stream.codec_context
        self._encoder.pix_fmt = "yuv420p"
        self._encoder.time_base = Fraction(1, _TICKS)
        self._rate, self._frames, self._tick = rate, 0, -1

    def write(self, picture: np.ndarray, time: float | None = None) -> None:
        """Adds a uint8 RGB frame at `time`, or next. Another size is scaled to the first's."""
        import av

        height, width = picture.shape[:2]
        even = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
        if not self._frames:
            self._encoder.height, self._encoder.width = even.shape[:2]
        frame = av.VideoFrame.from_ndarray(even, format="rgb24")
        steady = self._frames / self._rate
        # Matroska rounds times to milliseconds.
        seconds = steady if time is None or abs(time - steady) <= 1e-3 else time
        self._tick = max(round(seconds * _TICKS), self._tick + 1)
        frame.pts, frame.time_base = self._tick, self._encoder.time_base
        self._container.mux(self._stream.encode(frame))
        self._frames += 1

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode())


@contextmanager
def _video_stream(path: str | Path) -> Iterator[Any]:
    import av

    require_content(path)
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
    rate = stream.average_rate or stream.guessed_rate or RATE_IF_UNSTATED
    return Fraction(rate.numerator, rate.denominator)


def _length(stream: Any) -> float:
    """The seconds that the header promises, or 0. Matroska states them in a tag."""
    if "mov" in stream.container.format.name.split(","):
        # Its count of frames includes those that an edit list trims away.
        return (stream.duration or 0) * stream.time_base
    if 0 < stream.frames < _LIVE_AVI_FRAMES:
        return stream.frames / _rate(stream)
    hours, minutes, seconds = map(float, stream.metadata.get("DURATION", "0:0:0").split(":"))
    return 3600 * hours + 60 * minutes + seconds


def pixels_of(frame: Any) -> np.ndarray:
    bits = frame.format.components[0].bits
    if frame.format.name.startswith("gray"):
        layout = "gray" if bits == 8 else "grayf32le" if bits == 32 else f"gray{bits}le"
    else:
        layout = "rgb48le" if bits > 8 else "rgb24"
    pixels = frame.to_ndarray(format=layout)
    if matrix := frame.side_data.get("DISPLAYMATRIX"):  # which may mirror as well as turn
        (across, x_down, _), (y_across, down, _), _ = np.frombuffer(matrix, np.int32).reshape(3, 3)
        if abs(x_down) > abs(across):
            pixels, across, down = pixels.swapaxes(0, 1), y_across, x_down
        pixels = pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
    return np.ascontiguousarray(pixels)
