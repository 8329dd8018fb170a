"""The short recipe through the command, cut down to seconds."""

import pytest
import torch
from mmdet.apis import init_detector

from mmir_plugin import config_path
from mmir_plugin.apis.summary import summarize_config
from mmir_plugin.nn.sfe_detr.mosaic import Mosaic
from mmir_plugin.nn.weights import read_checkpoint
from mmir_plugin.toolbox.configs import load_config
from mmir_plugin.toolbox.overrides import add_validation
from tests.helpers import SMALL_DETECTOR, mmir, mmir_error, mmir_json, with_data, write_config

CUT_DOWN = """
train_dataloader["sampler"] = dict(images=4)
train_cfg["max_epochs"] = 2
optim_wrapper["optimizer"]["widest"] = 32
custom_hooks = [_base_.custom_hooks[0], dict(type="WholeImagesHook", share=0.5)]
"""


@pytest.fixture(scope="module")
def config(tmp_path_factory, faces):
    folder = tmp_path_factory.mktemp("fast")
    text = SMALL_DETECTOR + CUT_DOWN + with_data(faces, folder / "run")
    return write_config(folder / "fast.py", "sfe_detr/fast/fine_tune.py", text)


@pytest.fixture(scope="module")
def trained(config):
    """The work folder, the command's output, and the grid of each picture."""
    grids, join = [], Mosaic.join
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Mosaic, "join", lambda *args: grids.append(args[0].grid) or join(*args))
        outcome = mmir("train", config, "--val-share", 0.25, "--verbose")
    assert outcome.status == 0, outcome.err
    return config.with_name("run"), outcome.out, grids


def test_it_validates_as_it_trains_and_keeps_the_best(trained):
    folder, log, _ = trained
    assert log.count("  images: 1  ") == 2
    assert len(list(folder.glob("best_mAP50_epoch_*.pth"))) == 1


def test_it_ends_on_whole_images(trained):
    assert trained[2] == [2] * 6 + [1] * 2  # a batch is read before its step's hooks run


def test_the_validation_share_is_cut_from_the_training_images(config):
    from mmdet.registry import DATASETS

    add_validation(loaded := load_config(config), 0.5)
    kept, held = (
        {DATASETS.build(loader.dataset).get_data_info(index)["img_path"] for index in (0, 1)}
        for loader in (loaded.train_dataloader, loaded.val_dataloader)
    )
    assert len(kept | held) == 4 and all("train" in path.rpartition("/")[2] for path in held)


def test_the_dense_head_stays_out_of_what_is_deployed_and_counted(config, trained, tmp_path):
    checkpoint, packed = trained[0] / "epoch_2.pth", tmp_path / "packed.safetensors"
    mmir_json("export", checkpoint, packed)
    names = [set(read_checkpoint(path)["state_dict"]) for path in (checkpoint, packed)]
    assert {name.partition(".")[0] for name in names[0] - names[1]} == {"dense_head"}
    assert mmir_json("test", config, packed)["images"] == 3
    paper = summarize_config("sfe_detr/sfe_detr_custom.py", {"model.decoder.num_queries": 12}, 64)
    assert summarize_config(config, size=64) == paper


def test_its_weights_mean_the_same_under_the_papers_config(config, trained):
    checkpoint, image = str(trained[0] / "epoch_2.pth"), torch.rand(1, 3, 64, 64)
    own = init_detector(str(config), checkpoint, device="cpu")
    options = {"model.decoder.num_queries": 12}
    paper = config_path("sfe_detr/sfe_detr_custom.py")
    other = init_detector(paper, checkpoint, device="cpu", cfg_options=options)
    assert other.decoder.relative_steps
    torch.testing.assert_close(other(image, mode="tensor"), own(image, mode="tensor"))


def test_a_resumed_run_goes_on_and_auto_keeps_the_best_by_map50(config, trained, tmp_path):
    run = ("train", config, "--work-dir", tmp_path, "--cfg-options")
    run += ("default_hooks.checkpoint.save_best=auto",)
    mmir_json(*run, "train_cfg.max_epochs=1")
    assert [path.name for path in tmp_path.glob("best*")] == ["best_mAP50_epoch_1.pth"]
    assert "resumed epoch: 1" in mmir(*run, "--resume").out
    assert (tmp_path / "epoch_2.pth").exists()


def test_the_last_stage_needs_mosaics(det_config, tmp_path):
    text = f"_base_ = {str(det_config)!r}\ncustom_hooks = [dict(type='WholeImagesHook')]"
    (config := tmp_path / "no_mosaic.py").write_text(text)
    assert "needs SFEDETRMosaic" in mmir_error("train", config, "--work-dir", tmp_path)


def test_the_narrow_detector_has_about_a_quarter_of_the_weights():
    names = (f"sfe_detr/fast/sfe_detr_{name}.py" for name in ("hit_uav", "scut_head"))
    narrow, full = (summarize_config(name, size=64)["parameters"] for name in names)
    assert narrow / full == pytest.approx(0.25, abs=0.02)
