"""Moves a network on the CPU to OpenVINO once it has enough work to repay the move.

The choice rests on the work alone, never on a clock or on what the cache holds, so that a command
gives the same results every time.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from mmir_plugin.deploy.exported import OpenVINORuntime
from mmir_plugin.deploy.runtime import Runtime, Shape
from mmir_plugin.packages import require
from mmir_plugin.zoo.card import Card

if TYPE_CHECKING:
    from torch import nn

logger = logging.getLogger(__name__)

# Work is counted in the pixels that the network is given.
LONG_JOB = 32 * 512 * 512  # saves about the seconds that converting and compiling take
_MOST_STEADY_SHAPES = 3  # each has a compiled network, with working memory of its own
_STREAMS = 2
_MOST_WORK_IN_A_STREAM = 8 * 512 * 512  # of one frame, since memory and Ctrl-C's wait grow with it


class SelfTuningRuntime:
    """Runs the basic runtime until `expect` has heard of a long job, and OpenVINO from then on.

    Args:
        open_basic, open_tuned: Each is called when first needed, if at all.
        always: Takes any job for a long one.
    """

    def __init__(
        self,
        card: Card,
        open_basic: Callable[[], Runtime],
        open_tuned: Callable[[], OpenVINORuntime],
        *,
        always: bool = False,
    ) -> None:
        self.card = card
        self.tuned: OpenVINORuntime | None = None
        self._basic, self._always = cache(open_basic), always
        self._open_tuned: Callable[[], OpenVINORuntime] | None = open_tuned
        self._work: Counter[Shape] = Counter()
        self._steady: list[Shape] = []

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        return (self.tuned or self._basic())(images)

    def expect(self, frames: Iterable[Sequence[Shape]], *, in_parallel: bool = False) -> int:
        """Prepares for a job, and returns how many of its frames to run at once.

        Args:
            frames: Each frame's inputs to the network. Only enough to decide by are taken.
            in_parallel: Whether the caller can run several frames at once.
        """
        if self._open_tuned is None:
            return 1
        job, frame_works = _survey(frames)
        self._work += job
        if not (self._always or self._work.total() >= LONG_JOB):
            return 1
        for shape, work in self._work.most_common(_MOST_STEADY_SHAPES):
            if shape not in self._steady and (self.card.size or work >= LONG_JOB / 2):
                self._steady.append(shape)
        many = len(frame_works) >= 2 * _STREAMS and max(frame_works) <= _MOST_WORK_IN_A_STREAM
        try:
            self.tuned = self.tuned or self._open_tuned()
            streams = _STREAMS if in_parallel and many else 1
            return self.tuned.tune(self._steady[:_MOST_STEADY_SHAPES], streams, warm=job)
        except Exception as error:  # a user's part can fail under tracing in any way
            logger.warning("This job runs without OpenVINO, and so more slowly. %s", error)
            self.tuned = self._open_tuned = None
            return 1


def _survey(frames: Iterable[Sequence[Shape]]) -> tuple[Counter[Shape], list[int]]:
    """The work by shape and by frame, until one shape is a long job or none looks like being."""
    by_shape: Counter[Shape] = Counter()
    by_frame, total = [], 0
    for shapes in frames:
        works = [batch * height * width for batch, _, height, width in shapes]
        for shape, work in zip(shapes, works, strict=True):
            by_shape[shape] += work
        by_frame.append(sum(works))
        total += sum(works)
        if total >= 4 * LONG_JOB or any(by_shape[shape] >= LONG_JOB for shape in shapes):
            break
    return by_shape, by_frame


def convert(network: nn.Module, card: Card) -> bytes:
    """The network as ONNX, once OpenVINO has been seen to compute from it what PyTorch does."""
    require("onnx", "openvino", purpose="The fast path")

    from mmir_plugin.deploy.export import to_onnx
    from mmir_plugin.deploy.pytorch import PyTorchRuntime
    from mmir_plugin.deploy.verify import shapes_to_check, verify

    onnx = to_onnx(network, card)
    source = PyTorchRuntime(network, card, device="cpu", plain=True)
    verify(OpenVINORuntime(onnx), source, shapes_to_check(card, batch=1))
    return onnx
