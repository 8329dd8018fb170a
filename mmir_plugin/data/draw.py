"""Pictures of results."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

_DETECTED: Colour = (60, 255, 60)
_DARK: Colour = (0, 0, 0)
_TINY_STROKES = 12  # a box up to this many line widths across would hide what it holds


def draw_targets(image: np.ndarray, boxes_by_colour: Mapping[Colour, np.ndarray]) -> np.ndarray:
    """A uint8 RGB copy of a 0..255 grey or RGB image, with a ring around each x1, y1, x2, y2 box.

    Rings stand clear of their targets, which may be a single pixel, and grow with the image, so
    that they still show when it is shrunk to fit a screen.
    """
    canvas = _Canvas(image)
    for colour, boxes in boxes_by_colour.items():
        for box in np.reshape(boxes, (-1, 4)).tolist():
            canvas.ring(box, colour)
    return np.array(canvas.picture)


def draw_detections(image: np.ndarray, detections: Iterable[Mapping[str, Any]]) -> np.ndarray:
    """Like `draw_targets`, but what is large enough gets a box with its label and score."""
    canvas = _Canvas(image)
    for found in sorted(detections, key=lambda found: found["score"]):  # the best on top
        x1, y1, x2, y2 = found["box"]
        if max(x2 - x1, y2 - y1) <= _TINY_STROKES * canvas.stroke:
            canvas.ring(found["box"], _DETECTED)
        else:
            canvas.box(found["box"], _DETECTED, f"{found['label']} {found['score']:.2f}")
    return np.array(canvas.picture)


class _Canvas:
    """Draws with a dark rim, which keeps a light line visible on bright cloud."""

    def __init__(self, image: np.ndarray) -> None:
        if image.ndim == 3 and image.strides[2] == 0:
            image = image[..., 0]  # grey that only poses as colour: a third of the work
        if image.dtype != np.uint8:
            image = np.clip(image, 0, 255).round().astype(np.uint8)
        self.picture = Image.fromarray(image).convert("RGB")
        self.pen = ImageDraw.Draw(self.picture)
        self.stroke = max(1, round(max(self.picture.size) / 320))

    def ring(self, box: Sequence[float], colour: Colour) -> None:
        x1, y1, x2, y2 = box
        x, y = (x1 + x2 - 1) / 2, (y1 + y2 - 1) / 2
        radius = np.hypot(x2 - x1, y2 - y1) / 2 + 5 * self.stroke
        for ink, rim in ((_DARK, 1), (colour, 0)):
            reach = radius + rim
            bounds = [round(edge) for edge in (x - reach, y - reach, x + reach, y + reach)]
            self.pen.ellipse(bounds, outline=ink, width=self.stroke + 2 * rim)

    def box(self, box: Sequence[float], colour: Colour, caption: str) -> None:
        x1, y1, x2, y2 = map(round, box)
        for ink, rim in ((_DARK, 1), (colour, 0)):
            reach = self.stroke + rim
            bounds = (x1 - reach, y1 - reach, x2 - 1 + reach, y2 - 1 + reach)
            self.pen.rectangle(bounds, outline=ink, width=self.stroke + 2 * rim)

        font = _font(max(10, 5 * self.stroke))
        _, _, width, height = font.getbbox(caption)
        left = max(0, min(x1 - self.stroke, self.picture.width - width))
        above = y1 - self.stroke - height - 1
        top = above if above >= 0 else min(y2 + self.stroke, self.picture.height - height)
        self.pen.rectangle((left, top, left + width, top + height), fill=_DARK)
        self.pen.text((left, top), caption, fill=colour, font=font)


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)
