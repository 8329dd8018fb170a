"""`torch.compile` beside OpenVINO on the CPU, with the seconds that each takes to start.

python benchmarks/compiled_inference.py [MODEL]
"""

import sys
import time
from functools import partial

import torch

from mmir_plugin.apis.bench.subject import Subject
from mmir_plugin.apis.bench.timing import median_seconds
from mmir_plugin.deploy.exported import OpenVINORuntime
from mmir_plugin.deploy.pytorch import PyTorchRuntime
from mmir_plugin.deploy.tuning import convert
from mmir_plugin.deploy.verify import random_pictures

subject = Subject.open(sys.argv[1] if sys.argv[1:] else "mdafnet")
network, card = subject.network, subject.card
images = random_pictures(card, (1, 3, *subject.size))

start = time.perf_counter()
tuned = OpenVINORuntime(convert(network, card))
tuned.tune([images.shape])
tuned(images)
start_up = {"OpenVINO": time.perf_counter() - start}

start = time.perf_counter()
folded = PyTorchRuntime(network, card, device="cpu")
compiled = torch.compile(folded.network, dynamic=False, options={"freezing": True})
batch = torch.from_numpy(images).contiguous(memory_format=folded.layout)


def run_compiled():
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, tuned.precision == "bf16"):
        compiled(batch)


run_compiled()
start_up["torch.compile"] = time.perf_counter() - start

seconds = median_seconds({"OpenVINO": partial(tuned, images), "torch.compile": run_compiled}, 10)
for name, taken in seconds.items():
    print(f"{name:14}{tuned.precision:5}{1e3 * taken:6.0f} ms, after {start_up[name]:.1f} s")
