"""Which of a backbone's outputs a neck works on."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor

from mmir_plugin.errors import InputError


def finest_first(in_channels: Sequence[int], levels: Sequence[int] | None) -> list[int]:
    """`levels` as given, or else every level, from the finest to the coarsest.

    Backbones list their finest map first and widen from there. U-Nets that return their
    decoder's maps do the reverse, which their ever narrower widths give away.
    """
    every = list(range(len(in_channels)))
    if levels is None:
        narrowing = all(first > second for first, second in pairwise(in_channels))
        return every[::-1] if narrowing else every
    if not levels or len(set(levels)) < len(levels) or not set(levels) <= set(every):
        raise InputError(f"levels={list(levels)} must be distinct indices from {every}.")
    return list(levels)


def check_widths(neck: str, features: Sequence[Tensor], in_channels: Sequence[int]) -> None:
    widths = [feature.shape[1] for feature in features]
    if widths != list(in_channels):
        raise InputError(
            f"{neck} has in_channels={list(in_channels)} but was given maps of {widths} channels. "
            f"Set in_channels={widths}."
        )
