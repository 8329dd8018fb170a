"""Training pictures made of crops that are aimed at objects.

Small objects are sparse, so most of a whole image teaches little. A mosaic has the size and the
scale that the detector will run at, but holds several times the objects, from several scenes.
"""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mmir_plugin.errors import InputError
from mmir_plugin.nn.sfe_detr.augment import FILL, Augmentation

LEAST_VISIBLE = 0.5
"""With less of it in a crop, an object becomes an ignored region."""


class Scene(NamedTuple):
    """A 3 x H x W image in 0..255, and its objects' corners, labels and whether each is ignored."""

    image: Tensor
    boxes: Tensor
    labels: Tensor
    ignored: Tensor


@dataclass(frozen=True, kw_only=True)
class Mosaic(Augmentation):
    """Takes scenes that have been stretched to `size` already.

    Args:
        grid: A picture is this many crops across and down.
        aimed: The share of the crops that are sure to hold an object.
        scale: The range of the zoom, which two crops in three get.
    """

    grid: int = 2
    aimed: float = 0.75

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.grid <= min(self.size) or not 0 <= self.aimed <= 1:
            raise InputError(f"grid must be at least 1, and aimed from 0 to 1: {self}")

    def join(self, scenes: Sequence[Scene]) -> Scene:
        """One crop of the last scene, and the others of any."""
        draw = random.Random(int(torch.randint(2**62, ())))
        holders = _holders(scenes)
        rows, columns = ([n * i // self.grid for i in range(self.grid + 1)] for n in self.size)
        cells = list(product(pairwise(rows), pairwise(columns)))
        draw.shuffle(cells)
        image = scenes[-1].image.new_empty(*self.size, 3).permute(2, 0, 1)
        objects: list[tuple[Tensor, ...]] = []
        for (top, bottom), (left, right) in cells:
            aiming = draw.random() < self.aimed
            scene, label = _choose(scenes, holders, aiming, draw) if objects else (scenes[-1], None)
            aim = _random_box(scene, label, draw) if aiming else None
            crop = self._crop(scene, aim, bottom - top, right - left, draw)
            image[:, top:bottom, left:right] = crop.image
            objects.append((crop.boxes + crop.boxes.new_tensor([left, top] * 2), *crop[2:]))
        return Scene(image, *map(torch.cat, zip(*objects, strict=True)))

    def _crop(
        self, scene: Scene, aim: list[float] | None, height: int, width: int, draw: random.Random
    ) -> Scene:
        zoom = math.exp(draw.uniform(*map(math.log, self.scale))) if draw.random() < 2 / 3 else 1
        rows, columns = (max(round(side / zoom), 1) for side in (height, width))
        top = _start(scene.image.shape[1], rows, aim and aim[1::2], draw)
        left = _start(scene.image.shape[2], columns, aim and aim[::2], draw)

        seen = scene.image[:, max(top, 0) : top + rows, max(left, 0) : left + columns]
        image = self.recolour(seen)
        if (rows, columns) != (height, width):
            window = seen.new_full((rows, columns, 3), FILL).permute(2, 0, 1)
            window[:, max(-top, 0) :, max(-left, 0) :][:, : seen.shape[1], : seen.shape[2]] = image
            image = F.interpolate(window[None], (height, width), mode="bilinear", antialias=True)[0]

        stretch = scene.boxes.new_tensor([width / columns, height / rows] * 2)
        whole = (scene.boxes - stretch.new_tensor([left, top] * 2)) * stretch
        boxes = whole.clamp(min=0).minimum(stretch.new_tensor([width, height] * 2))
        visible = _areas(boxes) / _areas(whole)
        if draw.random() < self.flip:
            image, boxes = image.flip(2), boxes[:, [2, 1, 0, 3]]
            boxes[:, ::2] = width - boxes[:, ::2]
        kept, ignored = visible > 0, scene.ignored | (visible < LEAST_VISIBLE)
        return Scene(image, boxes[kept], scene.labels[kept], ignored[kept])


def _holders(scenes: Sequence[Scene]) -> dict[int, list[Scene]]:
    """The scenes that hold each class."""
    holders = defaultdict(list)
    for scene in scenes:
        for label in set(scene.labels.numpy()[~scene.ignored.numpy()].tolist()):
            holders[label].append(scene)
    return holders


def _choose(
    scenes: Sequence[Scene], holders: dict[int, list[Scene]], aiming: bool, draw: random.Random
) -> tuple[Scene, int | None]:
    if not (aiming and holders):
        return draw.choice(scenes), None
    # By the root of the count: a rare class is seen more, but is not learnt by heart.
    (label,) = draw.choices(list(holders), [len(some) ** 0.5 for some in holders.values()])
    return draw.choice(holders[label]), label


def _random_box(scene: Scene, label: int | None, draw: random.Random) -> list[float] | None:
    wanted = ~scene.ignored if label is None else ~scene.ignored & (scene.labels == label)
    return draw.choice(scene.boxes[wanted].tolist()) if wanted.any() else None


def _start(side: int, length: int, span: list[float] | None, draw: random.Random) -> int:
    """Where a window starts: inside the image and around `span`, as far as its length allows."""
    first, last = sorted((0, side - length))
    if not span:
        return draw.randint(first, last)
    ends = sorted((math.ceil(span[1]) - length, math.floor(span[0])))
    return draw.randint(*(min(max(end, first), last) for end in ends))


def _areas(boxes: Tensor) -> Tensor:
    return (boxes[:, 2:] - boxes[:, :2]).prod(1)
