"""MDAFNet and its parts as mmseg models."""

from typing import Any

import torch
import torch.nn.functional as F
from mmengine import ConfigDict
from mmengine.logging import MessageHub
from mmengine.model import BaseModule, BaseTTAModel
from mmengine.structures import PixelData
from mmseg.models import EncoderDecoder
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import Tensor, nn

from mmir_plugin.data.tiling import VIEW, cut_views
from mmir_plugin.engine.adapters import Part, StrictWeights, freeze_statistics, register_networks
from mmir_plugin.nn.compiling import compilable
from mmir_plugin.nn.mdafnet import network, unet
from mmir_plugin.nn.mdafnet.augment import join_crops
from mmir_plugin.nn.mdafnet.gates import ChannelGate
from mmir_plugin.nn.mdafnet.losses import supervise
from mmir_plugin.seg.losses import BinaryLoss
from mmir_plugin.seg.metrics import target_probability
from mmir_plugin.zoo.tasks import SEGMENTATION

IGNORED = 255


@MODELS.register_module()
class ResBlockHead(Part, unet.ResBlockDecoder, BaseModule):
    """The decoder, with its five supervised outputs.

    Args:
        loss_decode: One loss or a list, applied to each output. `SLSLoss` by default.
        warmup_share: The share of the schedule that trains the finest side output alone.
        threshold: The probability above which a pixel is a target.
    """

    registry = MODELS
    num_classes, out_channels, align_corners = 2, 1, False

    def __init__(
        self,
        *,
        loss_decode: dict | list[dict] | None = None,
        warmup_share: float = 0.0,
        threshold: float = 0.5,
        **arguments: Any,
    ) -> None:
        super().__init__(**arguments)
        losses = loss_decode or dict(type="SLSLoss")
        self.loss_decode = nn.ModuleList(
            map(MODELS.build, [losses] if isinstance(losses, dict) else losses)
        )
        self.warmup_share, self.threshold = warmup_share, threshold

    def warming_up(self) -> bool:
        """Read from the runner's progress, so that it is right after a resume too."""
        hub = MessageHub.get_current_instance()
        return hub.get_info("iter", 0) < round(self.warmup_share * hub.get_info("max_iters", 0))

    def loss_of(self, outputs: list[Tensor], labels: Tensor, warmup: Tensor) -> Tensor:
        height, width = outputs[0].shape[2:]
        padding = (0, width - labels.shape[3], 0, height - labels.shape[2])
        labels = F.pad(labels, padding, value=IGNORED)
        target, valid = (labels == 1).float(), (labels != IGNORED).float()
        return supervise(outputs, target, valid, self._map_loss, warmup)

    def _map_loss(self, logits: Tensor, target: Tensor, valid: Tensor) -> Tensor:
        def term(loss: nn.Module) -> Tensor:
            if isinstance(loss, BinaryLoss):
                return loss.of_maps(logits, target, valid)
            labels = torch.where(valid > 0, target, IGNORED).long()[:, 0]  # as a stock loss wants
            return loss(logits, labels, ignore_index=IGNORED)

        return torch.stack([term(loss) for loss in self.loss_decode]).sum()


@MODELS.register_module()
class MDAFNet(StrictWeights, EncoderDecoder):
    """An `EncoderDecoder` that takes images of any size.

    Args:
        norm_eval: Keeps BatchNorm's statistics fixed in training, for very small batches.
        hold_gates: Starts the channel gates at neutral and leaves them untrained. They alone see
            the whole frame, so the network then treats a crop, a tile and a frame alike.
        mosaic: Joins each `mosaic` x `mosaic` training crops into one picture, so that the
            coarse levels see neighbours, as they will in a frame, instead of padding.
    """

    tunable = True
    outputs = network.MDAFNet.outputs
    logits = network.MDAFNet.forward
    neck: nn.Module | None
    decode_head: ResBlockHead
    test_cfg: ConfigDict

    def __init__(
        self,
        *,
        norm_eval: bool = False,
        hold_gates: bool = False,
        mosaic: int = 1,
        **arguments: Any,
    ) -> None:
        super().__init__(**arguments)
        if not self.with_neck:
            self.neck = None
        self.test_cfg = self.test_cfg or ConfigDict(mode="whole")
        self.norm_eval, self.mosaic = norm_eval, mosaic
        for gate in self.modules() if hold_gates else ():
            if isinstance(gate, ChannelGate):
                gate.hold()

    def train(self, mode: bool = True) -> MDAFNet:
        super().train(mode)
        if self.norm_eval:
            freeze_statistics(self)
        return self

    def _forward(self, inputs: Tensor, data_samples: Any = None) -> Tensor:
        return self.logits(inputs.contiguous(memory_format=torch.channels_last))

    def encode_decode(self, inputs: Tensor, batch_img_metas: list[dict]) -> Tensor:
        """In the views that prediction takes, unless the pipeline has chosen the size."""
        height, width = size = inputs.shape[2], inputs.shape[3]
        resized = any("scale_factor" in meta for meta in batch_img_metas)
        logits = inputs.new_empty(len(inputs), 1, height, width, dtype=torch.float32)
        for tile in cut_views(size, max(size) if resized else self.test_cfg.get("view") or VIEW):
            tile.paste_core(self._forward(inputs[..., *tile.window]), logits)
        return logits

    def predict(self, inputs: Tensor, data_samples: Any = None) -> list[SegDataSample]:
        samples = super().predict(inputs, data_samples)
        for sample in samples:
            sample.set_metainfo(dict(threshold=self.decode_head.threshold))
        return samples

    def loss(self, inputs: Tensor, data_samples: list[SegDataSample]) -> dict[str, Tensor]:
        labels = torch.stack([sample.gt_sem_seg.data for sample in data_samples])
        warmup = torch.tensor(float(self.decode_head.warming_up()), device=inputs.device)
        inputs, labels = (join_crops(crops, self.mosaic) for crops in (inputs, labels))
        return {"decode.loss": self._loss_of(inputs, labels, warmup)}

    @compilable
    def _loss_of(self, inputs: Tensor, labels: Tensor, warmup: Tensor) -> Tensor:
        return self.decode_head.loss_of(self.outputs(inputs), labels, warmup)


@MODELS.register_module()
class IRSTDTTAModel(BaseTTAModel):
    """Averages the target's probability. mmseg's own applies a one-channel sigmoid twice."""

    def merge_preds(self, data_samples_list: list[list[SegDataSample]]) -> list[SegDataSample]:
        for views in data_samples_list:
            maps = [target_probability(view.seg_logits.data) for view in views]
            mean = torch.stack(maps).mean(0, keepdim=True)
            mask = (mean > (self.module.decode_head.threshold or 0.5)).to(mean)
            views[0].seg_logits, views[0].pred_sem_seg = PixelData(data=mean), PixelData(data=mask)
        # The first view is the unflipped one, so its ground truth is too.
        return [views[0] for views in data_samples_list]


register_networks(SEGMENTATION, MODELS, globals())
