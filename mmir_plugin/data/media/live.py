"""Frames as they happen: from a network stream, a camera or a pipe."""

import logging
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from itertools import count
from threading import Condition, Event, Thread
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from mmir_plugin.data.media.images import MAX_PIXELS
from mmir_plugin.data.media.video import pixels_of
from mmir_plugin.errors import InputError

logger = logging.getLogger(__name__)

Timed = tuple[np.ndarray, float | None]

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "srt", "tcp", "udp")
RAW_TYPES = {
    "uint8": "u1",
    "uint16": "<u2",
    "uint16be": ">u2",
    "int16": "<i2",
    "float32": "<f4",
    "rgb24": "3u1",
}

_PROTOCOLS = ",".join((*SCHEMES, "rtp", "tls", "crypto"))  # so that a stream can name no local file
_SILENCE, _LONGEST_PAUSE = 10, 5  # seconds: before a stream counts as lost, and between tries
_NEWEST, _MOST_WAITING, _MOST_BYTES = 2, 128, 1 << 27
_FASTEST_CAMERA = 125  # frames a second


class Feed:
    """Reads a source in a thread, and hands on its frames with their numbers.

    Once a source is seen to keep its own pace, only its newest frames wait, and the rest are
    dropped. One that gives frames as fast as they are asked for is a recording, and loses none.

    Args:
        read: Gives the frames, until the event that it is handed is set.
    """

    def __init__(self, read: Callable[[Event], Generator[Timed]], *, every_frame: bool) -> None:
        self._read, self._every_frame = read, every_frame
        self._waiting: deque[tuple[int, np.ndarray, float | None]] = deque()
        self._changed, self._stopped = Condition(), Event()
        self._ended = False
        self._error: Exception | None = None

    def frames(self) -> Generator[tuple[int, np.ndarray, float | None]]:
        # A daemon, since nothing can interrupt its read of a silent pipe.
        Thread(target=self._run, name="feed", daemon=True).start()
        try:
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting or self._ended)
                    if not self._waiting:
                        break
                    item = self._waiting.popleft()
                    self._changed.notify_all()
                yield item
        finally:
            with self._changed:
                self._stopped.set()
                self._changed.notify_all()
        if self._error:
            raise self._error

    def _run(self) -> None:
        try:
            with closing(self._read(self._stopped)) as frames:
                self._receive(frames)
        except Exception as error:  # it is raised where the frames are used
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _receive(self, frames: Iterator[Timed]) -> None:
        waits: deque[float] = deque([0] * 24, 24)
        paced, asked = False, time.monotonic()
        for index, (pixels, seconds) in enumerate(frames):
            waits.append(time.monotonic() - asked)
            # Not the longest wait, which may be that for a connection.
            paced |= (
                sum(waits) - max(waits) > len(waits) / _FASTEST_CAMERA and not self._every_frame
            )
            room = max(min(_MOST_WAITING, _MOST_BYTES // pixels.nbytes), _NEWEST)
            with self._changed:
                while paced and len(self._waiting) >= _NEWEST:
                    self._waiting.popleft()
                while len(self._waiting) >= room and not self._stopped.is_set():
                    self._changed.wait()
                if self._stopped.is_set():
                    return
                self._waiting.append((index, pixels, seconds))
                self._changed.notify_all()
            asked = time.monotonic()


def without_secrets(url: str) -> str:
    """Less any name, password and settings, so that results and messages can be shared."""
    scheme, _, rest = url.partition("://")
    place = re.fullmatch(r"(?:[^/?#]*@)?([^@]*)", rest)
    if not place:  # an @ further on may end a password, or lie inside one
        return f"{scheme}://..."
    return f"{scheme}://{re.split(r'[?#;&]|[^/?#]*=', place[1])[0]}"


def read_stream(url: str, give_up: float, stopped: Event) -> Generator[Timed]:
    """A lost stream is opened again, until it has been gone for `give_up` seconds."""
    import av

    shown, started, seen, seconds = without_secrets(url), 0.0, 0.0, 0.0
    options = {"protocol_whitelist": _PROTOCOLS, "rtsp_flags": "prefer_tcp"}
    pause = 0.0
    while not stopped.wait(pause):
        cause, first, offset = "it ended", None, 0.0
        try:
            with av.open(url, container_options=options, timeout=_SILENCE) as stream:
                if not stream.streams.video:
                    raise ValueError("it holds no picture")
                for frame in _decoded(stream.streams.video[0]):
                    seen, pause = time.monotonic(), 0.0
                    started = started or seen
                    stamp = seen if frame.time is None else frame.time
                    if first is None or offset + stamp - first < seconds:  # a new clock
                        first, offset = stamp, max(seen - started, seconds)
                    seconds = offset + stamp - first
                    yield pixels_of(frame), seconds
                if stream.duration and url.lower().startswith("http"):  # a whole recording
                    return
        except (av.FFmpegError, OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or str(error).replace(url, shown)
        if not started:
            raise InputError(f"{shown} cannot be read as a stream: {cause}")
        if time.monotonic() - seen >= give_up:
            logger.warning("%s is gone (%s), so it is given up.", shown, cause)
            return
        if not pause:
            logger.warning("%s was lost (%s). Trying again.", shown, cause)
        pause = min(2 * pause or 0.1, _LONGEST_PAUSE)


def _decoded(stream: Any) -> Iterator[Any]:
    import av

    try:
        for packet in stream.container.demux(stream):
            with suppress(av.InvalidDataError):  # a lost packet spoils a frame, not the stream
                yield from packet.decode()
    except av.FFmpegError:
        yield from stream.decode(None)  # what the decoder still holds
        raise


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = None
    if not parts or parts.scheme not in SCHEMES:
        raise InputError(
            f"{without_secrets(url)} is not a stream's address, which starts with one of: "
            + ", ".join(f"{scheme}://" for scheme in SCHEMES)
        )


def read_camera(device: int | str, give_up: float, stopped: Event) -> Generator[Timed]:
    """By its number or its device's path. An unplugged camera is waited for, as a stream is."""
    import cv2

    started = seen = 0.0
    while not started or (time.monotonic() - seen < give_up and not stopped.wait(1)):
        camera = cv2.VideoCapture(device)
        try:
            while (frame := camera.read())[0]:
                seen = time.monotonic()
                started = started or seen
                yield frame[1][..., ::-1] if frame[1].ndim == 3 else frame[1], seen - started
        finally:
            camera.release()
        if not started:
            raise InputError(f"Camera {device} gives no picture. Is it plugged in, and free?")


def raw_layout(size: str, kind: str) -> np.dtype:
    """Of one frame, from such words as 640x512 and uint16."""
    sides = re.fullmatch(r"([1-9]\d{0,5})x([1-9]\d{0,5})", size.lower())
    if not sides or int(sides[1]) * int(sides[2]) > MAX_PIXELS:
        raise InputError(f"A raw frame's size is WIDTHxHEIGHT, such as 640x512, not {size}.")
    if kind.lower() not in RAW_TYPES:
        raise InputError(f"A raw frame's type is one of {', '.join(RAW_TYPES)}, not {kind}.")
    return np.dtype((RAW_TYPES[kind.lower()], (int(sides[2]), int(sides[1]))))


def read_raw(layout: np.dtype, stopped: Event) -> Generator[Timed]:
    """From standard input. Unbuffered, since Python cannot exit while a buffer is being read."""
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe:
        for index in count():
            data, filled = memoryview(bytearray(layout.itemsize)), 0
            while filled < len(data) and (more := pipe.readinto(data[filled:])):
                filled += more
            if filled == len(data):
                pixels = np.frombuffer(data, layout)[0]
                yield pixels.astype(pixels.dtype.newbyteorder("="), copy=False), None
            elif filled or not index:
                raise InputError(
                    f"Standard input ended {filled} bytes into a frame of {len(data)}. "
                    "Are the size and type that --raw gives right?"
                )
            else:
                return
