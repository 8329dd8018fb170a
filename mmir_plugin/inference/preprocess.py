"""Feeds pixels to a network as its card describes."""

from collections.abc import Sequence

import numpy as np

from mmir_plugin.data.media.resize import resize_image
from mmir_plugin.data.tiling import Tile
from mmir_plugin.deploy.runtime import Runtime, Shape
from mmir_plugin.errors import InputError
from mmir_plugin.zoo.card import Card

# Photos of about 1000 pixels, trained on at 640, are shrunk 1.6 times.
_MOST_SHRINKING = 3
_TILE_SHRINKING = 1.5


def run_network(runtime: Runtime, image: np.ndarray) -> list[np.ndarray]:
    """The outputs for one H x W x 3 image of 0..255, without their batch axis."""
    card = runtime.card
    if card.size:
        image = resize_image(image, (card.size[0], card.size[1]))
    planes = image.transpose(2, 0, 1).astype(np.float32, order="C")
    planes -= np.array(card.mean, np.float32)[:, None, None]
    planes /= np.array(card.std, np.float32)[:, None, None]
    outputs = [output[0] for output in runtime(planes[None])]
    if any(np.isnan(output).any() for output in outputs):
        raise InputError("The network's output holds NaN: check whether its training diverged")
    return outputs


def input_shape(card: Card, tile: Tile) -> Shape:
    """What `run_network` makes of this part of an image."""
    return (1, 3, *(card.size or (int(side.stop - side.start) for side in tile.window)))


def side_against_shrinking(size: tuple[int, int], input_size: Sequence[int]) -> int:
    """The tile for an image that would lose small things at the network's input size, else 0."""
    shrinking = max(size[0] / input_size[0], size[1] / input_size[1])
    return round(_TILE_SHRINKING * max(input_size)) if shrinking > _MOST_SHRINKING else 0
