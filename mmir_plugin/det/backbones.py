"""RT-DETR's ResNet-18 and ISD-Net as mmdet backbones."""

from typing import Any

from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import nn

from mmir_plugin.engine.adapters import Part, freeze_statistics
from mmir_plugin.errors import InputError
from mmir_plugin.nn.sfe_detr import backbone, isd


class _Backbone(Part):
    """Adds the freezing options of mmdet's `ResNet`.

    Args:
        frozen_stages: Fixes the stem (0), and that many stages after it. -1 trains everything.
        norm_eval: Keeps BatchNorm's statistics fixed in training. Needs pretrained weights.
    """

    registry = MODELS
    stem: nn.Sequential
    stages: nn.ModuleList

    def __init__(
        self, *, frozen_stages: int = -1, norm_eval: bool = False, **arguments: Any
    ) -> None:
        super().__init__(**arguments)
        if not -1 <= frozen_stages <= len(backbone.WIDTHS):
            raise InputError(f"frozen_stages runs from -1 (none) to 4 (all), not {frozen_stages}.")
        self.frozen_stages, self.norm_eval = frozen_stages, norm_eval
        for part in self._frozen_parts():
            part.requires_grad_(False)
        self.train()

    def _frozen_parts(self) -> list[nn.Module]:
        return [self.stem, *self.stages][: self.frozen_stages + 1]

    def train(self, mode: bool = True) -> _Backbone:
        super().train(mode)
        for part in self._frozen_parts():
            part.eval()
        if self.norm_eval:
            freeze_statistics(self)
        return self


@MODELS.register_module()
class MMIRResNet18(_Backbone, backbone.MMIRResNet18, BaseModule):
    pass


@MODELS.register_module()
class ISDNet(_Backbone, isd.ISDNet, BaseModule):
    pass
