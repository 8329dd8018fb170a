"""From a detector's raw outputs to boxes in pixels."""

import numpy as np
from scipy.special import expit


def decode_detections(
    logits: np.ndarray, boxes: np.ndarray, size: tuple[int, int], limit: int | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best (query, class) pairs of one image, best first. There is no NMS.

    Args:
        logits: Queries x classes.
        boxes: Queries x 4: centre x, centre y, width and height, as shares of the image.
        size: The image's height and width.
        limit: The most pairs to keep. By default, as many as there are queries.

    Returns:
        Corners (x1, y1, x2, y2) clipped to the image, scores, and class indices.
    """
    logits, boxes = np.asarray(logits, np.float32), np.asarray(boxes, np.float32)
    # Ranked by logit, since confident scores all round to 1.
    best = np.argsort(-logits, axis=None, kind="stable")[: len(logits) if limit is None else limit]
    queries, labels = np.unravel_index(best, logits.shape)
    centres, halves = boxes[queries, :2], boxes[queries, 2:] / 2
    corners = np.hstack([centres - halves, centres + halves]).clip(0, 1)
    height, width = size
    pixels = corners * np.array([width, height, width, height], np.float32)
    return pixels, expit(logits[queries, labels]), labels
