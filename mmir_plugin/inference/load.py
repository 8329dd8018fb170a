"""Opens a checkpoint or an export. PyTorch and the toolboxes are imported only if it needs them."""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from mmir_plugin.deploy import cache as conversions
from mmir_plugin.deploy.exported import RUNTIMES, OpenVINORuntime, default_runtime
from mmir_plugin.deploy.fast_path import SelfTuningRuntime, convert
from mmir_plugin.deploy.runtime import Runtime
from mmir_plugin.errors import InputError
from mmir_plugin.packages import require
from mmir_plugin.zoo import shipped
from mmir_plugin.zoo.card import KEY, Card

if TYPE_CHECKING:
    from torch import nn

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd", "/dev/nvmap")  # Linux, WSL, ROCm, Jetson


def open_runtime(
    model: str | Path,
    *,
    config: str | Path | None = None,
    device: str | None = None,
    runtime: str | None = None,
    queries: int | None = None,
    plain: bool = False,
    fast: bool = False,
) -> Runtime:
    """
    Args:
        model: A checkpoint, or an `.onnx` file from `mmir export`. Nothing in it is executed.
        config: Builds the network and its card from this config, for parts that are not ours.
        device: `'auto'`, `'cpu'`, `'cuda'` or `'cuda:N'`. Exports run on the CPU.
        runtime: For an export, `'onnxruntime'` or `'openvino'`. By default the first installed,
            and OpenVINO for long jobs.
        queries: The most objects that the detector can find in one image or tile.
        plain: Stays in float32 however long the job, and runs a checkpoint's trainable form.
        fast: Takes the fast path however short the job. On a GPU, nothing else takes it.
    """
    path = model_file(model)
    if plain and fast:
        raise InputError("--plain and --fast ask for opposite things. Leave one out.")
    if is_export(path):
        given = {"--config": config, "--queries": queries}
        if flags := [flag for flag, value in given.items() if value is not None]:
            raise InputError(
                f"{flags[0]} cannot change an export, whose network is fixed. Use it with the "
                "checkpoint, or choose --config and --queries when you run `mmir export`."
            )
        return _open_export(path, runtime, device, plain=plain, fast=fast)
    if runtime:
        raise InputError(f"--runtime is for an export. Make one: mmir export {path} model.onnx")
    require("torch", purpose="A checkpoint, unlike an export,")
    if not plain and _means_cpu(device):
        return _open_on_cpu(path, config, queries, fast=fast)

    from mmir_plugin.deploy.cuda import CudaGraphRuntime
    from mmir_plugin.deploy.pytorch import PyTorchRuntime

    network, card = open_network(path, config=config, queries=queries)
    if fast:
        return CudaGraphRuntime(network, card, device=device)
    return PyTorchRuntime(network, card, device=device, plain=plain)


def model_file(model: str | Path) -> Path:
    path = shipped.model_path(model)
    if not path.is_file():
        raise InputError(
            f"There is no model file at {path}. Give a checkpoint, an .onnx export, or a shipped "
            f"model: {', '.join(shipped.NAMES)}."
        )
    return path


def is_export(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def _means_cpu(device: str | None) -> bool:
    """Without the seconds that importing PyTorch takes, where the answer is clear."""
    driverless = sys.platform == "linux" and not any(Path(d).exists() for d in _GPU_DRIVERS)
    if device == "cpu" or (device in (None, "auto") and driverless):
        return True
    from mmir_plugin.nn.hardware import choose_device

    return choose_device(device).type == "cpu"


def _open_on_cpu(
    path: Path, config: str | Path | None, queries: int | None, *, fast: bool
) -> Runtime:
    """A long job whose conversion is in the cache imports no PyTorch."""
    hashed = _version(path)
    # A config can bring in any code, whose changes no key would show.
    key = None if config else conversions.key_for(path, {"queries": queries})
    stored = conversions.fetch(key) if key else None

    @cache
    def opened() -> tuple[nn.Module, Card]:
        network_and_card = open_network(path, config=config, queries=queries)
        if _version(path) != hashed:
            raise InputError(f"{path} changed while it was being read. Try again.")
        return network_and_card

    def open_basic() -> Runtime:
        from mmir_plugin.deploy.pytorch import PyTorchRuntime

        return PyTorchRuntime(*opened(), device="cpu")

    def open_tuned() -> OpenVINORuntime:
        onnx = stored.onnx if stored else convert(*opened())
        if key and not stored:
            conversions.store(key, conversions.Conversion(card, onnx))
        return OpenVINORuntime(onnx)

    # A program, unlike the command, has PyTorch already, and may outlive the file.
    card = stored.card if stored and "torch" not in sys.modules else opened()[1]
    return SelfTuningRuntime(card, open_basic, open_tuned, always=fast)


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _open_export(
    path: Path, runtime: str | None, device: str | None, *, plain: bool, fast: bool
) -> Runtime:
    if device not in (None, "auto", "cpu"):
        raise InputError(
            f"An export runs on the CPU here. For --device {device}, use a checkpoint."
        )
    if fast and runtime == "onnxruntime":
        raise InputError("--fast runs in OpenVINO. Leave out --runtime onnxruntime, or --fast.")
    name = runtime or default_runtime()
    if name not in RUNTIMES:
        raise InputError(f"--runtime must be {' or '.join(RUNTIMES)}, not {name!r}.")
    basic = RUNTIMES[name](path)
    if plain or runtime == "onnxruntime":
        return basic
    onnx = path.read_bytes()
    return SelfTuningRuntime(basic.card, lambda: basic, lambda: OpenVINORuntime(onnx), always=fast)


def open_network(
    path: Path, *, config: str | Path | None = None, queries: int | None = None
) -> tuple[nn.Module, Card]:
    """A checkpoint's network, trainable and with its weights, and its card."""
    if config is None:
        network, card = _from_card(path)
    else:
        require("mmengine")
        from mmir_plugin.toolbox.rebuild import from_config

        network, card = from_config(path, config)
    if card.foreign_steps:
        raise InputError(
            f"The test pipeline of {config or path} has steps that predict and export cannot "
            f"repeat: {card.foreign_steps}. Give --config a config without them, which resizes, "
            "if at all, with ResizeFrame(size=(height, width)). `mmir test` runs any pipeline."
        )
    return network, card if queries is None else _set_queries(network, card, queries)


def _from_card(path: Path) -> tuple[nn.Module, Card]:
    from mmir_plugin.nn.parts import NETWORKS, build
    from mmir_plugin.nn.weights import load_weights, meta_in, read_checkpoint

    checkpoint = read_checkpoint(path)
    fix = "Add --config with the config that it was trained with."
    if (text := meta_in(checkpoint).get(KEY)) is None:
        raise InputError(f"{path} has no model card. {fix}")
    card = Card.from_json(text, path)
    if card.network is None:
        raise InputError(f"{path} has parts that only their own code can build. {fix}")
    try:
        network = build(card.network)
    except Exception as error:  # the card's values go straight to constructors
        raise InputError(f"The model card of {path} does not build ({error}). {fix}") from error
    task = next((each.task for each in NETWORKS if card.network["type"] in each.parts), None)
    head = getattr(network, "bbox_head", None)
    if task is not card.kind or len(card.classes) < getattr(head, "num_classes", 1):
        raise InputError(
            f"The model card of {path} is damaged: a {card.task} model of the classes "
            f"{card.classes} is not what its network is. {fix}"
        )
    load_weights(network, checkpoint)
    return network, card


def _set_queries(network: nn.Module, card: Card, queries: int) -> Card:
    """Changes the network in place, and returns the card that describes it now."""
    from mmir_plugin.nn.sfe_detr.decoder import SFEDETRDecoder

    if card.kind.gives_masks:
        raise InputError("--queries is for the detector. A segmentor finds any number of targets.")
    if queries < 1:
        raise InputError(f"--queries must be at least 1, not {queries}.")
    for module in network.modules():
        if isinstance(module, SFEDETRDecoder):
            module.num_queries = queries
    if card.network is None:
        return card
    decoder = card.network["decoder"] | {"num_queries": queries}
    return replace(card, network=card.network | {"decoder": decoder})
