"""Draws scenes, zoomed crops and heatmaps."""

import base64
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from mmir_plugin.data.intensity import scale_intensity
from mmir_plugin.data.media.draw import Colour
from mmir_plugin.data.media.images import read_image
from mmir_plugin.report.run import Scene

# As in the MDAFNet paper's Fig. 5.
COLOURS: dict[str, Colour] = {
    "found": (40, 120, 255),
    "missed": (255, 220, 0),
    "false": (255, 40, 40),
}
OVERVIEW_SIDE, CROP_SIDE, HEATMAP_SIDE = 360, 240, 800
_SMALLEST_WINDOW = 32
_SMALLEST_MARK = 12  # screen pixels

Window = tuple[int, int, int, int]


def load(path: str | Path) -> Image.Image:
    """An image of any depth, as the networks see it."""
    pixels = np.rint(scale_intensity(read_image(path))).astype(np.uint8)
    return Image.fromarray(pixels).convert("RGB")


def window_around(image: Image.Image, scene: Scene, box: np.ndarray) -> Window:
    """A square of the image that holds one of the scene's boxes and its surroundings."""
    corners = _in_image(image, scene, box)
    centre, extent = (corners[:2] + corners[2:]) / 2, (corners[2:] - corners[:2]).max()
    size = np.minimum(round(max(3 * extent, _SMALLEST_WINDOW)), image.size)
    start = np.clip(np.rint(centre - size / 2), 0, image.size - size).astype(int)
    left, top, right, bottom = np.r_[start, start + size].tolist()
    return left, top, right, bottom


def overview(image: Image.Image, scene: Scene, window: Window) -> Image.Image:
    """The whole scene, with the zoomed window outlined in white."""
    whole = (0, 0, *image.size)
    picture = _view(image, whole, OVERVIEW_SIDE)
    outline = np.array(window) * picture.width / image.width
    ImageDraw.Draw(picture).rectangle(outline.tolist(), outline="white")
    return _marked(picture, image, scene, whole)


def crop(image: Image.Image, scene: Scene, window: Window) -> Image.Image:
    return _marked(_view(image, window, CROP_SIDE), image, scene, window)


def heatmap(image: Image.Image, heat: np.ndarray) -> Image.Image:
    """Lays a 0..1 map of the whole image over it, from blue to red."""
    from matplotlib import colormaps

    picture = _view(image, (0, 0, *image.size), min(HEATMAP_SIDE, max(image.size)))
    fitted = np.asarray(Image.fromarray(heat).resize(picture.size, Image.Resampling.BILINEAR))
    colours = Image.fromarray(colormaps["jet"](fitted, bytes=True)).convert("RGB")
    return Image.blend(picture, colours, 0.5)


def to_base64(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=88, subsampling=0)  # thin coloured lines need full chroma
    return base64.b64encode(file.getvalue()).decode()


def _view(image: Image.Image, window: Window, side: int) -> Image.Image:
    part = image.crop(window)
    zoom = side / max(part.size)
    size = max(1, round(part.width * zoom)), max(1, round(part.height * zoom))
    return part.resize(size, Image.Resampling.NEAREST if zoom > 2 else Image.Resampling.BILINEAR)


def _marked(picture: Image.Image, image: Image.Image, scene: Scene, window: Window) -> Image.Image:
    pen, zoom = ImageDraw.Draw(picture), picture.width / (window[2] - window[0])
    for kind, colour in COLOURS.items():
        for box in (_in_image(image, scene, scene.boxes[kind]) - window[:2] * 2) * zoom:
            # The line stands clear of the target, which may be a single pixel.
            centre = (box[:2] + box[2:]) / 2
            reach = np.maximum(box[2:] - box[:2] + 6, _SMALLEST_MARK) / 2
            pen.rectangle(np.r_[centre - reach, centre + reach].tolist(), outline=colour, width=2)
    return picture


def _in_image(image: Image.Image, scene: Scene, rows: np.ndarray) -> np.ndarray:
    height, width = scene.shape or image.size[::-1]
    return rows[..., :4] * ([image.width / width, image.height / height] * 2)
