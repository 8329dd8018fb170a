"""The network under test, and how its timings are judged."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from mmir_plugin.bench.timing import Job
from mmir_plugin.deploy.cuda import CudaGraphRuntime
from mmir_plugin.deploy.pytorch import PyTorchRuntime
from mmir_plugin.deploy.runtime import Runtime
from mmir_plugin.deploy.verify import TOLERANCE, difference
from mmir_plugin.errors import InputError
from mmir_plugin.inference.load import is_export, model_file, open_network
from mmir_plugin.nn.counting import count_macs
from mmir_plugin.nn.parts import build
from mmir_plugin.packages import installed
from mmir_plugin.toolbox.configs import load_config
from mmir_plugin.zoo.card import Card

Outputs = tuple[np.ndarray, ...]

UNTRAINED = {
    "mdafnet": "mdafnet/mdafnet_irstd1k.py",
    "sfe-detr": "sfe_detr/sfe_detr_scut_head.py",
    "rtdetr-r18": "sfe_detr/rtdetr_r18_scut_head.py",
}
_INFRARED_SIZE = (512, 512)
# For 16-bit paths, which blur steep edges and reshuffle the weaker queries.
_ROUGH_TOLERANCE = 0.02
_ROUGH_SHARES = {"segmentation": 0.9, "detection": 0.5}


@dataclass(frozen=True)
class Subject:
    network: nn.Module
    card: Card
    trained: bool = True

    @classmethod
    def open(cls, model: str | Path) -> Subject:
        """From a checkpoint, or untrained: from a config, or a name in `UNTRAINED`."""
        source = UNTRAINED.get(str(model), model)
        if Path(source).suffix != ".py":
            if is_export(path := model_file(source)):
                raise InputError("An export has no plain path to time. Give its checkpoint.")
            return cls(*open_network(path))
        config = load_config(source)
        from mmir_plugin.engine.checkpoints.card import card_for

        card = card_for(config, ["target"])
        if card.network is None:
            raise InputError(f"{model} has parts that are not ours, which bench cannot build.")
        torch.manual_seed(0)
        return cls(build(card.network), card, trained=False)

    @property
    def size(self) -> tuple[int, ...]:
        return tuple(self.card.size or _INFRARED_SIZE)

    def plain(self, device: str) -> Runtime:
        """On a copy, so that the network stays on the CPU for the other paths to start from."""
        return PyTorchRuntime(copy.deepcopy(self.network), self.card, device=device, plain=True)

    def peers(self, images: np.ndarray, device: torch.device) -> dict[str, tuple[Job, int]]:
        """Other people's networks for the same task, eager and in float32."""
        if self.card.kind.gives_masks or not installed("transformers"):
            return {}
        peer = _rtdetr_r18(self.network.get_submodule("decoder").num_queries).to(device)

        @torch.inference_mode()
        def run() -> None:
            peer(torch.from_numpy(images).to(device)).logits.cpu()

        return {"transformers RT-DETR-R18": (run, len(images))}

    def judged(
        self,
        timings: dict[str, Any],
        runtimes: Mapping[str, Runtime],
        images: np.ndarray,
        *,
        rough: list[str],
    ) -> dict[str, Any]:
        """Adds each runtime's share of the matrix rate and its agreement with 'plain' on `images`.

        Args:
            rough: The runtimes that compute in less than float32.
        """
        expected = runtimes["plain"](images)
        blank = torch.zeros(1, 3, *self.size)
        gflop = 2e-9 * count_macs(self.network.eval(), lambda: self.network(blank))
        for name, run in runtimes.items():
            found, figures = run(images), timings["paths"][name]
            rate = gflop * figures["frames_per_second"]
            figures["share_of_matrix_rate"] = rate / timings["matrix_gflop_per_second"]
            figures["difference"] = gap = self._difference(found, expected, rough=name in rough)
            tolerance = _ROUGH_TOLERANCE if name in rough else TOLERANCE
            figures["agrees"] = gap <= tolerance
            if isinstance(run, CudaGraphRuntime):
                figures["graphs"] = len(run.recordings)
        failed = not all(timings["paths"][name]["agrees"] for name in runtimes)
        height, width = self.size
        return {"input_size": f"{width}x{height}", "gflop": gflop, **timings, "failed": failed}

    def _difference(self, found: Outputs, expected: Outputs, *, rough: bool) -> float:
        if not all(np.isfinite(output).all() for output in (*found, *expected)):
            return math.nan
        if not (self.card.kind.gives_masks or self.trained):
            # Its tokens all but tie, so rounding chooses the boxes. That leaves the scores.
            return difference((np.sort(found[0], 1),), (np.sort(expected[0], 1),))
        return difference(found, expected, _ROUGH_SHARES[self.card.task] if rough else None)


def _rtdetr_r18(queries: Any) -> nn.Module:
    from transformers import RTDetrConfig, RTDetrForObjectDetection, RTDetrResNetConfig

    backbone = RTDetrResNetConfig(
        depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic"
    )
    backbone.out_indices = [2, 3, 4]
    config = RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[128, 256, 512],
        hidden_expansion=0.5,
        decoder_layers=3,
        num_queries=queries,
        id2label={0: "target"},
    )
    return RTDetrForObjectDetection(config).eval()
