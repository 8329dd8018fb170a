"""Times the network alone, from a NumPy batch to NumPy outputs, in each way that it can run."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mmir_plugin.bench.subject import Subject
from mmir_plugin.bench.timing import Job, time_paths
from mmir_plugin.deploy.cuda import STEADY_CALLS, CudaGraphRuntime
from mmir_plugin.deploy.exported import OnnxRuntime, OpenVINORuntime
from mmir_plugin.deploy.pytorch import PyTorchRuntime
from mmir_plugin.deploy.runtime import Runtime
from mmir_plugin.deploy.verify import random_pictures
from mmir_plugin.nn.hardware import choose_device
from mmir_plugin.packages import installed

TUNED, TWO_STREAMS = "tuned", "tuned, two at once"


def bench_network(
    model: str | Path, *, device: str = "cpu", batch: int = 1, rounds: int = 10
) -> dict[str, Any]:
    subject, where = Subject.open(model), choose_device(device)
    network, card = subject.network, subject.card
    images = random_pictures(card, (batch, 3, *subject.size))
    runtimes: dict[str, Runtime] = {
        "plain": subject.plain(device),
        "folded": PyTorchRuntime(network, card, device=device),
    }
    if where.type == "cuda":
        runtimes[TUNED] = CudaGraphRuntime(network, card, device=device)
        for _ in range(STEADY_CALLS):
            runtimes[TUNED](images)
    elif installed("onnx"):
        runtimes |= _exported(subject, images)

    jobs: dict[str, tuple[Job, int]] = {
        name: (partial(run, images), batch) for name, run in runtimes.items()
    }
    with ThreadPoolExecutor(2) as pool:
        if TWO_STREAMS in runtimes:
            jobs[TWO_STREAMS] = lambda: [*pool.map(runtimes[TWO_STREAMS], [images] * 2)], 2 * batch
        timings = time_paths(jobs | subject.peers(images, where), rounds, where)
    unseen = images[..., ::-1].copy()  # on which a stale output would show
    return {"batch": batch} | subject.judged(timings, runtimes, unseen, rough=[TUNED, TWO_STREAMS])


def _exported(subject: Subject, images: np.ndarray) -> dict[str, Runtime]:
    from mmir_plugin.deploy.export import to_onnx

    onnx = to_onnx(subject.network, subject.card)
    runtimes: dict[str, Runtime] = {}
    if installed("onnxruntime"):
        runtimes["ONNX Runtime"] = OnnxRuntime(onnx)
    if installed("openvino"):
        runtimes["OpenVINO, float32, any shape"] = OpenVINORuntime(onnx)
        for name, streams in ((TUNED, 1), (TWO_STREAMS, 2)):
            runtimes[name] = runtime = OpenVINORuntime(onnx)
            runtime.tune([images.shape], streams)
    return runtimes
