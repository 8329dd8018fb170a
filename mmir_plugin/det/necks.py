"""RT-DETR's hybrid encoder and SFE-FPN as mmdet necks, and the blocks that configs can swap."""

from mmdet.registry import MODELS
from mmengine.model import BaseModule

from mmir_plugin.engine.adapters import Part
from mmir_plugin.nn.sfe_detr import neck
from mmir_plugin.nn.sfe_detr.blocks import BLOCKS

for block in BLOCKS:
    MODELS.register_module(module=block)


class _Neck(Part):
    registry = MODELS


@MODELS.register_module()
class MMIRHybridEncoder(_Neck, neck.MMIRHybridEncoder, BaseModule):
    pass


@MODELS.register_module()
class MMIRHybridEncoderP2(_Neck, neck.MMIRHybridEncoderP2, BaseModule):
    pass


@MODELS.register_module()
class SFEFPN(_Neck, neck.SFEFPN, BaseModule):
    pass
