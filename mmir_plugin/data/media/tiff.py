"""TIFF pages through tifffile, which unlike Pillow keeps every depth. `images` is the front."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def is_tiff(path: str | Path) -> bool:
    """Goes by the content, since a suffix can be wrong."""
    with Path(path).open("rb") as file:
        return file.read(4) in _SIGNATURES


def frames(path: str | Path) -> Generator[tuple[Any, int]]:
    """The file's pages, not yet decoded, less any thumbnails. Each comes with a frame's index.

    ImageJ saves a large stack as one page, whose further frames follow its pixels.
    """
    import tifffile

    with tifffile.TiffFile(path) as file:
        if len(file.pages) == 1 and (stacked := _frames_in_one_page(file)) > 1:
            yield from ((file.pages.first, index) for index in range(stacked))
            return
        frames = 0
        for index in range(len(file.pages)):
            page = file.pages[index].aspage()
            if not page.is_reduced:
                frames += 1
                yield page, 0
        if not frames:
            raise ValueError("it holds no frame")
        # tifffile only logs a broken chain of pages. A whole one ends in a zero offset.
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
            raise ValueError(f"it is cut short after frame {frames}")


def _frames_in_one_page(file: Any) -> int:
    if file.is_imagej:
        return int(file.imagej_metadata.get("images", 1))
    return file.series[0].size // file.pages.first.size if file.is_shaped else 1


def orientation(page: Any) -> int:
    """The page's orientation, numbered as in EXIF."""
    return int(page.tags.valueof("Orientation", 1))


def decode(page: Any, index: int = 0) -> np.ndarray:
    """H x W or H x W x C pixels, in which larger means brighter and NaN means no data."""
    from tifffile import PHOTOMETRIC

    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
    if max(ends) + index * page.nbytes > page.parent.filehandle.size:
        raise ValueError("it is cut short")
    if page.samplesperpixel > 4 or page.imagedepth > 1:
        raise ValueError(f"a page of shape {page.shape} is neither grey nor RGB")
    if index:
        page.parent.filehandle.seek(page.dataoffsets[0] + index * page.nbytes)
        stored = page.dtype.newbyteorder(page.parent.byteorder)
        pixels = page.parent.filehandle.read_array(stored, page.size).reshape(page.shape)
    else:
        pixels = page.asarray()
    if page.axes.startswith("S"):
        pixels = np.moveaxis(pixels, 0, -1)

    if page.photometric == PHOTOMETRIC.PALETTE:
        colours = page.colormap.T
        # The standard asks for 16-bit entries; some writers store 8.
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8).take(pixels, 0)
    modes = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.YCBCR: "YCbCr"}
    is_jpeg = "JPEG" in page.compression.name  # whose decoder gives RGB for YCbCr
    if (mode := modes.get(page.photometric)) and not (is_jpeg and mode == "YCbCr"):
        if pixels.dtype != np.uint8:
            raise ValueError(f"{mode} is read at 8 bits only; save it as RGB")
        picture = Image.frombytes(mode, (page.imagewidth, page.imagelength), pixels.tobytes())
        return np.array(picture.convert("RGB"))
    if page.photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB):
        raise ValueError("its colours are Lab; save it as RGB")
    # Masks often tag their background, 0, and 8-bit pictures have no value to spare.
    no_data = pixels == page.nodata if page.nodata and pixels.itemsize > 1 else np.False_
    # tifffile itself tags a boolean array as white-on-zero, though True is what was marked.
    saved_boolean_array = pixels.dtype == bool and page.is_shaped
    if page.photometric == PHOTOMETRIC.MINISWHITE and not saved_boolean_array:
        pixels = -pixels if pixels.dtype.kind == "f" else ~pixels
    if no_data.any():
        pixels = pixels.astype(np.result_type(pixels.dtype, np.float32))
        pixels[no_data] = np.nan
    return pixels * np.uint8(255) if pixels.dtype == bool else pixels
