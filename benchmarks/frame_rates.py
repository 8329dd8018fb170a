"""Frames a second of each row of the SFE-DETR paper's Table 5: untrained, one image at 640.

python benchmarks/frame_rates.py [--device cuda] [--rounds 5]
"""

import argparse
from dataclasses import replace
from functools import partial

from mmir_plugin.bench.subject import Subject
from mmir_plugin.bench.timing import median_seconds
from mmir_plugin.deploy.cuda import STEADY_CALLS, CudaGraphRuntime
from mmir_plugin.deploy.export import to_onnx
from mmir_plugin.deploy.exported import OpenVINORuntime
from mmir_plugin.deploy.verify import random_pictures

ROWS = {
    "RT-DETR-R18": "rtdetr_r18",
    "+ ISD-Net": "ablations/isd",
    "+ MHMSA": "ablations/mhmsa",
    "+ SFE-FPN": "ablations/sfe_fpn",
    "+ ISD-Net, MHMSA": "ablations/isd_mhmsa",
    "+ ISD-Net, SFE-FPN": "ablations/isd_sfe_fpn",
    "SFE-DETR": "sfe_detr",
    "RT-DETR-R18 with P2": "ablations/p2",
}

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("--device", default="cpu")
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--size", type=int, default=640)
parser.add_argument("--only", default="", help="the rows that hold this word")
options = parser.parse_args()

print("| Model | Plain | Fast |\n|---|---|---|")
for row, config in ROWS.items():
    if options.only not in row:
        continue
    subject = Subject.open(f"sfe_detr/{config}_scut_head.py")
    network, card = subject.network, replace(subject.card, size=[options.size] * 2)
    images = random_pictures(card, (1, 3, options.size, options.size))
    tuned: OpenVINORuntime | CudaGraphRuntime
    if options.device == "cpu":
        tuned = OpenVINORuntime(to_onnx(network, card))
        tuned.tune([images.shape])
    else:
        tuned = CudaGraphRuntime(network, card, device=options.device)
        for _ in range(STEADY_CALLS):
            tuned(images)
    plain = subject.plain(options.device)
    jobs = {"plain": partial(plain, images), "tuned": partial(tuned, images)}
    seconds = median_seconds(jobs, options.rounds)
    print(f"| {row} | {1 / seconds['plain']:.1f} | {1 / seconds['tuned']:.1f} |", flush=True)
