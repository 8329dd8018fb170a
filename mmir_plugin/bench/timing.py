"""Times jobs fairly, beside the machine's matrix product."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch
from tqdm import trange

Job = Callable[[], Any]

_MATRIX_SIDES = {"cpu": 2048, "cuda": 8192}


def median_seconds(jobs: Mapping[str, Job], rounds: int) -> dict[str, float]:
    """The jobs take turns, so that a change in the machine's load falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in trange(rounds + 1, desc="Timing", disable=None):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}  # less a warm-up


def time_paths(
    jobs: Mapping[str, tuple[Job, int]], rounds: int, device: torch.device
) -> dict[str, Any]:
    """Each job comes with the number of frames that it handles. One is called 'plain'."""
    side = _MATRIX_SIDES[device.type]
    matrix = torch.randn(side, side, device=device)
    timed = {name: job for name, (job, _) in jobs.items()}
    seconds = median_seconds(timed | {"matrix": lambda: (matrix @ matrix)[0, 0].item()}, rounds)
    each = {name: seconds[name] / frames for name, (_, frames) in jobs.items()}
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
        "matrix_gflop_per_second": 2e-9 * side**3 / seconds["matrix"],
        "paths": {
            name: {
                "milliseconds": 1e3 * taken,
                "frames_per_second": 1 / taken,
                "times_plain": each["plain"] / taken,
            }
            for name, taken in each.items()
        },
    }
