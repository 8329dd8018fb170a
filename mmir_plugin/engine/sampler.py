"""Epochs of a set length, so that a recipe takes the same time on any data set."""

from collections.abc import Iterator, Sized

import numpy as np
from mmengine.dist import get_dist_info, sync_random_seed
from mmengine.registry import DATA_SAMPLERS
from torch.utils.data import Sampler

from mmir_plugin.errors import InputError


@DATA_SAMPLERS.register_module()
class MMIREpochSampler(Sampler[int]):
    """Goes through the data set in shuffled rounds, and calls each `images` of them an epoch."""

    def __init__(self, dataset: Sized, images: int, seed: int | None = None) -> None:
        if images < 1:
            raise InputError(f"An epoch needs at least one image, not images={images}.")
        self.dataset, self.epoch = dataset, 0
        self.seed = sync_random_seed() if seed is None else seed
        self.rank, self.processes = get_dist_info()
        self.images = -(-images // self.processes) * self.processes

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.images // self.processes

    def __iter__(self) -> Iterator[int]:
        size = len(self.dataset)
        first, skipped = divmod(self.epoch * self.images, size)
        rounds = range(first, first + (skipped + self.images - 1) // size + 1)
        order = np.concatenate(
            [np.random.default_rng([self.seed, number]).permutation(size) for number in rounds]
        )
        return iter(order[skipped : skipped + self.images][self.rank :: self.processes].tolist())
