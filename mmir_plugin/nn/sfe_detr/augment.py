"""The detector's training augmentation: zoom, shift, colour and flip.

The paper names none; the defaults are those of the Ultralytics RT-DETR, whose other settings it
shares. Unlike that one, this keeps boxes however small, and leaves the border's colour alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from mmir_plugin.errors import InputError

FILL = 114


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """Draws from torch's global generator.

    Args:
        size: The (height, width) that the image is stretched to.
        scale: The range of the zoom about the centre, after that stretch.
        shift: The largest move of the centre, as a share of each side.
        hsv: The largest turn of hue, as a share of the circle, and the largest relative changes
            of saturation and value.
        flip: The chance of mirroring left and right.
    """

    size: Sequence[int] = (640, 640)
    scale: Sequence[float] = (0.5, 1.5)
    shift: float = 0.1
    hsv: Sequence[float] = (0.015, 0.7, 0.4)
    flip: float = 0.5

    def __post_init__(self) -> None:
        for name, length in dict(size=2, scale=2, hsv=3).items():
            value = getattr(self, name)
            if not isinstance(value, Sequence) or len(value) != length:
                raise InputError(f"The augmentation's {name} takes {length} numbers, not {value}")
        if min(self.size) < 1 or not 0 < self.scale[0] <= self.scale[1]:
            raise InputError(f"size must be positive, and scale (low, high) above 0: {self}")
        if not 0 <= self.shift < 0.5 or not all(0 <= x <= 1 for x in (*self.hsv, self.flip)):
            raise InputError(f"shift must be from 0 to under 0.5, hsv and flip 0 to 1: {self}")

    def __call__(self, image: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Takes 3 x H x W RGB in 0..255 (uint8 or float) and N x 4 corners.

        Returns the new image, the boxes that are still in it, and which of the N those are.
        """
        height, width = self.size
        zoom = _uniform(*self.scale)
        new_height, top = self._place(height, zoom)
        new_width, left = self._place(width, zoom)
        stretch = [new_width / image.shape[2], new_height / image.shape[1]]
        boxes = boxes * boxes.new_tensor(stretch * 2) + boxes.new_tensor([left, top] * 2)
        boxes = boxes.clamp(min=0).minimum(boxes.new_tensor([width, height] * 2))

        # The stretch and the zoom are one resampling, and the shift is by whole pixels.
        zoomed = F.interpolate(
            image[None], (new_height, new_width), mode="bilinear", antialias=True
        )
        seen = zoomed[0, :, max(-top, 0) : height - top, max(-left, 0) : width - left]
        seen = self.recolour(seen)
        image = image.new_full((3, height, width), FILL)
        image[:, max(top, 0) : top + new_height, max(left, 0) : left + new_width] = seen

        if _uniform(0, 1) < self.flip:
            x1, y1, x2, y2 = boxes.unbind(1)
            image, boxes = image.flip(2), torch.stack([width - x2, y1, width - x1, y2], dim=1)
        kept = (boxes[:, 2:] > boxes[:, :2]).all(dim=1)
        return image, boxes[kept], kept

    def recolour(self, image: Tensor) -> Tensor:
        if not any(self.hsv):
            return image
        hue, saturation, value = (_uniform(-limit, limit) for limit in self.hsv)
        return adjust_hsv(image, hue, 1 + saturation, 1 + value)

    def _place(self, side: int, zoom: float) -> tuple[int, int]:
        """The zoomed image's length along one side of the picture, and where it starts."""
        length = max(round(side * zoom), 1)
        return length, round((side - length) / 2 + side * _uniform(-self.shift, self.shift))


def adjust_hsv(image: Tensor, hue: float, saturation: float, value: float) -> Tensor:
    """Turns 3 x H x W RGB (0..255) by `hue` of the circle, and multiplies saturation and value."""
    planes = image.contiguous().float()
    if hue or saturation != 1:
        result = _with_colour(planes, hue, saturation, value)
    else:
        result = planes * (255 / planes.amax(dim=0)).clamp_(max=value)
    return (result if image.is_floating_point() else result.round_()).to(image.dtype)


def _with_colour(planes: Tensor, hue: float, saturation: float, value: float) -> Tensor:
    red, green, blue = planes
    top = planes.amax(dim=0)
    chroma = top - planes.amin(dim=0)
    # Hue in sixths of the circle, on which red, green and blue lie at 0, 2 and 4.
    sixths = torch.where(
        top == red,
        green - blue,
        torch.where(top == green, blue - red + 2 * chroma, red - green + 4 * chroma),
    )
    sixths = sixths.div_(chroma.clamp(min=1e-6)).add_(6 * hue).remainder_(6)
    purity = chroma.div_(top.clamp(min=1e-6)).mul_(saturation).clamp_(max=1)
    top = top.mul_(value).clamp_(max=255)

    # A channel is at its lowest within one sixth of the opposite hue, and full beyond two.
    primaries = planes.new_tensor([0, 2, 4])[:, None, None]
    from_opposite = (sixths - primaries).abs_().sub_(3).abs_()
    return from_opposite.clamp_(1, 2).sub_(2).mul_(purity).add_(1).mul_(top)


def _uniform(low: float, high: float) -> float:
    return low + (high - low) * torch.rand(()).item()
