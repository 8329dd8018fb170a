"""Shows the outlines that an infrared model would learn from boxes and points."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo
from scipy import ndimage
from tqdm import tqdm

from mmir_plugin.data.annotations.census import census
from mmir_plugin.data.annotations.records import Box
from mmir_plugin.data.intensity import scale_intensity
from mmir_plugin.data.irstd import check_samples, find_split
from mmir_plugin.data.irstd.outlines import TARGET, UNSURE, derive_labels
from mmir_plugin.data.media.images import read_image, to_three_channels
from mmir_plugin.data.results.folder import OutputFolder
from mmir_plugin.errors import InputError

_SIDE, _AROUND = 192, 10  # of a target's picture, and the frame's pixels around its mark
_COLUMNS, _MOST_SHOWN = 4, 64
_MARK, _TARGET, _UNSURE = (70, 200, 255), (60, 255, 60), (255, 200, 40)
_ORIGIN = "Model-labelled: derived from boxes or points, and checked by no one."


def write_outlines(root: str | Path, out: str | Path, *, overwrite: bool = False) -> dict[str, Any]:
    """Writes each marked frame's labels in `outlines/`, and its targets enlarged in `pictures/`."""
    samples, format, parts = find_split(root, None)
    if not (marked := [sample for sample in samples if sample.marks]):
        raise InputError(f"{root} has no boxes or points, so there are no outlines to derive.")
    targets, unclear = check_samples(samples), 0
    names = ["outlines", "pictures"]
    with OutputFolder(Path(out), names, [root], overwrite=overwrite, kind="outlines") as folder:
        folder.begin()
        for sample in tqdm(marked, "Outlining", unit=" frames", disable=None):
            frame, marks = read_image(sample.image), sample.marks or ()
            labels = derive_labels(frame, marks)
            greys = np.select([labels == TARGET, labels == UNSURE], [255, 100]).astype(np.uint8)
            folder.write(f"outlines/{sample.id}.png", _png(Image.fromarray(greys)))
            shown = to_three_channels(scale_intensity(frame)).round().astype(np.uint8)
            views = [_view(shown, labels, mark) for mark in marks[:_MOST_SHOWN]]
            folder.write(f"pictures/{sample.id}.png", _png(_sheet(views)))
            unclear += sum(
                not x.ignored and not (labels[_window(x, 2)] == TARGET).any() for x in marks
            )
    return {
        "found": census(format, parts, targets),
        "frames": len(marked),
        "marks_with_no_clear_target": unclear,
        **{name: str(Path(out, name)) for name in names},
    }


def _window(mark: Box, margin: int) -> tuple[slice, slice]:
    x1, y1, x2, y2 = (max(math.floor(edge), 0) for edge in mark.corners)
    return np.s_[max(y1 - margin, 0) : y2 + margin + 1, max(x1 - margin, 0) : x2 + margin + 1]


def _view(frame: np.ndarray, labels: np.ndarray, mark: Box) -> Image.Image:
    rows, columns = window = _window(mark, _AROUND)
    zoom = _SIDE / max(labels[window].shape)
    size = [max(round(side * zoom), 1) for side in labels[window].shape[::-1]]
    pixels, kinds = (
        np.array(Image.fromarray(x[window]).resize(size, Image.Resampling.NEAREST))
        for x in (frame, labels)
    )
    for region, colour in ((kinds > 0, _UNSURE), (kinds == TARGET, _TARGET)):
        pixels[region & ~ndimage.binary_erosion(region)] = colour
    picture = Image.fromarray(pixels)
    corners = (np.subtract(mark.corners, [columns.start, rows.start] * 2) * zoom).tolist()
    pen = ImageDraw.Draw(picture)
    if mark.is_point:
        pen.circle(corners[:2], 2, _MARK)
    else:
        pen.rectangle(corners, outline=_MARK)
    return picture


def _sheet(views: list[Image.Image]) -> Image.Image:
    columns, step = min(len(views), _COLUMNS), _SIDE + 2
    sheet = Image.new("RGB", (columns * step, math.ceil(len(views) / columns) * step))
    for index, view in enumerate(views):
        sheet.paste(view, (index % columns * step, index // columns * step))
    return sheet


def _png(picture: Image.Image) -> bytes:
    notes, file = PngInfo(), io.BytesIO()
    notes.add_text("Comment", _ORIGIN)
    picture.save(file, "PNG", pnginfo=notes, compress_level=1)
    return file.getvalue()
