"""MDAFNet's parts, by the names that configs and model cards give them."""

from mmir_plugin.nn.mdafnet import dafe, msde, network, unet
from mmir_plugin.nn.network import Network
from mmir_plugin.zoo.tasks import SEGMENTATION

NETWORK = Network(
    SEGMENTATION,
    parts={
        "MDAFNet": network.MDAFNet,
        "ResBlockEncoder": unet.ResBlockEncoder,
        "MSDE": msde.MSDE,
        "DAFE": dafe.DAFE,
        "ResBlockHead": unet.ResBlockDecoder,
    },
    blocks={
        "TriplePathFusion": msde.TriplePathFusion,
        "DualPathFusion": msde.DualPathFusion,
        "SumFusion": msde.SumFusion,
        "ProductFusion": msde.ProductFusion,
        "MSKP": dafe.MSKP,
        "PlainPerception": dafe.PlainPerception,
        "AFM": dafe.AFM,
        "AdaptiveResidual": dafe.AdaptiveResidual,
    },
)
