"""Pictures of results."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw

Colour = tuple[int, int, int]


def draw_targets(image: np.ndarray, boxes_by_colour: Mapping[Colour, np.ndarray]) -> np.ndarray:
    """A uint8 RGB copy of a 0..255 grey or RGB image, with a ring around each x1, y1, x2, y2 box.

    Rings stand clear of their targets, which may be a single pixel, and grow with the image, so
    that they still show when it is shrunk to fit a screen.
    """
    picture = Image.fromarray(np.rint(np.clip(image, 0, 255)).astype(np.uint8)).convert("RGB")
    pen = ImageDraw.Draw(picture)
    stroke = max(1, round(max(picture.size) / 320))
    for colour, boxes in boxes_by_colour.items():
        for x1, y1, x2, y2 in np.reshape(boxes, (-1, 4)).tolist():
            x, y = (x1 + x2 - 1) / 2, (y1 + y2 - 1) / 2
            radius = np.hypot(x2 - x1, y2 - y1) / 2 + 5 * stroke
            # A dark rim on both sides keeps a light ring visible on bright cloud.
            for ink, rim in (((0, 0, 0), 1), (colour, 0)):
                reach = radius + rim
                bounds = [round(edge) for edge in (x - reach, y - reach, x + reach, y + reach)]
                pen.ellipse(bounds, outline=ink, width=stroke + 2 * rim)
    return np.array(picture)
