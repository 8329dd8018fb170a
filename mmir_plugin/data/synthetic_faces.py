"""Drawn scenes of cartoon faces, for trying the detector without a data set."""

import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from tqdm import tqdm

from mmir_plugin.errors import InputError

_SMALLEST_SIZE = 48
_GRID = 3  # each face has a cell of a 3 x 3 grid to itself, so that none overlap
_FINE = 4  # scenes are drawn this much larger, then shrunk, for smooth edges
_SKINS = ((255, 219, 172), (241, 194, 125), (224, 172, 105), (198, 134, 66), (255, 214, 70))
_INK = (40, 25, 20)


def write_face_scenes(root: str | Path, *, train: int, test: int, size: int, seed: int) -> None:
    """Writes a COCO set under `root`: `images/`, `train.json` and `test.json`.

    A scene is `size` pixels square, with two to six faces. It depends only on the seed, its split
    and its number, so more training scenes leave the test scenes as they were.
    """
    if size < _SMALLEST_SIZE:
        raise InputError(f"a scene of {size} pixels is too small: use {_SMALLEST_SIZE} or more")
    root = Path(root)
    (root / "images").mkdir(parents=True, exist_ok=True)
    for stream, (split, count) in enumerate({"train": train, "test": test}.items()):
        images: list[dict] = []
        annotations: list[dict] = []
        for number in tqdm(range(count), f"Drawing {split} scenes", disable=None):
            picture, boxes = _scene(np.random.default_rng([seed, stream, number]), size)
            name = f"{split}_{number:04d}.png"
            picture.save(root / "images" / name)
            images.append(dict(id=number + 1, file_name=name, height=size, width=size))
            for box in boxes:
                face = dict(category_id=1, bbox=box, area=box[2] * box[3], iscrowd=0)
                annotations.append(dict(id=len(annotations) + 1, image_id=number + 1, **face))
        content = dict(images=images, annotations=annotations, categories=[dict(id=1, name="face")])
        (root / f"{split}.json").write_text(json.dumps(content), "utf-8")


def _scene(rng: np.random.Generator, size: int) -> tuple[Image.Image, list[list[int]]]:
    """The picture, and its faces as [x, y, width, height]."""
    picture = _background(rng, size * _FINE)
    pen, side, boxes = ImageDraw.Draw(picture), size // _GRID, []
    for cell in rng.choice(_GRID**2, rng.integers(2, 7), replace=False).tolist():
        height = round(side * rng.uniform(0.55, 0.9))
        width = round(height * rng.uniform(0.8, 0.95))
        x = cell % _GRID * side + int(rng.integers(side - width + 1))
        y = cell // _GRID * side + int(rng.integers(side - height + 1))
        boxes.append([x, y, width, height])
        _draw_face(pen, rng, *(_FINE * value for value in boxes[-1]))
    return picture.reduce(_FINE), boxes


def _background(rng: np.random.Generator, size: int) -> Image.Image:
    """A wash of dim, cool colours, with blocks and lines in others."""

    def colours(*shape: int) -> np.ndarray:
        return rng.integers((20, 40, 60), (90, 130, 160), (*shape, 3), dtype=np.uint8)

    picture = Image.fromarray(colours(3, 3)).resize((size, size), Image.Resampling.BILINEAR)
    pen = ImageDraw.Draw(picture)
    for block, line in colours(5, 2).tolist():
        corner = rng.uniform(0, size, 2)
        pen.rectangle([*corner, *(corner + rng.uniform(0.05, 0.25, 2) * size)], tuple(block))
        pen.line(rng.uniform(0, size, 4).tolist(), tuple(line), width=size // 80)
    return picture


def _draw_face(
    pen: ImageDraw.ImageDraw, rng: np.random.Generator, x: int, y: int, width: int, height: int
) -> None:
    def part(left: float, top: float, right: float, bottom: float) -> list[float]:
        return [x + left * width, y + top * height, x + right * width, y + bottom * height]

    pen.ellipse([x, y, x + width - 1, y + height - 1], _SKINS[rng.integers(len(_SKINS))])
    gaze = rng.uniform(-0.05, 0.05)
    for eye in (0.32 + gaze, 0.68 + gaze):
        pen.ellipse(part(eye - 0.08, 0.3, eye + 0.08, 0.46), _INK)
    mouth = part(0.27, rng.uniform(0.45, 0.62), 0.73, 0.8)
    pen.arc(mouth, 15, 165, _INK, width=max(height // 14, 1))
