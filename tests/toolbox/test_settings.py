"""No setting is ignored in silence."""

import pytest

from mmir_plugin import load_model
from mmir_plugin.engine.sizes import set_size
from mmir_plugin.errors import InputError
from mmir_plugin.nested import sections
from mmir_plugin.toolbox.configs import load_config
from mmir_plugin.toolbox.overrides import set_epochs
from tests.helpers import mmir_error, mmir_json, write_config


def sizes(config):
    parts = [config.train_dataloader, config.test_dataloader, config.tta_pipeline]
    return {step["size"] for step in sections(parts) if "size" in step}


@pytest.mark.parametrize(
    ("base", "size"),
    [
        ("sfe_detr/sfe_detr_scut_head.py", (128, 128)),
        ("sfe_detr/fast/sfe_detr_hit_uav.py", (640, 640)),
        ("mdafnet/mdafnet_irstd1k.py", 128),
    ],
)
def test_a_childs_size_reaches_every_pipeline(tmp_path, base, size):
    assert sizes(load_config(write_config(tmp_path / "a.py", base, f"size = {size}"))) == {size}
    assert sizes(load_config(base, {"size": size})) == {size}


def test_a_config_that_disagrees_with_itself_is_refused(det_config, tmp_path):
    option = "train_dataloader.dataset.pipeline.3.size=(96,96)"
    assert "a pipeline has (96, 96)" in mmir_error("train", det_config, "--cfg-options", option)
    root = load_config(det_config).train_dataloader.dataset.data_root
    options = ("--data-root", root, "--work-dir", tmp_path, "--cfg-options", option)
    assert "tests at [(640, 640)]" in mmir_error("train", "sfe_detr/sfe_detr_custom.py", *options)


def test_size_goes_into_the_card_and_from_there_into_a_test(det_config, faces, tmp_path):
    mmir_json("train", det_config, "--size", 96, "--work-dir", tmp_path)
    checkpoint = tmp_path / "epoch_1.pth"
    assert load_model(checkpoint).card.size == [96, 96]
    test = ("test", "sfe_detr/sfe_detr_custom.py", checkpoint, "--data-root", faces)
    test += ("--work-dir", tmp_path, "--cfg-options", "test_dataloader.num_workers=0")
    for name, options in dict(own=(), chosen=("--size", 64)).items():
        mmir_json(*test, *options, "--report", tmp_path / name)
    assert "96x96" in (tmp_path / "own/table.md").read_text()
    assert "64x64" in (tmp_path / "chosen/table.md").read_text()


def test_larger_infrared_crops_make_larger_views():
    from mmir_plugin.engine.checkpoints.card import card_for

    config = load_config("mdafnet/mdafnet_irstd1k.py")
    assert card_for(config, ["target"]).view is None
    set_size(config, 768)
    assert card_for(config, ["target"]).view == 768
    with pytest.raises(InputError, match="squares"):
        set_size(config, (64, 96))


def test_epochs_scale_a_stock_schedule_too(seg_config, tmp_path):
    config = load_config("sfe_detr/sfe_detr_scut_head.py")
    config.param_scheduler = [dict(type="MultiStepLR", begin=0, end=200, milestones=[160, 180])]
    set_epochs(config, 40)
    assert (config.train_cfg.max_epochs, config.train_cfg.val_interval) == (40, 1)
    assert config.param_scheduler == [
        dict(type="MultiStepLR", begin=0, end=40, milestones=[32, 36])
    ]
    mmir_json("train", seg_config, "--epochs", 1, "--work-dir", tmp_path)
    assert [path.name for path in tmp_path.glob("*.pth")] == ["epoch_1.pth"]


def test_a_tests_threshold_is_that_of_scoring(seg_config, seg_checkpoint, scenes, tmp_path):
    usual = mmir_json("test", seg_config, seg_checkpoint, "--out", tmp_path)
    low = mmir_json("test", seg_config, seg_checkpoint, "--threshold", 0.05)
    options = ("--data-root", scenes, "--threshold", 0.05)
    scored = mmir_json("score", "irstd", tmp_path / "probabilities", *options)
    assert usual["IoU"] != low["IoU"] == pytest.approx(scored["IoU"], abs=0.1)


def test_a_config_may_start_with_a_byte_order_mark(tmp_path):
    base = write_config(tmp_path / "base.py", "mdafnet/mdafnet_irstd1k.py", "work_dir = 'é'")
    base.write_text(base.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    (child := tmp_path / "child.py").write_text("_base_ = 'base.py'\n", "utf-8-sig")
    assert load_config(child).work_dir == "é"
