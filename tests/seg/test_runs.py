"""Training and testing MDAFNet as a user does, through the command."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from mmir_plugin.nn import parts
from mmir_plugin.zoo.card import KEY, Card
from tests.helpers import mmir_error, mmir_json

FIGURES = ("IoU", "nIoU", "Pd", "Fa", "F1", "targets", "protocol", "input_size", "threshold")


def weights(path):
    return torch.load(path, weights_only=True)["state_dict"]


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("protocol", ["native", "paper"])
@pytest.mark.parametrize("saved", ["masks", "probabilities"])
def test_saved_predictions_score_as_the_test_did(
    seg_config, seg_checkpoint, scenes, tmp_path, protocol, saved
):
    options = ("--protocol", protocol)
    tested = mmir_json("test", seg_config, seg_checkpoint, "--out", tmp_path, *options)
    scored = mmir_json("score", "irstd", tmp_path / saved, "--data-root", scenes, *options)
    assert [scored[name] for name in FIGURES] == [tested[name] for name in FIGURES]
    assert tested["input_size"] == {"native": "native", "paper": "256x256"}[protocol]
    assert protocol == "paper" or tested["IoU"] > 20
    assert len(json.loads((tmp_path / "scores.json").read_text())["roc"]["tpr"]) > 100


def test_plain_and_mixed_precision_give_the_default_figures(seg_config, seg_checkpoint):
    default = mmir_json("test", seg_config, seg_checkpoint)["IoU"]
    assert mmir_json("test", seg_config, seg_checkpoint, "--plain")["IoU"] == default
    assert mmir_json("test", seg_config, seg_checkpoint, "--amp")["IoU"] == pytest.approx(
        default, abs=5
    )


def test_tta_is_the_mean_probability_of_the_flipped_views(
    seg_config, seg_checkpoint, scenes, tmp_path
):
    from mmseg.apis import inference_model, init_model

    mmir_json("test", seg_config, seg_checkpoint, "--tta", "--out", tmp_path)
    saved = next((tmp_path / "probabilities").iterdir())
    image = np.asarray(Image.open(scenes / "images" / saved.name))
    model = init_model(str(seg_config), str(seg_checkpoint), device="cpu")
    views = [
        np.flip(inference_model(model, np.flip(image, axes)).seg_logits.data[0].numpy(), axes)
        for axes in ((), 0, 1)
    ]
    np.testing.assert_allclose(np.asarray(Image.open(saved)) / 65535, np.mean(views, 0), atol=1e-4)


def test_show_dir_has_a_picture_of_each_frame(seg_config, seg_checkpoint, scenes, tmp_path):
    mmir_json("test", seg_config, seg_checkpoint, "--show-dir", tmp_path)
    names = (scenes / "test.txt").read_text().split()
    assert sorted(path.stem for path in tmp_path.glob("[!.]*")) == sorted(names)
    picture = np.asarray(Image.open(tmp_path / f"{names[0]}.png"))
    assert (picture[..., 0] != picture[..., 2]).any()


@pytest.mark.parametrize(
    ("option", "folder", "cause"),
    [("--out", ".", "did not write"), ("--show-dir", "images", "own files")],
)
def test_results_never_replace_the_data(
    seg_config, seg_checkpoint, scenes, tmp_path, option, folder, cause
):
    root = shutil.copytree(scenes, tmp_path / "scenes")
    options = ("--data-root", root, option, root / folder)
    assert cause in mmir_error("test", seg_config, seg_checkpoint, *options)
    for path in scenes.rglob("*.png"):
        assert (root / path.relative_to(scenes)).read_bytes() == path.read_bytes()


def test_a_test_leaves_the_runs_saved_config_alone(seg_checkpoint):
    config = seg_checkpoint.with_name("small.py")
    before = config.read_text()
    mmir_json("test", config, seg_checkpoint, "--tta")
    assert config.read_text() == before


def test_a_seed_repeats_a_run_and_another_does_not(seg_config, tmp_path):
    def run(name, seed):
        options = ("--work-dir", tmp_path / name, "--seed", seed, "--deterministic")
        mmir_json("train", seg_config, *options)
        assert list((tmp_path / name).glob("*/vis_data/scalars.json"))  # not the last run's
        return weights(tmp_path / name / "epoch_2.pth")

    try:
        first = run("a", 1)
        assert same(first, run("b", 1))
        assert not same(first, run("c", 2))
    finally:
        torch.use_deterministic_algorithms(False)


def test_validation_comes_from_the_training_list_whatever_the_seed(seg_config, scenes, tmp_path):
    from mmengine.registry import DATASETS

    from mmir_plugin.toolbox.configs import load_config
    from mmir_plugin.toolbox.overrides import add_validation

    config = load_config(seg_config)
    add_validation(config, 0.25)
    train, val = (
        {info["img_id"] for info in DATASETS.build(loader.dataset).load_data_list()}
        for loader in (config.train_dataloader, config.val_dataloader)
    )
    assert len(val) == 3 and not train & val
    assert train | val == set((scenes / "train.txt").read_text().split())

    mmir_json("train", seg_config, "--work-dir", tmp_path, "--val-share", 0.25)
    assert len(list(tmp_path.glob("best_IoU_*.pth"))) == 1


def test_warm_up_leaves_the_final_convolution_alone_until_its_share_is_over(seg_config, tmp_path):
    options = ["train_cfg.max_epochs=3", "model.decode_head.warmup_share=0.67", "custom_hooks=[]"]
    options.append("optim_wrapper.optimizer.weight_decay=0")
    mmir_json("train", seg_config, "--work-dir", tmp_path, "--cfg-options", *options)
    biases = [weights(tmp_path / f"epoch_{n}.pth")["decode_head.final.bias"] for n in (2, 3)]
    assert biases[0] == 0 and biases[1] != 0


def test_the_card_rebuilds_the_network(seg_config, seg_checkpoint):
    from mmseg.apis import init_model

    checkpoint = torch.load(seg_checkpoint, weights_only=True)
    card = Card.from_json(checkpoint["meta"][KEY])
    network = parts.build(card.network).eval()
    network.load_state_dict(checkpoint["state_dict"])
    model = init_model(str(seg_config), str(seg_checkpoint), device="cpu")
    image = torch.randn(2, 3, 37, 21)
    torch.testing.assert_close(network(image), model(image, mode="tensor"), atol=1e-4, rtol=0)
    assert (card.classes, card.size, card.threshold) == (["background", "target"], None, 0.5)


def test_a_16_bit_target_reaches_the_network_through_a_stock_pipeline(tmp_path):
    from mmseg.registry import DATASETS

    frame, mask = np.full((20, 30), 7000, np.uint16), np.zeros((20, 30), np.uint8)
    frame[5:8, 5:8], mask[5:8, 5:8] = 7100, 255
    for folder, pixels in (("images", frame), ("masks", mask)):
        (tmp_path / folder).mkdir()
        Image.fromarray(pixels).save(tmp_path / folder / "a.png")
    (tmp_path / "one.txt").write_text("a")
    steps = [dict(type=name) for name in ("LoadImageFromFile", "LoadAnnotations")]
    steps.append(dict(type="mmseg.PackSegInputs"))
    config = dict(type="IRSTDDataset", data_root=tmp_path, split="one.txt", pipeline=steps)
    sample = DATASETS.build(config)[0]
    assert sample["inputs"][0, 6, 6] - sample["inputs"][0, 0, 0] > 50
    assert sample["data_samples"].gt_sem_seg.data.sum() == 9


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--data-root", "nowhere"], "nowhere"),
        (["--cfg-options", "model.backbone.type=Typo"], "Typo"),
        (["--cfg-options", "model.backbone.colour=1"], "colour"),
        (["--cfg-options", "model.neck.0.in_channels=[3,8,9,16]"], "in_channels=[3, 8, 8, 16]"),
        (["--cfg-options", "load_from=nothing.pth"], "nothing.pth"),
        (["--val-share", "2"], "--val-share"),
        (["--cfg-options", "max_epochs=1"], "train_cfg.max_epochs"),
        (["--cfg-options", "train_dataloader.batch_size=64"], "batch_size"),
        (["--cfg-options", "optim_wrapper.optimizer.lr=abc"], "adam"),
        (["--launcher", "pytorch"], "dist_train.sh"),
        (["--seed", "-1"], "Seed"),
    ],
)
def test_a_mistake_gets_one_message(seg_config, options, cause):
    assert cause in mmir_error("train", seg_config, *options)
