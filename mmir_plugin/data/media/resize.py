"""Resizing by Pillow's rules. OpenCV's neither antialias nor sample at pixel centres."""

import numpy as np
from PIL import Image


def resize_image(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Antialiased bilinear resizing of uint8 or float32 pixels, grey or colour, to (h, w)."""
    if pixels.ndim == 3 and pixels.dtype != np.uint8:  # Pillow has no float colour mode
        return np.dstack([resize_image(plane, size) for plane in np.moveaxis(pixels, 2, 0)])
    return _resize(pixels, size, Image.Resampling.BILINEAR)


def resize_mask(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resizes to (h, w), each new pixel taking the value under its centre. Keeps the dtype."""
    plain = mask.astype(np.int32) if mask.dtype.kind != "f" and mask.dtype != np.uint8 else mask
    return _resize(plain, size, Image.Resampling.NEAREST).astype(mask.dtype, copy=False)


def _resize(pixels: np.ndarray, size: tuple[int, int], rule: Image.Resampling) -> np.ndarray:
    height, width = size
    return np.array(Image.fromarray(pixels).resize((width, height), rule))
