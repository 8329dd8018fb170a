import pickle

import pytest
from mmengine.registry import MODELS

from mmir_plugin.nn.parts import NETWORKS, PARTS

RELEASED = """MDAFNet ResBlockEncoder ResBlockHead MSDE DAFE TriplePathFusion DualPathFusion
SumFusion ProductFusion MSKP PlainPerception AFM AdaptiveResidual SFEDETR MMIRResNet18 ISDNet
MMIRAIFI MHMSA MMIRHybridEncoder MMIRHybridEncoderP2 SFEFPN SFEDETRDecoder SFEDETRHead
ShiftWiseConv LargeKernelConv DilatedReparamConv"""


def test_released_names_stay_and_no_two_networks_share_one():
    assert set(RELEASED.split()) <= set(PARTS)
    assert len(PARTS) == sum(len(network.parts) + len(network.blocks) for network in NETWORKS)


@pytest.mark.parametrize("network", NETWORKS, ids=lambda network: next(iter(network.parts)))
def test_a_networks_names_are_in_its_toolbox_and_can_be_pickled(network):
    for name in (*network.parts, *network.blocks):
        registered = MODELS.get(f"{network.task.toolbox}.{name}")
        assert registered and pickle.loads(pickle.dumps(registered)) is registered
