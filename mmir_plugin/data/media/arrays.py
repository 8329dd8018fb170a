"""Frames from what a program holds, or NumPy has saved."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mmir_plugin.data.media.images import from_pillow
from mmir_plugin.errors import InputError

SUFFIX = ".npy"
_MOST_CHANNELS = 4


def as_array(source: Any) -> np.ndarray | None:
    """Of an array, a PIL image or a PyTorch tensor, with any channels last. Else `None`."""
    if isinstance(source, Image.Image):
        return from_pillow(source)
    if not hasattr(source, "detach"):
        return source if isinstance(source, np.ndarray) else None
    tensor = source.detach().cpu()
    pixels = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    channels_first = pixels.ndim >= 3 and pixels.shape[-3] in (1, 3)
    return (
        np.moveaxis(pixels, -3, -1)
        if channels_first and pixels.shape[-1] > _MOST_CHANNELS
        else pixels
    )


def is_stack(pixels: np.ndarray) -> bool:
    """N x H x W or N x H x W x C, as opposed to H x W or H x W x C."""
    return pixels.ndim == 4 or (pixels.ndim == 3 and pixels.shape[2] > _MOST_CHANNELS)


def is_saved_array(path: str | Path) -> bool:
    return Path(path).suffix.lower() == SUFFIX


def open_array(path: str | Path) -> np.ndarray:
    """Mapped, so that a long stack takes no memory."""
    try:
        pixels = np.lib.format.open_memmap(path, "r")
    except (ValueError, OSError, EOFError) as error:
        raise InputError(f"{path} cannot be read as an array of numbers: {error}") from error
    if not 2 <= pixels.ndim <= 4 or not pixels.size:
        raise InputError(f"{path} has the shape {pixels.shape}, so it holds no frames")
    return pixels
