"""MDAFNet as a whole."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.errors import InputError


def padding_for(image: Tensor, stride: int) -> tuple[Any, ...]:
    """Right and bottom padding up to a multiple of `stride`, and to two strides at least."""

    def padding(side: Any) -> Any:
        strides = (side + stride - 1) // stride
        # In a traced export a side is a tensor, and `sym_max` would freeze its choice.
        strides = strides.clamp(min=2) if torch.jit.is_tracing() else torch.sym_max(strides, 2)
        return strides * stride - side

    return 0, padding(image.shape[3]), 0, padding(image.shape[2])


class MDAFNet(nn.Module):
    """Normalised images of any size in, N x 1 x H x W logits out."""

    def __init__(
        self, backbone: nn.Module, decode_head: nn.Module, neck: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.backbone, self.neck, self.decode_head = backbone, neck, decode_head

    def outputs(self, image: Tensor) -> list[Tensor]:
        """The final and side logits of the padded image."""
        # Repeating the border adds no edge for the network to mistake for a target.
        padding = padding_for(image, getattr(self.backbone, "stride", 32))
        features = self.backbone(F.pad(image, padding, mode="replicate"))
        outputs = self.decode_head(features if self.neck is None else self.neck(features))
        if outputs[0].shape[2] < image.shape[2]:
            raise InputError(
                "MDAFNet needs a backbone with a full-size map. With a stock backbone, use "
                "mmseg's EncoderDecoder and one of its heads."
            )
        return outputs

    def forward(self, image: Tensor) -> Tensor:
        return self.outputs(image)[0][..., : image.shape[2], : image.shape[3]]
