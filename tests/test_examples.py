"""Our parts in stock models, and a user's own block in ours."""

import shutil
import sys

import pytest
import torch
from mmengine.runner import Runner
from mmseg.registry import MODELS

from mmir_plugin import config_path
from mmir_plugin.toolbox.configs import load_config
from mmir_plugin.zoo.card import KEY, Card
from tests.helpers import SMALL_DETECTOR, mmir_json, write_config

QUICK = {
    "train_dataloader.num_workers": 0,
    "test_dataloader.num_workers": 0,
    "train_cfg.max_epochs": 1,
    "randomness.seed": 0,
}


def train_briefly(config, parts):
    """With mmengine's own Runner, checking that every named part learns."""
    config.default_hooks["checkpoint"] = None
    runner = Runner.from_cfg(config)
    learning = set()
    for name, parameter in runner.model.named_parameters():
        if name.startswith(parts) and parameter.requires_grad:
            parameter.register_hook(lambda _, name=name: learning.add(name))
    runner.train()
    ours = {name for name, _ in runner.model.named_parameters() if name.startswith(parts)}
    assert learning == ours
    assert all(parameter.isfinite().all() for parameter in runner.model.parameters())
    return runner


@pytest.mark.parametrize(
    "name", ["unet_msde_dafe", "resnet_msde", "mobilenet_v2_dafe", "segformer_msde_dafe"]
)
def test_a_stock_segmentor_trains_and_tests(name, scenes, tmp_path):
    options = {**QUICK, "work_dir": str(tmp_path), "train_dataloader.dataset.pipeline.2.size": 64}
    runner = train_briefly(load_config(f"examples/{name}.py", options, scenes), "neck")
    assert runner.test()["images"] == 5


@pytest.mark.parametrize("name", ["retinanet", "faster_rcnn", "dino"])
def test_a_stock_detector_trains_and_tests(name, faces, tmp_path):
    (tmp_path / "annotations").mkdir()
    for ours, theirs in (("train", "train2017"), ("test", "val2017")):
        shutil.copytree(faces / "images", tmp_path / theirs)
        shutil.copy(faces / f"{ours}.json", tmp_path / f"annotations/instances_{theirs}.json")
    options = {**QUICK, "work_dir": str(tmp_path), "train_dataloader.batch_size": 2}
    config = load_config(f"examples/{name}_isdnet_sfefpn.py", options, tmp_path)
    config.val_cfg = config.val_dataloader = config.val_evaluator = None
    for loader in (config.train_dataloader, config.test_dataloader):
        load, *_, pack = loader.dataset.pipeline
        middle = [dict(type="Resize", scale=(100, 84)), dict(type="LoadAnnotations")]
        middle = middle[::-1] if loader is config.train_dataloader else middle
        loader.dataset.update(pipeline=[load, *middle, pack], metainfo=dict(classes=("face",)))
    if name == "faster_rcnn":
        config.model.roi_head.bbox_head.num_classes = 1
        config.model.train_cfg.rcnn.sampler.num = config.model.test_cfg.rpn.max_per_img = 16
    else:
        config.model.bbox_head.num_classes = 1
    if name == "dino":
        config.model.update(num_queries=20, test_cfg=dict(max_per_img=20))
        config.model.encoder.num_layers = config.model.decoder.num_layers = 1
    elif name == "retinanet":
        config.model.test_cfg.score_thr = 0.0
    assert "coco/bbox_mAP" in train_briefly(config, ("backbone", "neck")).test()


@pytest.mark.parametrize("name", ["resnet50", "timm"])
def test_our_detector_trains_on_another_backbone(name, faces, tmp_path):
    path = write_config(tmp_path / "small.py", f"examples/sfe_detr_{name}.py", SMALL_DETECTOR)
    config = load_config(path, {"work_dir": str(tmp_path), "custom_hooks": []}, faces)
    assert train_briefly(config, "neck").test()["images"] == 3


@pytest.mark.parametrize(
    "sizes",
    [
        [(19, 27)],
        [(19, 27), (10, 14), (5, 7), (3, 4), (2, 2), (1, 1)],
        [(19, 27), (9, 13), (9, 13)],  # rounded down, then dilated
        [(7, 5)] * 4,  # a plain vision transformer
        [(5, 7), (10, 14), (20, 28)],  # a U-Net's decoder
    ],
)
def test_the_necks_take_any_levels_widths_and_sizes(sizes):
    widths = [32, 16, 8] if sizes[0] < sizes[-1] else [5, 24, 7, 13, 130, 3][: len(sizes)]
    norm_cfg = dict(type="GN", num_groups=1)
    neck = MODELS.build(
        [
            dict(type=f"mmseg.{name}", in_channels=widths, norm_cfg=norm_cfg)
            for name in ("MSDE", "DAFE")
        ]
    )
    features = [torch.randn(2, width, *size) for width, size in zip(widths, sizes, strict=True)]
    for before, after in zip(features, neck(features), strict=True):
        assert after.shape == before.shape and not torch.allclose(after, before)
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in neck.modules())


def test_sls_on_two_channels_and_padding_is_sls_on_their_difference_unpadded():
    loss = MODELS.build(dict(type="mmseg.SLSLoss"))
    logits, labels = torch.randn(2, 2, 12, 20), (torch.rand(2, 12, 20) > 0.9).long()
    expected = loss((logits[:, 1:] - logits[:, :1])[..., :9, :11], labels[:, :9, :11])
    labels[:, 9:], labels[:, :, 11:] = 7, 7
    torch.testing.assert_close(loss(logits, labels, ignore_index=7), expected)


OWN_BLOCK = """
from mmseg.registry import MODELS
from torch import nn

@MODELS.register_module()
class OwnPerception(nn.Conv2d):
    def __init__(self, channels, kernel_size):
        super().__init__(channels, channels, kernel_size, padding="same", bias=False)
"""


def test_a_users_own_block_trains_tests_and_is_counted(seg_config, tmp_path, monkeypatch):
    (tmp_path / "own_blocks.py").write_text(OWN_BLOCK)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    config = tmp_path / "own.py"
    config.write_text(
        f"_base_ = {str(seg_config)!r}\n"
        "custom_imports = dict(imports=['mmir_plugin', 'own_blocks'])\n"
        "model = dict(neck=[dict(type='DAFE', in_channels=_base_.channels, levels=[1],\n"
        "                        perception=dict(type='OwnPerception', kernel_size=3))])\n"
    )
    mmir_json("train", config, "--work-dir", tmp_path)
    assert mmir_json("test", config, tmp_path / "epoch_2.pth")["images"] == 5
    meta = torch.load(tmp_path / "epoch_2.pth", weights_only=True)["meta"]
    assert Card.from_json(meta[KEY]).network is None

    small = mmir_json("summary", config)
    large = mmir_json("summary", config, "--cfg-options", "model.neck.0.perception.kernel_size=5")
    more = (25 - 9) * 8 * 8
    assert large["parameters"] - small["parameters"] == more
    assert large["gflops"] - small["gflops"] == pytest.approx(more * 128 * 128 / 1e9)


def test_an_unknown_config_name_lists_the_shipped_ones():
    with pytest.raises(ValueError, match=r"mdafnet_irstd1k\.py"):
        config_path("mdafnet.py")
