import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine import ConfigDict
from mmengine.registry import DefaultScope
from torch import nn

import mmir_plugin.det  # noqa: F401
from mmir_plugin.errors import InputError
from mmir_plugin.nn.counting import count_parameters

WIDTHS = [12, 20, 24, 40]


def build(type, **options):
    return MODELS.build(dict(type=type, **options))


def shapes(module):
    return {name: value.shape for name, value in module.state_dict().items()}


@pytest.mark.parametrize("name", ["MMIRResNet18", "ISDNet"])
def test_a_shortened_backbone_has_no_idle_parameter(name):
    backbone = build(name, out_indices=(0, 2))
    maps = backbone(torch.randn(2, 3, 37, 50))
    assert [x.shape[1:] for x in maps] == [(64, 10, 13), (256, 3, 4)]
    sum(x.sum() for x in maps).backward()
    assert all(parameter.grad is not None for parameter in backbone.parameters())


@pytest.mark.parametrize(
    ("options", "changing"),
    [
        ({}, {"stem", "stages.0", "stages.1"}),
        (dict(frozen_stages=0), {"stages.0", "stages.1"}),
        (dict(frozen_stages=1), {"stages.1"}),
    ],
)
def test_frozen_stages_keep_their_weights_and_statistics(options, changing):
    backbone = build("ISDNet", out_indices=(1,), **options).train()
    before = {name: value.clone() for name, value in backbone.state_dict().items()}
    backbone(torch.randn(2, 3, 32, 32))[0].sum().backward()
    torch.optim.SGD(backbone.parameters(), lr=1).step()
    changed = [
        name for name, value in backbone.state_dict().items() if not value.equal(before[name])
    ]
    assert {"stem" if name.startswith("stem") else name[:8] for name in changed} == changing


def test_norm_options_reach_every_layer():
    backbone = build("ISDNet", norm_eval=True, norm_cfg=dict(type="BN", eps=1e-3)).train()
    norms = [layer for layer in backbone.modules() if isinstance(layer, nn.BatchNorm2d)]
    assert {(layer.eps, layer.training) for layer in norms} == {(1e-3, False)}


def test_init_cfg_loads_the_baselines_weights_into_isd_net(tmp_path):
    baseline = build("MMIRResNet18", out_indices=(0,))
    torch.save(baseline.state_dict(), tmp_path / "r18.pth")
    pretrained = dict(type="Pretrained", checkpoint=str(tmp_path / "r18.pth"))
    backbone = build("ISDNet", out_indices=(0,), init_cfg=pretrained)
    backbone.init_weights()
    assert backbone.stages[0][1].first.conv.weight.equal(baseline.stages[0][1].first.conv.weight)


def test_only_the_swapped_operators_differ_in_their_keys():
    base, isd = shapes(build("MMIRResNet18")), shapes(build("ISDNet"))
    assert base.items() & isd.items() == {item for item in base.items() if "second" not in item[0]}
    assert shapes(build("MMIRHybridEncoder")).items() < shapes(build("MMIRHybridEncoderP2")).items()


def test_dilated_local_operators_have_the_sizes_of_unireplknet():
    local = [dict(type="DilatedReparamConv", kernel_size=size) for size in (13, 11)]
    stages = build("ISDNet", local=local, out_indices=(1,)).stages
    assert [count_parameters(stage[0].second) for stage in stages] == [34_624, 92_800]


@pytest.mark.parametrize(
    "sizes", [[(27, 37), (14, 19), (7, 10), (4, 5)], [(27, 37), (13, 18), (6, 9), (3, 4)]]
)
@pytest.mark.parametrize(
    ("name", "first_in", "widths"),
    [
        ("MMIRHybridEncoder", 1, [32, 32, 32]),
        ("MMIRHybridEncoderP2", 0, [16, 32, 32, 32]),
        ("SFEFPN", 0, [32, 32, 32]),
    ],
)
def test_necks_take_any_widths_and_either_rounding_of_odd_sizes(name, first_in, widths, sizes):
    neck = build(name, in_channels=WIDTHS[first_in:], out_channels=32)
    maps = [torch.randn(2, width, *size) for width, size in zip(WIDTHS, sizes, strict=True)]
    outputs = neck(maps[first_in:])
    assert [x.shape[1] for x in outputs] == widths
    assert [x.shape[2:] for x in outputs] == sizes[-len(widths) :]
    sum(x.sum() for x in outputs).backward()
    assert all(parameter.grad is not None for parameter in neck.parameters())


def test_the_parts_train_under_autocast():
    network = nn.Sequential(build("ISDNet"), build("SFEFPN", out_channels=32))
    with torch.autocast("cpu", torch.bfloat16):
        outputs = network(torch.randn(2, 3, 64, 48))
    sum(x.float().square().mean() for x in outputs).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("backbone", [dict(type="ISDNet"), dict(type="ResNet", depth=18)])
def test_a_stock_detector_runs_on_five_levels_of_sfe_fpn(backbone):
    config = ConfigDict(
        type="FCOS",
        backbone=backbone,
        neck=dict(type="SFEFPN", out_channels=32, num_outs=5, encoder=None),
        bbox_head=dict(
            type="FCOSHead",
            num_classes=1,
            in_channels=32,
            feat_channels=32,
            stacked_convs=1,
            strides=[8, 16, 32, 64, 128],
        ),
    )
    with DefaultScope.overwrite_default_scope("mmdet"):
        detector = MODELS.build(config)
    scores, *_ = detector(torch.randn(2, 3, 100, 150), [DetDataSample()] * 2, mode="tensor")
    assert [x.shape[2:] for x in scores] == [(13, 19), (7, 10), (4, 5), (2, 3), (1, 2)]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("ISDNet", dict(out_indices=(2, 3, 4)), "out_indices"),
        ("ISDNet", dict(frozen_stages=5), "frozen_stages"),
        ("ISDNet", dict(local="LargeKernelConv"), "dict\\(type="),
        ("ISDNet", dict(local=dict(type="ShiftWiseConv", kernel_size=8)), "odd"),
        ("ISDNet", dict(local=dict(type="DilatedReparamConv", kernel_size=9)), "7, 11, 13"),
        ("SFEFPN", dict(in_channels=[128, 256, 512]), "C2 to C5"),
        ("SFEFPN", dict(num_outs=2), "num_outs"),
        ("MMIRHybridEncoder", dict(out_channels=100), "num_heads"),
    ],
)
def test_a_wrong_option_is_named(name, options, cause):
    with pytest.raises(InputError, match=cause):
        build(name, **options)


def test_a_neck_names_a_backbone_that_does_not_fit():
    with pytest.raises(InputError, match=r"widths \[12, 20, 24, 40\]"):
        build("MMIRHybridEncoder")([torch.zeros(1, width, 4, 4) for width in WIDTHS])
