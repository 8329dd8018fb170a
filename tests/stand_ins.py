"""Runtimes simple enough that the right answer is known."""

import numpy as np
from scipy import ndimage

from mmir_plugin.zoo.card import Card


class StandIn:
    def __init__(self, task, classes, size):
        self.card = Card(task, None, classes, [0.0] * 3, [1.0] * 3, size, None, 0.5)
        self.shapes = []

    def __call__(self, images):
        assert images.dtype == np.float32 and images.shape[:2] == (1, 3)
        self.shapes.append(images.shape[2:])
        return tuple(output[None].astype(np.float32) for output in self.outputs(images[0].mean(0)))


class Contrast(StandIn):
    """Marks what is 30 grey levels above the 15 x 15 pixels around it, or nearly white."""

    def __init__(self, size=None):
        super().__init__("segmentation", ["background", "target"], size)

    def outputs(self, grey):
        contrast = grey - ndimage.uniform_filter(grey.astype(float), 15)
        return (np.maximum(contrast - 30, grey - 250)[None] / 10,)


class Squares(StandIn):
    """Boxes each bright patch that is still 3 pixels wide and high. Brighter ones score higher."""

    def __init__(self, queries=50, side=128):
        super().__init__("detection", ["face"], [side, side])
        self.queries = queries

    def outputs(self, grey):
        logits, boxes = np.full((self.queries, 1), -200.0), np.full((self.queries, 4), 0.5)
        patches = ndimage.find_objects(ndimage.label(grey > 110)[0])
        patches = [patch for patch in patches if min(grey[patch].shape) >= 3]
        for query, (rows, columns) in enumerate(patches[: self.queries]):
            low = np.divide((columns.start, rows.start), grey.shape[::-1])
            high = np.divide((columns.stop, rows.stop), grey.shape[::-1])
            logits[query], boxes[query] = (
                grey[rows, columns].mean() / 100,
                [*(low + high) / 2, *high - low],
            )
        return logits, boxes


def painted(size, boxes, value=220):
    image = np.zeros(size, np.uint8)
    for x1, y1, x2, y2 in boxes:
        image[y1:y2, x1:x2] = value
    return image
