"""A drawn clip: a dim target crosses cluttered ground, under a camera that pans."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from mmir_plugin.data.synthetic import texture

_SIZE = np.array([128, 160])
_LAMPS = 10


def drawn_clip(frames: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each 8-bit frame, and its target's x and y. The lamps on the ground are far brighter."""
    rng, side = np.random.default_rng(seed), 256
    ground = 90 + 16 * texture(rng, side, grain=(10, 14))
    for place in rng.uniform(20, side - 20, (_LAMPS, 2)):
        ground += 110 * _glow((side, side), place)
    for frame in range(frames):
        corner = (side - _SIZE) / 2 + 30 * np.sin(frame / np.array([41, 23]))
        view = np.indices(tuple(_SIZE)) + corner[:, None, None]
        target = _SIZE / 2 + _SIZE / 3 * [np.sin(frame / 17), -np.cos(frame / 29)]
        pixels = ndimage.map_coordinates(ground, view, order=1) + 28 * _glow(tuple(_SIZE), target)
        pixels[30:32, 120:122] = 250  # a cluster of bad pixels
        yield rng.normal(pixels, 1.5).clip(0, 255).round().astype(np.uint8), target[::-1]


def write_clip(folder: Path, name: str, *, frames: int, seed: int) -> None:
    """Writes the stack `NAME.npy`, and its labels in `NAME.txt`."""
    pictures, places = zip(*drawn_clip(frames, seed), strict=True)
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / f"{name}.npy", pictures)
    rows = (f"{frame},1,{x:.2f},{y:.2f},0,0\n" for frame, (x, y) in enumerate(places, 1))
    (folder / f"{name}.txt").write_text("".join(rows), "utf-8")


def _glow(shape: tuple[int, ...], place: np.ndarray) -> np.ndarray:
    return np.exp(-np.square(np.indices(shape) - place[:, None, None]).sum(0) / (2 * 1.3**2))
