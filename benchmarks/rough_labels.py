"""Turns a set's masks into the boxes and clicks of a hasty labeller, to train on in their place.

    python benchmarks/rough_labels.py data/NUAA-SIRST rough --lists idx_427

`boxes/` is a YOLO set, with each side up to 2 pixels loose. `points/` is a LabelMe set, with each
click up to a pixel off along each axis.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from mmir_plugin.data.irstd import Sample, find_samples
from mmir_plugin.data.irstd.masks import read_mask
from mmir_plugin.data.media.images import image_size
from mmir_plugin.metrics.blobs import find_blobs


def write(sample: Sample, out: Path, part: str, random: np.random.Generator) -> None:
    height, width = size = image_size(sample.image)
    blobs = find_blobs(read_mask(sample.mask or "", size))
    looseness = random.integers(0, 3, blobs.boxes.shape) * np.array([-1, -1, 1, 1])
    boxes = ((blobs.boxes + looseness) / [width, height, width, height]).clip(0, 1)
    rows = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
    clicks = blobs.centroids + 0.5 + random.uniform(-1, 1, blobs.centroids.shape)
    shapes = [dict(label="target", shape_type="point", points=[x]) for x in clicks.tolist()]
    labels = {
        "boxes": (".txt", "".join("0 {} {} {} {}\n".format(*row) for row in rows)),
        "points": (".json", json.dumps(dict(shapes=shapes))),
    }
    for kind, (suffix, text) in labels.items():
        (folder := out / kind / part).mkdir(parents=True, exist_ok=True)
        sample.image.copy_into(folder).with_suffix(suffix).write_text(text, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_root", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--lists")
    parser.add_argument("--frames", type=int, default=50, help="the first so many for training")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True)
    random = np.random.default_rng(0)
    for part, count in (("train", arguments.frames), ("test", None)):
        samples = find_samples(arguments.data_root, part, lists=arguments.lists)[:count]
        for sample in samples:
            write(sample, arguments.out, part, random)
        print(f"{len(samples)} frames in {part}")


if __name__ == "__main__":
    main()
