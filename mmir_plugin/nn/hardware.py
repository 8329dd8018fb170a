"""Which device to compute on, and what it can do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from mmir_plugin.errors import InputError


def choose_device(name: str | None) -> torch.device:
    if not name or name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", name):
        raise InputError(f"--device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"--device {name}: PyTorch sees {count} CUDA devices. Use --device cpu.")
    return device


def has_bfloat16(device: torch.device) -> bool:
    """Whether it has a unit for it. Emulated bfloat16 can be 100 times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    units = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(units.get(unit) for unit in ("avx512_bf16", "amx_bf16"))


@contextmanager
def true_float32() -> Iterator[None]:
    """By default, CUDA rounds a float32 convolution's inputs to TF32, which has ten bits."""
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        yield
    finally:
        convolutions.fp32_precision = before
