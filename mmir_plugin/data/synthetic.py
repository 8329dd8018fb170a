"""Synthetic infrared scenes, for trying the whole pipeline without a data set."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage, special
from tqdm import tqdm

from mmir_plugin.errors import InputError

_SMALLEST_SIZE = 32
_TARGET_CELL = 16  # each target has a square of this side to itself, so that none touch
_MASK_LEVEL = 0.3  # a target's mask is where it exceeds this share of its peak


def write_infrared_scenes(root: str | Path, *, train: int, test: int, size: int, seed: int) -> None:
    """Writes `images/`, `masks/`, `train.txt` and `test.txt` under `root`.

    A scene is `size` pixels square: cloud above a horizon, and one to three small targets. It
    depends only on the seed, its split and its number, so more training scenes leave the test
    scenes as they were.
    """
    if size < _SMALLEST_SIZE:
        raise InputError(f"a scene of {size} pixels is too small: use {_SMALLEST_SIZE} or more")
    root = Path(root)
    for folder in ("images", "masks"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for stream, (split, count) in enumerate({"train": train, "test": test}.items()):
        names = [f"{split}_{number:04d}" for number in range(count)]
        for number, name in enumerate(tqdm(names, f"Drawing {split} scenes", disable=None)):
            image, mask = _scene(np.random.default_rng([seed, stream, number]), size)
            Image.fromarray(image).save(root / "images" / f"{name}.png")
            Image.fromarray(mask).save(root / "masks" / f"{name}.png")
        (root / f"{split}.txt").write_text("".join(f"{name}\n" for name in names), "utf-8")


def _scene(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit frame and its 0/255 mask."""
    frame = _background(rng, size)
    mask = np.zeros((size, size), dtype=np.uint8)
    cells = size // _TARGET_CELL
    for cell in rng.choice(cells**2, rng.integers(1, 4), replace=False):
        centre = (np.array(divmod(cell, cells)) + rng.uniform(0.25, 0.75, 2)) * size / cells - 0.5
        spot = _spot(rng, size, centre)
        frame += rng.uniform(70, 115) * spot
        mask[spot > _MASK_LEVEL] = 255
    column_pattern = rng.normal(0, 0.7, size)  # an infrared sensor's columns differ in offset
    frame += column_pattern + rng.normal(0, 1.8, frame.shape)
    return np.rint(frame.clip(0, 255)).astype(np.uint8), mask


def _background(rng: np.random.Generator, size: int) -> np.ndarray:
    """A cold sky that warms towards a hilly horizon, with banks of cloud, in grey levels."""
    y, x = np.mgrid[:size, :size] / size
    sky = rng.uniform(25, 50) + rng.uniform(20, 40) * y
    vapour = texture(rng, size, grain=(size / 14, size / 6))
    cover = special.expit(4 * (vapour - rng.uniform(0, 0.8)))
    sky += cover * (rng.uniform(30, 50) + 8 * vapour)

    hills = 0.035 * texture(rng, size, grain=(size, size / 10))[0]
    horizon = rng.uniform(0.65, 0.9) + rng.uniform(-0.1, 0.1) * (x - 0.5) + hills
    land = special.expit((y - horizon) * size / 0.7)
    ground = rng.uniform(100, 130) + 10 * texture(rng, size, grain=(size / 50, size / 16))
    return sky + land * (ground - sky)


def texture(rng: np.random.Generator, size: int, grain: tuple[float, float]) -> np.ndarray:
    """Fractal noise of unit variance, whose coarsest detail is `grain` pixels high and wide."""
    total = np.zeros((size, size))
    for octave in range(4):
        sigma = np.divide(grain, 2**octave)
        layer = ndimage.gaussian_filter(rng.standard_normal((size, size)), sigma, mode="wrap")
        total += 0.5**octave * (layer - layer.mean()) / layer.std()
    return total / total.std()


def _spot(rng: np.random.Generator, size: int, centre: np.ndarray) -> np.ndarray:
    """A slightly oval Gaussian with a peak of 1 at `centre` (row, column)."""
    y, x = np.indices((size, size)) - centre[:, None, None]
    angle = rng.uniform(0, np.pi)
    along = (x * np.cos(angle) + y * np.sin(angle)) / rng.uniform(1.2, 2.1)
    across = (y * np.cos(angle) - x * np.sin(angle)) / rng.uniform(1.0, 1.5)
    return np.exp(-(along**2 + across**2) / 2)
