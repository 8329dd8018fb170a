"""Runs a checkpoint's network in PyTorch."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mmir_plugin.data.card import Card
from mmir_plugin.deploy.memory import raising_memory_error
from mmir_plugin.errors import InputError
from mmir_plugin.nn.layers.fuse import deployed
from mmir_plugin.nn.layout import lay_out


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
    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        batch = torch.from_numpy(images).to(self.device).contiguous(memory_format=self.layout)
        return tuple(output.cpu().numpy() for output in self._run(batch))

    def _run(self, batch: Tensor) -> Sequence[Tensor]:
        outputs = self.network(batch)
        return [outputs] if isinstance(outputs, Tensor) else outputs


def choose_device(name: str | None) -> torch.device:
    if not name or name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", name):
        raise InputError(f"--device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"--device {name}: PyTorch sees {count} CUDA devices. Use --device cpu.")
    return device
