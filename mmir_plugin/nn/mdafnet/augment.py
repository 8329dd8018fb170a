"""Augmentations of a C x H x W image in 0..255 and its 1 x H x W mask, where 0 is background.

Each draws from PyTorch's global CPU generator, whatever device the tensors are on, and leaves its
inputs unchanged.
"""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from mmir_plugin.errors import InputError


def paper_augment(image: Tensor, mask: Tensor, *, size: int = 256) -> tuple[Tensor, Tensor]:
    """The paper's recipe: mirror, rescale, zero-pad, crop to `size`, and blur half the time.

    The long side becomes a whole number from half to twice `size`. Resizing and blurring are
    Pillow's, without its rounding to 8 bits.
    """
    _check_size(size)
    if _chance(0.5):
        image, mask = image.flip(2), mask.flip(2)
    long_side = _integer(size // 2, 2 * size)
    height, width = (
        max(int(side * long_side / max(image.shape[1:]) + 0.5), 1) for side in image.shape[1:]
    )
    image = F.interpolate(image[None].float(), (height, width), mode="bilinear", antialias=True)[0]
    mask = _take(mask, _nearest(mask.shape[1], height), _nearest(mask.shape[2], width))

    top, left = (_integer(0, max(side - size, 0)) for side in (height, width))
    window = (-left, left + size - width, -top, top + size - height)  # negative padding crops
    image, mask = F.pad(image, window), F.pad(mask, window)
    return (_blur(image, _uniform(0, 1)) if _chance(0.5) else image), mask


def aimed_crop(
    image: Tensor, mask: Tensor, *, size: int, aimed: float = 0.75
) -> tuple[Tensor, Tensor]:
    """A square crop at the frame's own resolution, of any dtype.

    With probability `aimed` it holds one whole target, large and small ones being equally likely,
    at a random place; otherwise it falls anywhere. A frame smaller than `size` is continued by
    its mirror image, which adds no edge for the network to learn.
    """
    _check_size(size)
    if not 0 <= aimed <= 1:
        raise InputError(f"aimed={aimed} is a share of the crops: give a number from 0 to 1.")
    target = _random_target(mask) if _chance(aimed) else None
    rows, columns = (
        _crop_indices(side, size, span)
        for side, span in zip(image.shape[1:], target or (None, None), strict=True)
    )
    return _take(image, rows, columns), _take(mask, rows, columns)


def flip_and_turn(image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """One of the eight symmetries of a square. Half of them swap height and width."""
    if _chance(0.5):
        image, mask = image.flip(2), mask.flip(2)
    turns = _integer(0, 3)
    return image.rot90(turns, (1, 2)), mask.rot90(turns, (1, 2))


def gain_and_offset(
    image: Tensor, mask: Tensor, *, gain: tuple[float, float] = (0.7, 1.3), offset: float = 30
) -> tuple[Tensor, Tensor]:
    """Multiplies by a number within `gain`, adds one within `offset` of 0, and clamps to 0..255."""
    return (image.float() * _uniform(*gain) + _uniform(-offset, offset)).clamp(0, 255), mask


def _random_target(mask: Tensor) -> tuple[slice, slice] | None:
    """The rows and columns that one 8-connected blob spans."""
    labels, count = ndimage.label(mask[0].bool().cpu().numpy(), np.ones((3, 3)))
    return ndimage.find_objects(labels)[_integer(0, count - 1)] if count else None


def _crop_indices(side: int, size: int, span: slice | None) -> Tensor:
    """`size` consecutive positions along one axis that cover `span`, or lie inside a longer one."""
    first, last = (0, side) if span is None else sorted((span.stop - size, span.start))
    start = _integer(max(first, 0), min(last, max(side - size, 0)))
    positions = torch.arange(start, start + size) % (2 * side)
    return positions.minimum(2 * side - 1 - positions)


def _nearest(side: int, new_side: int) -> Tensor:
    """The old pixel under the centre of each new one."""
    return (2 * torch.arange(new_side) + 1) * side // (2 * new_side)


def _take(x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return x[:, rows[:, None], columns]


def _blur(image: Tensor, sigma: float) -> Tensor:
    """Three passes of three taps along each axis: Pillow's Gaussian, for `sigma` up to 1.

    A sampled bell curve this narrow would blur much less than its `sigma` says.
    """
    spill = sigma**2 / 3
    for _ in range(3):
        rim = F.pad(image, (1, 1, 1, 1), mode="replicate")
        rim = rim[:, 1:-1].lerp((rim[:, :-2] + rim[:, 2:]) / 2, spill)
        image = rim[..., 1:-1].lerp((rim[..., :-2] + rim[..., 2:]) / 2, spill)
    return image


def _check_size(size: int) -> None:
    if not isinstance(size, int) or size < 1:
        raise InputError(f"size={size!r} is the side of a square crop: give one number of pixels.")


def _uniform(low: float, high: float) -> float:
    return low + (high - low) * float(torch.rand((), device="cpu"))


def _chance(probability: float) -> bool:
    return _uniform(0, 1) < probability


def _integer(low: int, high: int) -> int:
    """Both ends included."""
    return int(torch.randint(low, high + 1, (), device="cpu"))
