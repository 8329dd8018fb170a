"""`mmir bench`: each way of running a network on the CPU, beside the plain way, in one run."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import nn
from tqdm import trange

from mmir_plugin.apis.configs import load_config
from mmir_plugin.apis.load import is_export, model_file, open_network
from mmir_plugin.data.card import Card
from mmir_plugin.deploy.exported import OnnxRuntime, OpenVINORuntime
from mmir_plugin.deploy.pytorch import PyTorchRuntime
from mmir_plugin.deploy.runtime import Runtime, installed
from mmir_plugin.deploy.verify import difference, random_pictures
from mmir_plugin.errors import InputError
from mmir_plugin.nn.counting import count_macs
from mmir_plugin.nn.hardware import cpu_has_bfloat16
from mmir_plugin.nn.parts import build

UNTRAINED = {
    "mdafnet": "mdafnet/mdafnet_irstd1k.py",
    "sfe-detr": "sfe_detr/sfe_detr_scut_head.py",
    "rtdetr-r18": "sfe_detr/rtdetr_r18_scut_head.py",
}
_INFRARED_SIZE = (512, 512)
_MATRIX_SIDE = 2048


def bench(model: str | Path = "mdafnet", *, rounds: int = 10) -> dict[str, Any]:
    """Times the network alone on one image. `model` is a checkpoint, or a name in `UNTRAINED`."""
    if rounds < 1:
        raise InputError(f"--rounds must be at least 1, not {rounds}.")
    network, card = _open(model)
    images = random_pictures(card, (1, 3, *(card.size or _INFRARED_SIZE)))
    runtimes = _runtimes(network, card)
    expected = runtimes["plain"](images)
    gflop = 2e-9 * count_macs(network, lambda: network(torch.from_numpy(images)))

    matrix = torch.randn(_MATRIX_SIDE, _MATRIX_SIDE)
    jobs: dict[str, Callable[[], Any]] = {
        name: partial(run, images) for name, run in runtimes.items()
    }
    if card.task == "detection" and installed("transformers"):
        peer = _peer(queries=expected[0].shape[1])
        jobs["transformers RT-DETR-R18"] = partial(peer, torch.from_numpy(images))
    seconds = median_seconds(jobs | {"matrix": lambda: matrix @ matrix}, rounds)
    matrix_rate = 2e-9 * _MATRIX_SIDE**3 / seconds.pop("matrix")

    paths = {
        name: {"milliseconds": 1e3 * taken, "times_plain": seconds["plain"] / taken}
        for name, taken in seconds.items()
    }
    for name, run in runtimes.items():
        paths[name]["share_of_matrix_rate"] = gflop / seconds[name] / matrix_rate
        paths[name]["difference"] = difference(run(images), expected)
    return {
        "model": str(model),
        "input_size": f"{images.shape[3]}x{images.shape[2]}",
        "gflop": gflop,
        "threads": torch.get_num_threads(),
        "matrix_gflop_per_second": matrix_rate,
        "paths": paths,
    }


def median_seconds(jobs: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """The jobs take turns, so that a change in the machine's load falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in trange(rounds + 1, desc="Timing", disable=None):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}  # less a warm-up


def _open(model: str | Path) -> tuple[nn.Module, Card]:
    if model not in UNTRAINED:
        if is_export(path := model_file(model)):
            raise InputError("An export has no plain path to compare with. Give its checkpoint.")
        return open_network(path)
    config = load_config(UNTRAINED[str(model)])
    from mmir_plugin.engine.card import card_for

    card = card_for(config, ["target"])
    assert card.network is not None
    return build(card.network), card


def _runtimes(network: nn.Module, card: Card) -> dict[str, Runtime]:
    runtimes: dict[str, Runtime] = {
        "plain": PyTorchRuntime(network, card, device="cpu", plain=True),
        "default": PyTorchRuntime(network, card, device="cpu"),
    }
    if not installed("onnx"):
        return runtimes
    from mmir_plugin.deploy.export import write_onnx

    with TemporaryDirectory() as folder:
        write_onnx(network, card, path := Path(folder, "model.onnx"))
        if installed("onnxruntime"):
            runtimes["export, ONNX Runtime"] = OnnxRuntime(path)
        if installed("openvino"):
            runtimes["export, OpenVINO"] = OpenVINORuntime(path)
        if installed("openvino") and cpu_has_bfloat16():
            runtimes["export, OpenVINO, bfloat16"] = OpenVINORuntime(path, precision="bf16")
    return runtimes


def _peer(queries: int) -> Callable[[torch.Tensor], Any]:
    from transformers import RTDetrConfig, RTDetrForObjectDetection, RTDetrResNetConfig

    backbone = RTDetrResNetConfig(
        depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic"
    )
    backbone.out_indices = [2, 3, 4]
    config = RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[128, 256, 512],
        hidden_expansion=0.5,
        decoder_layers=3,
        num_queries=queries,
        id2label={0: "target"},
    )
    return torch.inference_mode()(RTDetrForObjectDetection(config).eval())
