"""Finds infrared targets: one probability map for the frame, then its blobs."""

import numpy as np
from scipy import ndimage
from scipy.special import expit
from tqdm import tqdm

from mmir_plugin.data.tiling import VIEW, Tile, cut_views
from mmir_plugin.deploy.runtime import Runtime, Shape
from mmir_plugin.inference.preprocess import input_shape, run_network, side_against_shrinking
from mmir_plugin.inference.results import Detection, Prediction, Target
from mmir_plugin.metrics.blobs import find_blobs
from mmir_plugin.metrics.boxes import best_first
from mmir_plugin.zoo.card import Card


def segment(runtime: Runtime, image: np.ndarray, threshold: float, tile: int | None) -> Prediction:
    size = image.shape[0], image.shape[1]
    probability = np.empty(size, np.float32)
    tiles = _tiles(runtime.card, size, tile)
    for part in tqdm(tiles, "Tiles", leave=False, delay=2, disable=None):
        part.paste_core(_probability(runtime, image[part.window]), probability)
    return from_probability(probability, threshold, runtime.card.classes[-1])


def from_probability(probability: np.ndarray, threshold: float, label: str) -> Prediction:
    mask, (height, width) = probability > threshold, probability.shape
    return Prediction(width, height, _targets(mask, probability, label), mask, probability)


def segmenting_inputs(card: Card, size: tuple[int, int], tile: int | None) -> list[Shape]:
    """What `segment` gives the network for an image of this height and width."""
    return [input_shape(card, part) for part in _tiles(card, size, tile)]


def _tiles(card: Card, size: tuple[int, int], tile: int | None) -> list[Tile]:
    if tile is None and card.size:
        tile = side_against_shrinking(size, card.size)
    elif tile is None:
        tile = card.view or VIEW
    return cut_views(size, tile or max(size))


def _probability(runtime: Runtime, image: np.ndarray) -> np.ndarray:
    logits = run_network(runtime, image)[0][0]
    if runtime.card.size:  # back as mmseg does it: the logits, bilinear, with no antialiasing
        zoom = np.divide(image.shape[:2], logits.shape)
        logits = ndimage.zoom(logits, zoom, order=1, mode="nearest", grid_mode=True)
    return expit(logits)


def _targets(mask: np.ndarray, probability: np.ndarray, label: str) -> list[Detection]:
    """Each blob, scored by its most certain pixel."""
    blobs = find_blobs(mask)
    owners = ndimage.label(mask, np.ones((3, 3)))[0][mask] - 1  # numbered as `blobs` is
    scores = np.zeros(len(blobs))
    np.maximum.at(scores, owners, probability[mask])
    return [
        Target(
            box=blobs.boxes[index].tolist(),
            score=float(scores[index]),
            label=label,
            centroid=blobs.centroids[index].tolist(),
            area=int(blobs.areas[index]),
        )
        for index in best_first(scores)
    ]
