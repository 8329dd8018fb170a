"""mAP50 of the demo's detector with and without tiles, on large faces and on a crowd of small ones.

    python benchmarks/face_tiling.py MODEL [--scenes 64] [--seed 2024]

Drawn scenes are enlarged 4 times, and also laid out 4 x 4 at their own size.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import mmir_plugin
from mmir_plugin.apis.model import Model
from mmir_plugin.data.synthetic_faces import write_face_scenes
from mmir_plugin.metrics.boxes import ImageBoxes
from mmir_plugin.metrics.detection import match_image, summarize

SIDE, TIMES = 128, 4

Scene = tuple[Image.Image, np.ndarray]  # with its faces' corners


def draw(count: int, seed: int) -> list[Scene]:
    scenes = []
    with TemporaryDirectory() as root:
        write_face_scenes(root, train=0, test=count, size=SIDE, seed=seed)
        coco = json.loads(Path(root, "test.json").read_text())
        for image in coco["images"]:
            boxes = [a["bbox"] for a in coco["annotations"] if a["image_id"] == image["id"]]
            faces = np.array([(x, y, x + w, y + h) for x, y, w, h in boxes], float)
            scenes.append((Image.open(Path(root, "images", image["file_name"])).copy(), faces))
    return scenes


def enlarged(picture: Image.Image, faces: np.ndarray) -> Scene:
    return picture.resize((SIDE * TIMES,) * 2, Image.Resampling.BICUBIC), faces * TIMES


def mosaic(scenes: list[Scene]) -> Scene:
    whole, moved = Image.new("RGB", (SIDE * TIMES,) * 2), []
    for index, (picture, faces) in enumerate(scenes):
        x, y = SIDE * (index % TIMES), SIDE * (index // TIMES)
        whole.paste(picture, (x, y))
        moved.append(faces + np.array([x, y, x, y]))
    return whole, np.vstack(moved)


def map50(model: Model, scenes: list[Scene]) -> float:
    matches = []
    for picture, faces in scenes:
        found = model(np.array(picture)).detections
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
    parser.add_argument("--scenes", type=int, default=64)
    parser.add_argument("--seed", type=int, default=2024)
    arguments = parser.parse_args()

    scenes, cells = draw(arguments.scenes, arguments.seed), TIMES**2
    sets = {
        "scenes enlarged 4 times": [enlarged(*scene) for scene in scenes],
        "4 x 4 mosaics": [mosaic(scenes[n : n + cells]) for n in range(0, len(scenes), cells)],
    }
    models = [mmir_plugin.load_model(arguments.model, threshold=0.001, tile=t) for t in (0, None)]
    print("| Input | `--tile 0` | Default |\n|---|---|---|")
    for title, images in sets.items():
        figures = " | ".join(f"{map50(model, images):.1f}" for model in models)
        print(f"| {title} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
