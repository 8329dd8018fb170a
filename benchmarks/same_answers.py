"""A checkpoint's score on real data by the default path and by the plain one.

    python benchmarks/same_answers.py MODEL --data-root data/IRSTD-1k
    python benchmarks/same_answers.py MODEL --data-root data/SCUT-HEAD --limit 200

The exit status is 1 if IoU or mAP50 differs by more than 0.2.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from mmir_plugin import load_model
from mmir_plugin.apis.predict import predict
from mmir_plugin.apis.score_boxes import score_boxes
from mmir_plugin.apis.score_irstd import score_irstd
from mmir_plugin.data.annotations.checks import check_images
from mmir_plugin.data.annotations.scut_head import read_scut_head
from mmir_plugin.data.irstd import find_samples

TOLERANCE = 0.2


def infrared(root, split, part, scratch):
    """The images, the threshold to predict at, and what scores a folder of results."""
    samples = find_samples(root, split)[part]
    (names := scratch / "chosen.txt").write_text("\n".join(sample.id for sample in samples))

    def score(out):
        figures = score_irstd(out / "masks", root, str(names))
        return {name: figures[name] for name in ("IoU", "nIoU", "Pd", "Fa")}

    return [sample.image for sample in samples], None, score


def heads(root, split, part, scratch):
    images = check_images(read_scut_head(root, split)[part])
    boxes = [(n, box.corners) for n, image in enumerate(images) for box in image.boxes]
    truth = {
        "images": [dict(id=n, file_name=image.path.name) for n, image in enumerate(images)],
        "annotations": [
            dict(id=n, image_id=owner, category_id=1, bbox=[x1, y1, x2 - x1, y2 - y1])
            for n, (owner, (x1, y1, x2, y2)) in enumerate(boxes, 1)
        ],
        "categories": [dict(id=1, name="head")],
    }
    (annotations := scratch / "chosen.json").write_text(json.dumps(truth))

    def score(out):
        figures = score_boxes(out / "results.jsonl", annotations)
        return {name: value for name, value in figures.items() if "AP" in name}

    return [image.path for image in images], 0.001, score


parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("model")
parser.add_argument("--data-root", type=Path, required=True, help="an infrared set, or SCUT-HEAD")
parser.add_argument("--split", default="test")
parser.add_argument("--limit", type=int, default=0, help="only the split's last so many images")
parser.add_argument("--device")
parser.add_argument("--fast", action="store_true", help="for a GPU, or too few images to be tuned")
options = parser.parse_args()

scores = []
with TemporaryDirectory() as folder:
    data = infrared if load_model(options.model).card.task == "segmentation" else heads
    part = slice(-options.limit, None)
    files, threshold, score = data(options.data_root, options.split, part, Path(folder))
    for name, path in {"plain": dict(plain=True), "default": dict(fast=options.fast)}.items():
        start = time.perf_counter()
        model = load_model(options.model, device=options.device, threshold=threshold, **path)
        predict(model, files, out := Path(folder, name), overlays=False)
        seconds = time.perf_counter() - start
        scores.append(score(out))
        tuned = getattr(model.runtime, "tuned", None)
        figures = "  ".join(f"{figure} {value:.3f}" for figure, value in scores[-1].items())
        note = f"  (OpenVINO, {tuned.precision})" if tuned else ""
        print(f"{name:8}{len(files)} images  {seconds:6.1f} s  {figures}{note}")
headline = "IoU" if data is infrared else "mAP50"
gap = abs(scores[0][headline] - scores[1][headline])
print(f"{headline} differs by {gap:.3f}")
sys.exit(0 if gap <= TOLERANCE else 1)
