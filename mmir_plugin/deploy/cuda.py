"""Runs a network on a GPU in half precision, replaying CUDA graphs for the shapes that recur."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mmir_plugin.deploy.pytorch import PyTorchRuntime
from mmir_plugin.zoo.card import Card

logger = logging.getLogger(__name__)

MOST_GRAPHS = 4  # each keeps its working memory
STEADY_CALLS = 3


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: Tensor
    outputs: Sequence[Tensor]


class CudaGraphRuntime(PyTorchRuntime):
    def __init__(self, network: nn.Module, card: Card, *, device: str | None = None) -> None:
        super().__init__(network, card, device=device)
        self.recordings: dict[torch.Size, _Recording] = {}
        self._calls: Counter[torch.Size] = Counter()
        self._recordable = True

    def _run(self, batch: Tensor) -> Sequence[Tensor]:
        self._calls[batch.shape] += 1
        with torch.cuda.device(self.device):
            if self._calls[batch.shape] == STEADY_CALLS and len(self.recordings) < MOST_GRAPHS:
                self._record(batch.clone())
            if (recording := self.recordings.get(batch.shape)) is None:
                return self._in_half_precision(batch)
            recording.batch.copy_(batch)
            recording.graph.replay()
            return recording.outputs

    def _in_half_precision(self, batch: Tensor) -> Sequence[Tensor]:
        # Autocast's cache of weights would be freed under a graph that still reads it.
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            return [output.float() for output in super()._run(batch)]

    def _record(self, batch: Tensor) -> None:
        if not self._recordable:
            return
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        # This outer block also restores the stream, which a failed capture does not.
        with torch.cuda.stream(stream):
            self._in_half_precision(batch)  # libraries set up for a stream on its first use
            try:
                with torch.cuda.graph(graph, stream=stream):
                    outputs = self._in_half_precision(batch)
            except RuntimeError as error:
                reason = str(error).partition("\n")[0]
                logger.warning("This network runs without CUDA graphs, more slowly: %s", reason)
                self._recordable = False
            else:
                self.recordings[batch.shape] = _Recording(graph, batch, outputs)
        torch.cuda.current_stream().wait_stream(stream)
