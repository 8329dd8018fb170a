from functools import partial

import pytest
import torch
from torch import nn

from mmir_plugin.nn.layers.fuse import deployed
from mmir_plugin.nn.sfe_detr.backbone import MMIRResNet18
from mmir_plugin.nn.sfe_detr.cspo import CSPO
from mmir_plugin.nn.sfe_detr.encoder import MHMSA
from mmir_plugin.nn.sfe_detr.isd import ISBlock, ISDNet
from mmir_plugin.nn.sfe_detr.large_kernels import DilatedReparamConv, LargeKernelConv, ShiftWiseConv
from mmir_plugin.nn.sfe_detr.neck import SFEFPN, MMIRHybridEncoderP2
from tests.nn.sfe_detr.plain import SIZES, assert_same, noise, seasoned

DEPTHWISE = [
    ShiftWiseConv,
    partial(ShiftWiseConv, kernel_size=7),
    LargeKernelConv,
    *(partial(DilatedReparamConv, kernel_size=size) for size in (7, 11, 13)),
]
BLOCKS = [*DEPTHWISE, *(partial(ISBlock, local=local) for local in DEPTHWISE), MHMSA, CSPO]


def layers(module, kind):
    return [layer for layer in module.modules() if isinstance(layer, kind)]


@pytest.mark.parametrize("make", BLOCKS)
def test_a_deployed_block_computes_the_same_without_batch_norm(make):
    block = seasoned(make(32))
    fast = deployed(block)
    assert not layers(fast, nn.BatchNorm2d)
    for size in SIZES:
        x = noise(32, size)
        assert_same(fast(x), block(x))


@pytest.mark.parametrize("make", DEPTHWISE)
def test_branches_merge_into_one_convolution_or_a_row_and_a_column(make):
    block = make(8)
    assert len(layers(deployed(block), nn.Conv2d)) == 1 + isinstance(block, ShiftWiseConv)


def test_a_linear_local_operator_absorbs_its_skip():
    assert type(deployed(ISBlock(16, local=DilatedReparamConv)).local) is nn.Conv2d


@pytest.mark.parametrize("make", BLOCKS)
def test_group_norm_is_left_alone(make):
    block, x = seasoned(make(32, norm=partial(nn.GroupNorm, 2))), noise(32, (9, 12))
    assert_same(deployed(block)(x), block(x))


@pytest.mark.parametrize(
    ("backbone", "neck"), [(MMIRResNet18, MMIRHybridEncoderP2), (ISDNet, SFEFPN)]
)
def test_a_deployed_backbone_and_neck_compute_the_same_without_fft(backbone, neck):
    network = seasoned(nn.Sequential(backbone(), neck(out_channels=32)))
    fast, images = deployed(network), noise(3, (45, 70))
    assert not layers(fast, nn.BatchNorm2d)
    with torch.no_grad():
        with torch.profiler.profile() as profile:
            outputs = fast(images)
        assert_same(outputs, network(images))
    operators = " ".join({event.name for event in profile.events()})
    assert "conv" in operators and "fft" not in operators and "adaptive" not in operators


def test_a_merged_kernel_takes_the_fast_layout_whatever_its_input_has():
    output = deployed(CSPO(16)).kernels(torch.randn(1, 4, 9, 9))
    assert output.is_contiguous(memory_format=torch.channels_last)
