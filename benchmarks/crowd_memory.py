"""Peak memory of a training step on WIDER FACE's largest crowd, and on an image of 10 faces.

    python benchmarks/crowd_memory.py data/WIDER_FACE [CONFIG]

Each step runs on the CPU in a process of its own, at 640 x 640 with a batch of one. Linux only.
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from mmir_plugin.apis.configs import load_config
from mmir_plugin.data.annotations.records import AnnotatedImage
from mmir_plugin.data.annotations.wider import read_wider

SIDE = 640


def peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def step(config: str, sample: AnnotatedImage) -> tuple[float, float]:
    """The process's peak memory before the step, and after it."""
    from mmdet.registry import MODELS
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    model = MODELS.build(load_config(config).model)
    optimizer = torch.optim.AdamW(model.parameters())
    image = Image.open(sample.path).convert("RGB")
    pixels = torch.tensor(np.array(image.resize((SIDE, SIDE)))).permute(2, 0, 1)[None] / 255
    corners = np.array([box.corners for box in sample.boxes]) * SIDE / (image.size * 2)
    truth = InstanceData(bboxes=torch.tensor(corners), labels=torch.zeros(len(corners)).long())

    before = peak_mib()
    sum(model.loss(pixels, [DetDataSample(gt_instances=truth)]).values()).backward()
    optimizer.step()
    return before, peak_mib()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data_root", type=Path)
    parser.add_argument("config", nargs="?", default="sfe_detr/sfe_detr_widerface.py")
    options = parser.parse_args()
    samples = read_wider(options.data_root, "train", skip_missing=True)
    few = min(samples, key=lambda sample: abs(len(sample.boxes) - 10))
    crowd = max(samples, key=lambda sample: len(sample.boxes))

    results = []
    for sample in (few, crowd):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            before, peak = pool.submit(step, options.config, sample).result()
        print(f"{len(sample.boxes):5} faces: peak {peak:.0f} MiB, {peak - before:.0f} for the step")
        results.append((peak, peak - before))
    print("crowd / few: {:.2f} in all, {:.2f} for the step".format(*np.divide(*results[::-1])))


if __name__ == "__main__":
    main()
