"""SFE-DETR's and RT-DETR's parts, by the names that configs and model cards give them."""

from mmir_plugin.nn.network import Network
from mmir_plugin.nn.sfe_detr import (
    backbone,
    decoder,
    encoder,
    head,
    isd,
    large_kernels,
    neck,
    network,
)
from mmir_plugin.zoo.tasks import DETECTION

NETWORK = Network(
    DETECTION,
    parts={
        "SFEDETR": network.SFEDETR,
        "MMIRResNet18": backbone.MMIRResNet18,
        "ISDNet": isd.ISDNet,
        "MMIRHybridEncoder": neck.MMIRHybridEncoder,
        "MMIRHybridEncoderP2": neck.MMIRHybridEncoderP2,
        "SFEFPN": neck.SFEFPN,
        "SFEDETRDecoder": decoder.SFEDETRDecoder,
        "SFEDETRHead": head.SFEDETRHead,
    },
    blocks={
        "ShiftWiseConv": large_kernels.ShiftWiseConv,
        "LargeKernelConv": large_kernels.LargeKernelConv,
        "DilatedReparamConv": large_kernels.DilatedReparamConv,
        "MMIRAIFI": encoder.MMIRAIFI,
        "MHMSA": encoder.MHMSA,
    },
)
