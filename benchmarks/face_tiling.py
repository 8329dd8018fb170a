"""A detector's mAP50 with and without tiles, on large heads and on a crowd of small ones.

    python benchmarks/face_tiling.py MODEL data/SCUT-HEAD [--images 64] [--tile 640]

Test images at the model's size are laid out 4 x 4, and a quarter of them are enlarged 4 times.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import mmir_plugin
from mmir_plugin.data.annotations.checks import check_images
from mmir_plugin.data.annotations.scut_head import read_scut_head
from mmir_plugin.data.media.images import read_image
from mmir_plugin.inference.model import Model
from mmir_plugin.metrics.boxes import ImageBoxes
from mmir_plugin.metrics.detection import match_image, summarize

TIMES = 4

Scene = tuple[Image.Image, np.ndarray]  # with its heads' corners


def read(root: Path, count: int) -> list[Scene]:
    images = read_scut_head(root, "test", "paper")
    return [
        (
            Image.fromarray(read_image(image.path)).convert("RGB"),
            np.array([box.corners for box in image.boxes]).reshape(-1, 4),
        )
        for image in check_images(images[:: max(len(images) // count, 1)][:count])
    ]


def stretched(picture: Image.Image, heads: np.ndarray, size: np.ndarray) -> Scene:
    resized = picture.resize(size.tolist(), Image.Resampling.BILINEAR)
    return resized, heads * np.tile(size / picture.size, 2)


def mosaic(scenes: list[Scene]) -> Scene:
    width, height = scenes[0][0].size
    whole, moved = Image.new("RGB", (width * TIMES, height * TIMES)), []
    for index, (picture, heads) in enumerate(scenes):
        x, y = width * (index % TIMES), height * (index // TIMES)
        whole.paste(picture, (x, y))
        moved.append(heads + np.array([x, y, x, y]))
    return whole, np.vstack(moved)


def map50(model: Model, scenes: list[Scene]) -> float:
    matches = []
    for picture, faces in scenes:
        found = model.predict(np.array(picture)).detections
        image = ImageBoxes(
            boxes=np.array([one["box"] for one in found]).reshape(-1, 4),
            scores=np.array([one["score"] for one in found]),
            labels=np.zeros(len(found), int),
            true_boxes=faces,
            true_labels=np.zeros(len(faces), int),
            ignored=np.zeros(len(faces), bool),
        )
        matches.append(match_image(image))
    return summarize(matches)["mAP50"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("data_root", type=Path)
    parser.add_argument("--images", type=int, default=64)
    parser.add_argument("--tile", type=int, nargs="*", default=[], help="other sides to try")
    options = parser.parse_args()

    runtime = mmir_plugin.load_model(options.model, fast=True).runtime
    size, cells = np.array(runtime.card.size)[::-1], TIMES**2
    originals = read(options.data_root, options.images)
    scenes = [stretched(*scene, size) for scene in originals]
    sets = {
        "4 x 4 mosaics": (
            scenes,
            [mosaic(scenes[n : n + cells]) for n in range(0, len(scenes), cells)],
        ),
        "enlarged 4 times": (
            scenes[::TIMES],
            [stretched(*x, size * TIMES) for x in originals[::TIMES]],
        ),
    }
    tiles = {"`--tile 0`": 0, "Default": None} | {f"`--tile {n}`": n for n in options.tile}
    print("| Input | One by one |", " | ".join(tiles), "|\n" + "|---" * (len(tiles) + 2) + "|")
    for title, (alone, large) in sets.items():
        runs = [(0, alone), *((tile, large) for tile in tiles.values())]
        figures = [map50(Model(runtime, threshold=0.001, tile=tile), given) for tile, given in runs]
        print(f"| {title} |", " | ".join(f"{figure:.1f}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    main()
