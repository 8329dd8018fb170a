"""Finds boxes, in the whole image or in a pyramid of tiles whose top is the whole image."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from mmir_plugin.data.media.resize import resize_image
from mmir_plugin.data.results.decoding import decode_detections
from mmir_plugin.data.tiling import Tile, cut_tiles
from mmir_plugin.deploy.runtime import Runtime, Shape
from mmir_plugin.inference.merging import are_parts, merge_boxes
from mmir_plugin.inference.preprocess import input_shape, run_network, side_against_shrinking
from mmir_plugin.inference.results import Detection, Prediction
from mmir_plugin.zoo.card import Card

_OVERLAPS_IN_A_TILE = 4
_GROWTH = 4  # of the tiles' side, from one level to the next
_MOST_STRETCH = 2  # a thinner tile is padded, so that a panorama's faces keep their shape


class _Found(NamedTuple):
    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray

    def only(self, chosen: np.ndarray) -> _Found:
        return _Found(*(column[chosen] for column in self))


def detect(runtime: Runtime, image: np.ndarray, threshold: float, tile: int | None) -> Prediction:
    height, width = size = image.shape[0], image.shape[1]
    if (side := _tile_side(runtime.card, size, tile)) < max(size):
        found, saturated = _in_tiles(runtime, image, threshold, side)
    else:
        found, queries = _in_one_pass(runtime, image, threshold)
        saturated = len(found.boxes) == queries
    detections = [
        Detection(box=box, score=score, label=runtime.card.classes[label])
        for box, score, label in zip(*(column.tolist() for column in found), strict=True)
    ]
    return Prediction(width, height, detections, saturated=saturated)


def detecting_inputs(card: Card, size: tuple[int, int], tile: int | None) -> list[Shape]:
    """What `detect` gives the network for an image of this height and width."""
    return [input_shape(card, part) for part, _, _ in _pyramid(size, _tile_side(card, size, tile))]


def _tile_side(card: Card, size: tuple[int, int], tile: int | None) -> int:
    if tile is None and card.size:
        tile = side_against_shrinking(size, card.size)
    return tile or max(size)


def _in_one_pass(runtime: Runtime, image: np.ndarray, threshold: float) -> tuple[_Found, int]:
    """The boxes that reach the threshold, and the most there could have been."""
    logits, boxes = run_network(runtime, image)
    found = _Found(*decode_detections(logits, boxes, (image.shape[0], image.shape[1])))
    return found.only(found.scores >= threshold), len(logits)


def _in_tiles(
    runtime: Runtime, image: np.ndarray, threshold: float, side: int
) -> tuple[_Found, bool]:
    """The merged boxes, and whether they filled the queries in some tile."""
    sightings, saturated = [], False
    tiles = list(_pyramid((image.shape[0], image.shape[1]), side))
    for tile, _, smallest in tqdm(tiles, "Tiles", leave=False, delay=2, disable=None):
        pixels = image[tile.window]
        shown, scale = _unstretched(pixels, runtime.card)
        found, queries = _in_one_pass(runtime, shown, threshold)
        corners = np.minimum(found.boxes.reshape(-1, 2) * scale, pixels.shape[1::-1])
        boxes = (corners + tile.corner).reshape(-1, 4)
        sides = boxes[:, 2:] - boxes[:, :2]
        wanted = (sides.min(axis=1) > 0) & (sides.max(axis=1) >= smallest)
        saturated |= int(wanted.sum()) == queries
        sightings.append(found._replace(boxes=boxes).only(wanted & tile.answers_for(boxes)))

    found = _Found(*map(np.concatenate, zip(*sightings, strict=True)))
    sources = np.repeat(np.arange(len(tiles)), [len(seen.boxes) for seen in sightings])
    kept = merge_boxes(*found, sources)
    found, levels = found.only(kept), np.array([level for _, level, _ in tiles])[sources[kept]]
    return found.only(~are_parts(*found, levels)), saturated


def _pyramid(size: tuple[int, int], side: int) -> Iterator[tuple[Tile, int, float]]:
    """Ever larger tiles, each with its level and the side of the smallest box that it may report.

    A level sees whole whatever fits its overlap. The next is there for larger things, and would
    place much smaller ones too roughly for them to be recognised as the same.
    """
    smallest = 0.0
    for level in count():
        overlap = side // _OVERLAPS_IN_A_TILE
        yield from ((tile, level, smallest) for tile in cut_tiles(size, side, overlap))
        if side >= max(size):
            return
        side, smallest = side * _GROWTH, overlap / _GROWTH


def _unstretched(pixels: np.ndarray, card: Card) -> tuple[np.ndarray, np.ndarray]:
    """The tile, padded if it is thin, and what one of its pixels is worth in x and in y."""
    size = np.array(pixels.shape[:2])
    padded_size = np.maximum(size, size.max() // _MOST_STRETCH)
    if card.size is None or (padded_size == size).all():
        return pixels, np.ones(2)
    # Shrunk first: padded at its own scale, a panorama would take gigabytes.
    height, width = np.ceil(size / padded_size * card.size).astype(int).tolist()
    padded = np.full((*card.size, 3), card.mean, pixels.dtype)
    padded[:height, :width] = resize_image(pixels, (height, width))
    return padded, size[::-1] / (width, height)
