"""Reads image files at their own depth, upright, as grey or RGB arrays."""

import math
import os
import re
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from mmir_plugin.data.files import require_content
from mmir_plugin.data.media import tiff
from mmir_plugin.errors import InputError

IMAGE_SUFFIXES = (
    *(".bmp", ".gif", ".jfif", ".jp2", ".jpeg", ".jpg", ".pgm"),
    *(".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
)
MAX_PIXELS = 250_000_000

_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "WEBP", "GIF", "JPEG2000")
_PNG_DEPTH_OFFSET = 24
_PILLOW_LIMIT_LOCK = threading.Lock()
# EXIF orientations, by what puts them right. The axes are swapped first.
_SWAP_AXES, _FLIP_ROWS, _FLIP_COLUMNS = (5, 6, 7, 8), (3, 4, 7, 8), (2, 3, 6, 7)


def read_image(path: str | Path, *, alpha: bool = False) -> np.ndarray:
    """The file's first frame: H x W, or H x W x 3 in RGB order. `alpha` keeps any, last."""
    with closing(read_pages(path, alpha=alpha)) as pages:
        return next(pages)


def read_pages(path: str | Path, *, alpha: bool = False) -> Generator[np.ndarray]:
    """Each frame of a multi-page TIFF or an animation, as `read_image` gives it; else one."""
    channels = np.asarray if alpha else _without_alpha
    with _naming_failures(path):
        if tiff.is_tiff(path):
            for page, index in tiff.frames(path):
                _check_size(path, page.imagelength, page.imagewidth)
                yield _upright(channels(tiff.decode(page, index)), tiff.orientation(page))
        else:
            with _open(path) as image:
                orientation = _orientation(image, path)
                for frame in ImageSequence.Iterator(image) if _is_animation(image) else [image]:
                    _check_size(path, frame.height, frame.width)  # a GIF's may grow
                    yield _upright(channels(_decode(frame, path)), orientation)


def from_pillow(image: Image.Image) -> np.ndarray:
    """As `read_image` would give its file."""
    pixels = _without_alpha(_pixels(image))  # first, since a TIFF is turned as it is loaded
    return _upright(pixels, image.getexif().get(ExifTags.Base.Orientation, 1))


def has_several_pages(path: str | Path) -> bool:
    """Whether `read_pages` would give more than one frame, going by the header."""
    with suppress(Exception):  # reading the file will say what is wrong with it
        if tiff.is_tiff(path):
            with closing(tiff.frames(path)) as frames:
                return len(list(islice(frames, 2))) == 2
        with _open(path) as image:
            return _is_animation(image)
    return False


def image_size(path: str | Path) -> tuple[int, int]:
    """The (height, width) that `read_image` would give, from the header alone."""
    with _naming_failures(path):
        if tiff.is_tiff(path):
            with closing(tiff.frames(path)) as frames:
                page, _ = next(frames)
                height, width = page.imagelength, page.imagewidth
                orientation = tiff.orientation(page)
            _check_size(path, height, width)
        else:
            with _open(path) as image:
                height, width, orientation = image.height, image.width, _orientation(image, path)
    return (width, height) if orientation in _SWAP_AXES else (height, width)


def to_three_channels(pixels: np.ndarray) -> np.ndarray:
    """H x W x 3 from grey or colour pixels, with or without alpha."""
    pixels = _without_alpha(pixels)
    return np.repeat(pixels[..., None], 3, axis=2) if pixels.ndim == 2 else pixels


@contextmanager
def _naming_failures(path: str | Path) -> Iterator[None]:
    try:
        require_content(path)
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # each codec has its own exceptions for a damaged file
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"{path} cannot be read as an image: {reason}") from error


def _check_size(path: str | Path, height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{path} is {width}x{height}, past the limit of {MAX_PIXELS:,} pixels: "
            "cut it into smaller images"
        )


@contextmanager
def _open(path: str | Path) -> Iterator[Image.Image]:
    # Pillow's own limit is lower than ours, and global: lift it only while the header is read.
    with _PILLOW_LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            image = Image.open(path, formats=_FORMATS)
        finally:
            Image.MAX_IMAGE_PIXELS = limit
    with image:
        _check_size(path, image.height, image.width)
        yield image


def _orientation(image: Image.Image, path: str | Path) -> int:
    if image.format == "PNG" and "exif" not in image.info and (late := _late_exif(path)):
        image.info["exif"] = late
    # The base class reads the header only; PNG's override would decode the whole picture.
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)


def _late_exif(path: str | Path) -> bytes | None:
    """A PNG may hold it after the pixels."""
    with Path(path).open("rb") as file:
        file.seek(8)
        while (header := file.read(8))[4:] not in (b"IEND", b""):
            if header[4:] == b"eXIf":
                return file.read(int.from_bytes(header[:4]))
            file.seek(int.from_bytes(header[:4]) + 4, os.SEEK_CUR)
    return None


def _is_animation(image: Image.Image) -> bool:
    # The further pictures in a camera's JPEG, which Pillow calls MPO, are previews and depth maps.
    return image.format != "MPO" and getattr(image, "is_animated", False)


def _decode(image: Image.Image, path: str | Path) -> np.ndarray:
    # Pillow keeps only 8 bits of 16-bit colour.
    if image.format == "JPEG2000":
        import imagecodecs

        return imagecodecs.jpeg2k_decode(Path(path).read_bytes())
    still_png = image.format == "PNG" and not _is_animation(image)
    if still_png and (data := Path(path).read_bytes())[_PNG_DEPTH_OFFSET] == 16:
        import imagecodecs

        return imagecodecs.png_decode(data)
    if image.format == "PPM" and (counts := _stored_counts(image, path)) is not None:
        return counts
    return _pixels(image)


def _stored_counts(image: Any, path: str | Path) -> np.ndarray | None:
    """Of a PGM or PPM of over 8 bits, which Pillow would stretch to its largest value."""
    codec, _, offset, options = image.tile[0]
    if not codec.startswith("ppm") or not isinstance(options, tuple) or (options[-1] or 0) <= 255:
        return None
    data, shape = (
        Path(path).read_bytes()[offset:],
        (image.height, image.width, len(image.getbands())),
    )
    if codec == "ppm_plain":
        return np.array(re.sub(rb"#.*", b"", data).split(), np.uint16).reshape(shape)
    return np.frombuffer(data, ">u2", math.prod(shape)).reshape(shape)


def _pixels(image: Image.Image) -> np.ndarray:
    if image.mode == "1":
        image = image.convert("L")
    elif image.mode in ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB"):
        image = image.convert("RGBA" if image.mode[0] == "P" else "RGB")
    return np.array(image)


def _without_alpha(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4:
        raise InputError(
            f"An image must be H x W, or H x W x C with 1 to 4 channels last, not {pixels.shape}"
        )
    return pixels[..., 0] if pixels.shape[2] < 3 else pixels[..., :3]


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in _SWAP_AXES:
        pixels = pixels.swapaxes(0, 1)
    if orientation in _FLIP_ROWS:
        pixels = pixels[::-1]
    if orientation in _FLIP_COLUMNS:
        pixels = pixels[:, ::-1]
    return np.ascontiguousarray(pixels, dtype=pixels.dtype.newbyteorder("="))
