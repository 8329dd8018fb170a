"""Drawn clips, and a stand-in network that finds every bright spot in them."""

import numpy as np
from scipy import ndimage

from mmir_plugin.inference.model import Model
from mmir_plugin.zoo.card import Card

SHAPE = (120, 160)


class BrightSpots:
    """To it, a target is whatever stands 40 grey levels above its surroundings."""

    card = Card("segmentation", None, ["target"], [0] * 3, [1] * 3, None, None, 0.5)

    def __call__(self, images):
        return (ndimage.white_tophat(images[:, :1], (1, 1, 7, 7)) - 40,)


def glow(x, y, peak, shape=SHAPE):
    rows, columns = np.indices(shape)
    return peak * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * 1.2**2))


def ground(seed=0, lamps=()):
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(300, 400)), 4)
    scene = 90 + 12 * texture / texture.std()
    return scene + sum(glow(x, y, 120, scene.shape) for x, y in lamps)


def film(scene, count, *, pan=lambda n: (0, 0), extra=lambda n: 0, seed=0):
    """`pan` gives the view's corner as x and y, and `extra` what is added on the sensor."""
    noise = np.random.default_rng(seed)
    for number in range(count):
        view = np.indices(SHAPE) + np.reshape(pan(number)[::-1], (2, 1, 1))
        pixels = ndimage.map_coordinates(scene, view, order=1, mode="mirror") + extra(number)
        yield noise.normal(pixels, 1.5).clip(0, 255).round().astype(np.uint8)


def tracked(frames, **options):
    return [frame.detections for frame in Model(BrightSpots(), **options).track(frames)]


def follower(found, path, frames):
    """The ids that lie on `path` in those frames, with `None` for each frame that has none."""

    def on_path(number):
        near = (x for x in found[number] if np.hypot(*np.subtract(x.centroid, path(number))) < 3)
        return next((x.track for x in near), None)

    return set(map(on_path, frames))
