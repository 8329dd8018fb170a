"""The whole detector. Its parts decide whether it is SFE-DETR or the RT-DETR baseline."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.compiling import compilable
from mmir_plugin.nn.sfe_detr.boxes import Predictions, Targets
from mmir_plugin.nn.sfe_detr.decoder import SFEDETRDecoder
from mmir_plugin.nn.sfe_detr.denoising import NoisyQueries, noisy_queries
from mmir_plugin.nn.sfe_detr.head import SFEDETRHead


class TrainingOutputs(NamedTuple):
    """The ordinary queries' predictions, the denoising ones' and their targets, and a dense map."""

    ordinary: Predictions
    denoised: Predictions
    sources: Tensor
    dense: Tensor | None


class SFEDETR(nn.Module):
    dense_head: nn.Module | None = None  # which only a model in training has

    def __init__(
        self,
        backbone: nn.Module,
        decoder: SFEDETRDecoder,
        bbox_head: SFEDETRHead,
        neck: nn.Module | None = None,
    ) -> None:
        super().__init__()
        require_agreement(decoder, bbox_head)
        self.backbone, self.neck, self.decoder, self.bbox_head = backbone, neck, decoder, bbox_head

    def extract_feat(self, images: Tensor) -> Sequence[Tensor]:
        levels = self.backbone(images)
        return levels if self.neck is None else self.neck(levels)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """N x Q x classes logits, and N x Q x 4 boxes as centre and size in 0..1."""
        return self.decoder(self.extract_feat(images), self.bbox_head)

    def training_outputs(
        self, images: Tensor, targets: Targets, num_denoising: int
    ) -> TrainingOutputs:
        noisy = noisy_queries(targets, self.bbox_head.num_classes, num_denoising)
        return _stages(self, images, noisy)


@compilable
def _stages(network: SFEDETR, images: Tensor, noisy: NoisyQueries) -> TrainingOutputs:
    """No shape here depends on the number of boxes, so one compilation serves every batch."""
    levels = network.extract_feat(images)
    dense = None if network.dense_head is None else network.dense_head(levels[0])
    ordinary, denoised = network.decoder.stages(levels, network.bbox_head, noisy)
    return TrainingOutputs(ordinary, denoised, noisy.assigned, dense)


def require_agreement(decoder: SFEDETRDecoder, head: SFEDETRHead) -> None:
    for name in ("channels", "num_layers"):
        if getattr(decoder, name) != getattr(head, name):
            raise InputError(
                f"model.decoder.{name} is {getattr(decoder, name)} but model.bbox_head.{name} is "
                f"{getattr(head, name)}. Give both the same value."
            )
