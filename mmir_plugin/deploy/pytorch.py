"""Runs a checkpoint's network in PyTorch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mmir_plugin.deploy.memory import raising_memory_error
from mmir_plugin.nn.hardware import choose_device, true_float32
from mmir_plugin.nn.layers.fuse import deployed
from mmir_plugin.nn.layout import lay_out
from mmir_plugin.zoo.card import Card


class PyTorchRuntime:
    """
    Args:
        device: `'cpu'`, `'cuda'` or `'cuda:N'`. By default, or with `'auto'`, CUDA if there is any.
        plain: Runs the trainable form, with nothing folded or merged.
    """

    def __init__(
        self, network: nn.Module, card: Card, *, device: str | None = None, plain: bool = False
    ) -> None:
        self.card, self.device = card, choose_device(device)
        self.layout = torch.contiguous_format if plain else torch.channels_last
        self.network = network.eval() if plain else deployed(network)
        self.network.to(self.device)
        lay_out(self.network, self.layout)

    @raising_memory_error()
    @torch.inference_mode()
    @true_float32()
    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        batch = torch.from_numpy(images).to(self.device).contiguous(memory_format=self.layout)
        return tuple(output.cpu().numpy() for output in self._run(batch))

    def _run(self, batch: Tensor) -> Sequence[Tensor]:
        outputs = self.network(batch)
        return [outputs] if isinstance(outputs, Tensor) else outputs
