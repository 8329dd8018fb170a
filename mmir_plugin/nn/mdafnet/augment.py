"""Augmentations of a C x H x W image in 0..255 and its 1 x H x W mask, where 0 is background.

Each draws from PyTorch's global CPU generator, whatever device the tensors are on, and leaves its
inputs unchanged.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from mmir_plugin.errors import InputError

_SURROUND = 8  # pixels around a false alarm that its crop holds too
_UNSURE = 255  # in a mask, for the loss to leave out
_HOT_PIXEL_SHARE = 1e-4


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
    image = _resized(image, (height, width))
    mask = _take(mask, _nearest(mask.shape[1], height), _nearest(mask.shape[2], width))

    top, left = (_integer(0, max(side - size, 0)) for side in (height, width))
    window = (-left, left + size - width, -top, top + size - height)  # negative padding crops
    image, mask = F.pad(image, window), F.pad(mask, window)
    return (_blur(image, _uniform(0, 1)) if _chance(0.5) else image), mask


def aimed_crop(
    image: Tensor,
    mask: Tensor,
    false_alarms: Tensor | None = None,
    *,
    size: int,
    aimed: float = 0.75,
    mined: float = 0.75,
    zoom: tuple[float, float] | None = None,
) -> tuple[Tensor, Tensor]:
    """A square crop at the frame's own resolution, of any dtype.

    With probability `aimed` it holds one whole target, large and small ones being equally likely,
    at a random place. Otherwise, with probability `mined`, it holds one of the `false_alarms`,
    which are rows of y, x and weight; and otherwise it falls anywhere. A frame smaller than `size`
    is continued by its mirror image, which adds no edge for the network to learn.

    With `zoom`, half the crops are magnified by a factor in that range.
    """
    _check_size(size)
    _check_shares(aimed=aimed, mined=mined)
    cut = size
    if zoom and _chance(0.5):
        cut = max(round(size / math.exp(_uniform(*map(math.log, zoom)))), 1)
    aim = _random_target(mask) if _chance(aimed) else None
    if aim is None and false_alarms is not None and false_alarms[:, 2].any() and _chance(mined):
        aim = _random_false_alarm(false_alarms)
    rows, columns = (
        _crop_indices(side, cut, span)
        for side, span in zip(image.shape[1:], aim or (None, None), strict=True)
    )
    image, mask = _take(image, rows, columns), _take(mask, rows, columns)
    if cut == size:
        return image, mask
    target, either = (_resized(x, (size, size)) > 0.5 for x in (mask == 1, mask > 0))
    return _resized(image, (size, size)), torch.where(target, 1, _UNSURE * either).to(mask.dtype)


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


def sensor_faults(
    image: Tensor, mask: Tensor, *, share: float = 0.25, blank: float = 0.03, noise: float = 4
) -> tuple[Tensor, Tensor]:
    """Gives a `share` of the images noise of a sigma up to `noise`, stripes and hot pixels.

    A further share, `blank`, get these on a plain grey in place of their scene and its targets.
    """
    _check_shares(share=share, blank=blank)
    image, (height, width) = image.float(), image.shape[1:]
    if _chance(blank):
        image, mask = torch.full_like(image, _uniform(0, 255)), torch.zeros_like(mask)
    elif not _chance(share):
        return image, mask
    faults = torch.randn(height, width, device="cpu") * _uniform(0, noise)
    stripes = (height, 1) if _chance(0.5) else (1, width)
    faults += torch.randn(stripes, device="cpu") * max(_uniform(-noise, noise), 0)
    hot = torch.rand(height, width, device="cpu") < _HOT_PIXEL_SHARE
    faults[hot] += 255 * torch.rand(int(hot.sum()), device="cpu")
    return (image + faults.to(image.device)).clamp(0, 255), mask


def join_crops(crops: Tensor, side: int) -> Tensor:
    """Each `side` x `side` of a batch's N x C x H x W crops as one picture."""
    if side == 1:
        return crops
    count, channels, height, width = crops.shape
    if side < 1 or count % side**2:
        raise InputError(
            f"mosaic={side} joins {side**2} crops, but a batch has {count}. "
            "Make the batch size a multiple of that, with drop_last=True."
        )
    grid = crops.view(-1, side, side, channels, height, width).permute(0, 3, 1, 4, 2, 5)
    return grid.reshape(-1, channels, side * height, side * width)


def _random_target(mask: Tensor) -> tuple[slice, slice] | None:
    """The rows and columns that one 8-connected blob spans."""
    pixels = mask[0].cpu().numpy()
    rows = np.flatnonzero(pixels.any(1))
    if not rows.size:
        return None
    top = int(rows[0])  # labelling is the slow part, so empty rows above and below are left out
    labels, count = ndimage.label(pixels[top : rows[-1] + 1], np.ones((3, 3)))
    down, across = ndimage.find_objects(labels)[_integer(0, count - 1)]
    return slice(top + down.start, top + down.stop), across


def _random_false_alarm(false_alarms: Tensor) -> tuple[slice, slice]:
    y, x = false_alarms[int(torch.multinomial(false_alarms[:, 2], 1)), :2].long().tolist()
    return slice(y - _SURROUND, y + _SURROUND), slice(x - _SURROUND, x + _SURROUND)


def _resized(x: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(x[None].float(), size, mode="bilinear", antialias=True)[0]


def _crop_indices(side: int, size: int, span: slice | None) -> Tensor:
    """`size` consecutive positions along one axis that cover `span`, or lie inside a longer one."""
    first, last = (0, side) if span is None else sorted((span.stop - size, span.start))
    start = _integer(*(min(max(end, 0), max(side - size, 0)) for end in (first, last)))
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


def _check_shares(**shares: float) -> None:
    for name, share in shares.items():
        if not 0 <= share <= 1:
            raise InputError(f"{name}={share} is a share of the crops: give a number from 0 to 1.")


def _uniform(low: float, high: float) -> float:
    return low + (high - low) * float(torch.rand((), device="cpu"))


def _chance(probability: float) -> bool:
    return _uniform(0, 1) < probability


def _integer(low: int, high: int) -> int:
    """Both ends included."""
    return int(torch.randint(low, high + 1, (), device="cpu"))
