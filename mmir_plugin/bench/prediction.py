"""Times `mmir predict` on drawn files: reading, the network, and writing masks and overlays."""

import shutil
import time
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from mmir_plugin.apis.predict import predict
from mmir_plugin.bench.subject import Subject
from mmir_plugin.bench.timing import Job, time_paths
from mmir_plugin.data.synthetic import write_infrared_scenes
from mmir_plugin.data.synthetic_faces import write_face_scenes
from mmir_plugin.deploy.cuda import CudaGraphRuntime
from mmir_plugin.deploy.exported import OpenVINORuntime
from mmir_plugin.deploy.fast_path import SelfTuningRuntime, convert
from mmir_plugin.deploy.pytorch import PyTorchRuntime
from mmir_plugin.deploy.runtime import Runtime
from mmir_plugin.deploy.verify import random_pictures
from mmir_plugin.inference.model import Model
from mmir_plugin.nn.hardware import choose_device

_SCENES = 4
_SLOW_SHARE = 5  # the slower paths get one frame in so many, which is enough to time them


def bench_prediction(
    model: str | Path, *, device: str = "cpu", frames: int = 40, rounds: int = 3
) -> dict[str, Any]:
    """The time a frame leaves out the fast path's start-up, which is given beside it."""
    subject, where = Subject.open(model), choose_device(device)
    network, card = subject.network, subject.card
    folded = PyTorchRuntime(network, card, device=device)
    runtimes: dict[str, Runtime] = {
        "plain": subject.plain(device),
        "folded": folded,
        "tuned": CudaGraphRuntime(network, card, device=device)
        if where.type == "cuda"
        else SelfTuningRuntime(
            card, lambda: folded, lambda: OpenVINORuntime(convert(network, card)), always=True
        ),
    }
    images = random_pictures(card, (1, 3, *subject.size))
    with TemporaryDirectory() as scratch:
        files = _draw(subject, frames, Path(scratch))
        start = time.perf_counter()
        Model(runtimes["tuned"]).expect(files, in_parallel=True)
        start_up = time.perf_counter() - start
        jobs: dict[str, tuple[Job, int]] = {}
        for name, runtime in runtimes.items():
            given = files if name == "tuned" else files[::_SLOW_SHARE]
            jobs[name] = partial(_predict_afresh, runtime, given, scratch), len(given)
        timings = time_paths(jobs | subject.peers(images, where), rounds, where)
    figures = subject.judged(timings, runtimes, images, rough=["tuned"])
    return {"frames": frames, "uncached_start_up_seconds": start_up} | figures


def _predict_afresh(runtime: Runtime, files: list[Path], scratch: str) -> None:
    predict(Model(runtime), files, mkdtemp(dir=scratch))


def _draw(subject: Subject, frames: int, root: Path) -> list[Path]:
    draw = write_infrared_scenes if subject.card.kind.gives_masks else write_face_scenes
    draw(root, train=1, test=_SCENES - 1, size=max(subject.size), seed=0)
    scenes = zip(range(frames), cycle(sorted((root / "images").iterdir())))
    return [Path(shutil.copy(scene, root / f"{index}{scene.suffix}")) for index, scene in scenes]
