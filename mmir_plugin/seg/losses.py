"""Our losses, with the signature that mmseg's heads call."""

from functools import partial
from typing import Any

from mmseg.registry import MODELS
from torch import Tensor, nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.mdafnet.losses import MapLoss, pooled_iou_loss, sls_loss


class BinaryLoss(nn.Module):
    """Scores one map of one logit, or of a background and a target logit."""

    def __init__(self, function: MapLoss, loss_weight: float, loss_name: str) -> None:
        super().__init__()
        self.function, self.loss_weight, self.loss_name = function, loss_weight, loss_name

    def forward(
        self,
        logits: Tensor,
        labels: Tensor,
        weight: Tensor | None = None,
        ignore_index: int = 255,
        **unused: Any,
    ) -> Tensor:
        if logits.shape[1] > 2:
            raise InputError(
                f"{type(self).__name__} tells targets from background, so the head needs one or "
                f"two output channels, not {logits.shape[1]}."
            )
        if logits.shape[1] == 2:
            logits = logits[:, 1:] - logits[:, :1]
        labels = labels.reshape(logits.shape)
        valid = (labels != ignore_index).float()
        if weight is not None:  # a pixel sampler's choice
            valid = valid * (weight.reshape(logits.shape) > 0)
        return self.of_maps(logits, (labels > 0) * valid, valid)

    def of_maps(self, logits: Tensor, target: Tensor, valid: Tensor) -> Tensor:
        return self.loss_weight * self.function(logits, target, valid)


@MODELS.register_module()
class SLSLoss(BinaryLoss):
    """The scale and location sensitive loss."""

    def __init__(self, loss_weight: float = 1.0, loss_name: str = "loss_sls") -> None:
        super().__init__(sls_loss, loss_weight, loss_name)


@MODELS.register_module()
class PooledIoULoss(BinaryLoss):
    """The whole batch's IoU loss plus cross-entropy, for training on crops that may be empty."""

    def __init__(
        self,
        loss_weight: float = 1.0,
        loss_name: str = "loss_pooled_iou",
        pixel_weight: float = 1.0,
    ) -> None:
        function = partial(pooled_iou_loss, pixel_weight=pixel_weight)
        super().__init__(function, loss_weight, loss_name)
