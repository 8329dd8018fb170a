"""The device that a run uses. mmengine would choose one for itself as it is imported."""

import mmengine.device.utils
import torch

from mmir_plugin.errors import InputError
from mmir_plugin.nn.hardware import choose_device


def device_for_run(name: str | None, *, distributed: bool = False) -> torch.device:
    """As for prediction, but Apple's GPU can be asked for too."""
    if name == "mps":
        if distributed or not torch.backends.mps.is_available():
            raise InputError("--device mps needs Apple's GPU, and one process. Use --device cpu.")
        return torch.device(name)
    device = choose_device(name)
    if distributed and device.index is not None:
        raise InputError(
            f"--device {name} would put every process on one GPU. "
            "Leave it out, and choose the GPUs with CUDA_VISIBLE_DEVICES."
        )
    return device


def hand_to_mmengine(device: torch.device) -> None:
    mmengine.device.utils.DEVICE = device.type
    if device.index is not None:
        torch.cuda.set_device(device)


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"cuda:{torch.cuda.current_device()}, {torch.cuda.get_device_name()}"
    if device.type == "mps":
        return "mps, Apple's GPU"
    threads = torch.get_num_threads()
    return f"cpu, {threads} thread{'s' if threads > 1 else ''}"
