"""Pictures of results."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

_DETECTED: Colour = (60, 255, 60)
_TRACKS: list[Colour] = [_DETECTED, (255, 200, 40), (70, 200, 255), (255, 110, 220), (255, 120, 70)]
_DARK: Colour = (0, 0, 0)
_STROKES_ACROSS = 12  # a box fewer line widths across than this would hide what it holds
_FEW_PIXELS = 6
_BURIED = 0.05  # the share of a neighbour that a caption may not cover


def draw_targets(image: np.ndarray, boxes_by_colour: Mapping[Colour, np.ndarray]) -> np.ndarray:
    """A uint8 RGB copy of a 0..255 grey or RGB image, with a ring around each x1, y1, x2, y2 box.

    Rings stand clear of their targets, which may be a single pixel, and grow with the image, so
    that they still show when it is shrunk to fit a screen.
    """
    canvas = _Canvas(image)
    for colour, boxes in boxes_by_colour.items():
        for box in np.reshape(boxes, (-1, 4)).tolist():
            canvas.ring(box, colour, canvas.stroke)
    return np.array(canvas.picture)


def draw_detections(
    image: np.ndarray, detections: Iterable[Mapping[str, Any]], *, infrared: bool = False
) -> np.ndarray:
    """Like `draw_targets` for tiny `infrared` targets.

    Other things come in crowds, so their lines are thin enough for their own size. They get a box,
    unless a few pixels wide, and their label and score where there is room, the best first.
    """
    canvas = _Canvas(image)
    ranked = sorted(detections, key=lambda found: -found["score"])
    captions = []
    for found in ranked:
        x1, y1, x2, y2 = box = found["box"]
        short, long = sorted((x2 - x1, y2 - y1))
        stroke = max(1, min(canvas.stroke, int(short / _STROKES_ACROSS)))
        if infrared and long <= _STROKES_ACROSS * canvas.stroke:
            canvas.ring(box, _DETECTED, canvas.stroke)
        elif long <= _FEW_PIXELS:
            canvas.ring(box, _DETECTED, stroke)
        else:
            canvas.box(box, _DETECTED, stroke)
            captions.append((f"{found['label']} {found['score']:.2f}", box, stroke))

    boxes = np.reshape([found["box"] for found in ranked], (-1, 4))
    bearable = _BURIED * np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    written = np.empty((0, 4))
    for text, box, stroke in captions:
        place = canvas.caption_place(text, box, stroke)
        buried = (_covered(boxes, place) > bearable) & (boxes != box).any(axis=1)
        if not buried.any() and not _covered(written, place).any():
            canvas.caption(text, place, _DETECTED, stroke)
            written = np.vstack([written, place])
    return np.array(canvas.picture)


def draw_tracks(
    image: np.ndarray,
    targets: Iterable[Mapping[str, Any]],
    trails: Mapping[int, Iterable[tuple[float, float]]],
) -> np.ndarray:
    """Marks each target with its id and score, and where it has been of late."""
    canvas = _Canvas(image)
    stroke = canvas.stroke
    for target in targets:
        x1, y1, x2, y2 = box = target["box"]
        colour = _TRACKS[(target["track"] - 1) % len(_TRACKS)]
        # In dots, and none near the target, which a line would hide.
        for x, y in trails[target["track"]]:
            if not (
                x1 - 4 * stroke < x < x2 + 4 * stroke and y1 - 4 * stroke < y < y2 + 4 * stroke
            ):
                canvas.pen.circle((x, y), stroke / 2, colour)
        text = f"#{target['track']} {target['score']:.2f}"
        if "centroid" in target:
            reach = canvas.ring(box, colour, stroke)
            box = np.add(
                [(x1 + x2) / 2, (y1 + y2) / 2] * 2, [-reach, -reach, reach, reach]
            ).tolist()
        else:
            canvas.box(box, colour, 1)
            text = f"{target['label']} {text}"
        canvas.caption(text, canvas.caption_place(text, box, stroke), colour, stroke)
    return np.array(canvas.picture)


def _covered(boxes: np.ndarray, place: Sequence[int]) -> np.ndarray:
    """The area of each box that lies in `place`."""
    sides = np.minimum(boxes[:, 2:], place[2:]) - np.maximum(boxes[:, :2], place[:2])
    return sides.clip(0).prod(axis=1)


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

    def ring(self, box: Sequence[float], colour: Colour, stroke: int) -> float:
        """Returns its radius."""
        x1, y1, x2, y2 = box
        x, y = (x1 + x2 - 1) / 2, (y1 + y2 - 1) / 2
        radius = np.hypot(x2 - x1, y2 - y1) / 2 + 5 * stroke
        for ink, rim in ((_DARK, 1), (colour, 0)):
            reach = radius + rim
            bounds = [round(edge) for edge in (x - reach, y - reach, x + reach, y + reach)]
            self.pen.ellipse(bounds, outline=ink, width=stroke + 2 * rim)
        return radius

    def box(self, box: Sequence[float], colour: Colour, stroke: int) -> None:
        x1, y1, x2, y2 = map(round, box)
        for ink, rim in ((_DARK, 1), (colour, 0)):
            reach = stroke + rim
            bounds = (x1 - reach, y1 - reach, x2 - 1 + reach, y2 - 1 + reach)
            self.pen.rectangle(bounds, outline=ink, width=stroke + 2 * rim)

    def caption_place(self, text: str, box: Sequence[float], stroke: int) -> list[int]:
        """The corners of a caption above the box, or below it at the top of the picture."""
        x1, y1, _, y2 = map(round, box)
        _, _, width, height = _font(stroke).getbbox(text)
        left = max(0, min(x1 - stroke, self.picture.width - width))
        above = y1 - stroke - height - 1
        top = above if above >= 0 else min(y2 + stroke, self.picture.height - height)
        return [left, top, left + width, top + height]

    def caption(self, text: str, place: Sequence[int], colour: Colour, stroke: int) -> None:
        self.pen.rectangle(place, fill=_DARK)
        self.pen.text((place[0], place[1]), text, fill=colour, font=_font(stroke))


@cache
def _font(stroke: int) -> Any:
    """DejaVu Sans has accents, Greek and Cyrillic, unlike Pillow's own font. It lacks CJK."""
    import matplotlib

    file = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(file), max(10, 5 * stroke))
