"""The shipped model, by name, wherever a checkpoint goes."""

from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from mmir_plugin import config_path, load_model
from mmir_plugin.data.synthetic import write_infrared_scenes
from mmir_plugin.zoo.shipped import NAMES, model_path
from tests.helpers import mmir, mmir_error, mmir_json

NAME = "mdafnet-irstd1k"
CONFIG = "mdafnet/mdafnet_irstd1k.py"


@pytest.fixture(scope="module")
def model():
    return load_model(NAME)


def sky(dtype, level, noise, peak=0):
    y, x = np.mgrid[:96, :128]
    spot = peak * np.exp(-((y - 30) ** 2 + (x - 80) ** 2) / (2 * 1.5**2))
    return np.random.default_rng(0).normal(level + spot, noise).round().astype(dtype)


@pytest.mark.parametrize("camera", [(np.uint8, 80, 2, 90), (np.uint16, 7000, 5, 200)])
def test_it_finds_a_spot_and_nothing_in_an_empty_sky(model, camera):
    (found,) = model(sky(*camera)).detections
    assert found["centroid"] == pytest.approx([80, 30], abs=1)
    assert not model(sky(*camera[:3])).detections


def test_it_is_small_and_in_the_model_index():
    assert model_path(NAME).stat().st_size <= 10_000_000
    index = yaml.safe_load(Path(config_path(CONFIG)).with_name("metafile.yml").read_text())
    assert {entry["Name"] for entry in index["Models"] if "Weights" in entry} == set(NAMES)


def test_test_scores_it_as_predict_and_score_do(tmp_path):
    write_infrared_scenes(scenes := tmp_path / "scenes", train=1, test=4, size=128, seed=0)
    options = ("--work-dir", tmp_path / "run", "--cfg-options", "test_dataloader.num_workers=0")
    tested = mmir_json("test", CONFIG, NAME, "--data-root", scenes, *options)
    mmir_json("predict", NAME.upper(), scenes / "images", "--out", tmp_path / "out")
    scored = mmir_json("score", "irstd", tmp_path / "out/masks", "--data-root", scenes)
    assert tested["IoU"] == scored["IoU"] > 50


def test_mmsegs_own_loader_takes_the_name(model):
    from mmengine.runner import load_checkpoint
    from mmseg.registry import MODELS

    from mmir_plugin.toolbox.configs import load_config

    built = MODELS.build(load_config(CONFIG).model).eval()
    load_checkpoint(built, NAME)
    frame = sky(np.uint8, 80, 2, 90)
    batch = built.data_preprocessor(dict(inputs=[torch.from_numpy(frame).expand(3, -1, -1)]))
    found = built(batch["inputs"], mode="tensor").sigmoid()[0, 0].detach()
    np.testing.assert_allclose(found, model(frame).probability, atol=1e-3)


def test_its_export_finds_the_same_pixels(model, tmp_path):
    mmir_json("export", NAME, tmp_path / "model.onnx")
    frame = sky(np.uint8, 80, 2, 90)
    found = load_model(tmp_path / "model.onnx")(frame).probability
    np.testing.assert_allclose(found, model(frame).probability, atol=1e-3)


def test_fine_tuning_starts_from_it(model, scenes, tmp_path):
    options = ["train_cfg.max_epochs=1", "optim_wrapper.optimizer.lr=0.0"]
    options += ["train_dataloader.num_workers=0", "train_dataloader.dataset.times=1"]
    options += ["train_dataloader.dataset.dataset.pipeline.2.size=32"]
    places = ("--data-root", scenes, "--work-dir", tmp_path)
    mmir_json("train", "mdafnet/better/fine_tune.py", *places, "--cfg-options", *options)
    frame = sky(np.uint8, 80, 2, 90)
    found = load_model(tmp_path / "epoch_1.pth")(frame).probability
    np.testing.assert_allclose(found, model(frame).probability, atol=1e-4)


def test_a_file_of_that_name_does_not_replace_it(tmp_path, monkeypatch, caplog):
    shipped = model_path(NAME)
    monkeypatch.chdir(tmp_path)
    (tmp_path / NAME).touch()
    assert model_path(NAME) == shipped and f"./{NAME}" in caplog.text
    assert model_path(model_path(f"./{NAME}")).samefile(tmp_path / NAME)


def test_black_hot_frames_are_found_if_it_is_told_and_else_it_says_so(caplog):
    frame = sky(np.uint8, 80, 2, 90)
    load_model(NAME)([frame, sky(np.uint8, 80, 2)])
    assert not caplog.text
    assert not load_model(NAME)(~frame).detections
    assert "--polarity black-hot" in caplog.text
    (found,) = load_model(NAME, polarity="black-hot")(~frame).detections
    assert found.centroid == pytest.approx([80, 30], abs=1)


def test_telemetry_and_a_hot_deck_do_not_hide_a_target(model):
    frame = sky(np.uint16, 7000, 5, 200)
    telemetry = np.random.default_rng(0).integers(65536, size=(2, 128), dtype=np.uint16)
    for spoilt in (np.vstack([frame, telemetry]), np.vstack([frame, frame[-5:] + 7000])):
        assert [np.round(x.centroid).tolist() for x in model(spoilt).detections] == [[80, 30]]
    below = model(np.vstack([telemetry, frame]))
    assert [np.round(x.centroid).tolist() for x in below.detections] == [[80, 32]]


def test_a_misspelt_name_is_answered_with_the_right_one(tmp_path):
    assert NAME in mmir_error("predict", "mdafnet-irstd", tmp_path, "--out", tmp_path / "out")


def test_it_finds_nuaa_sirsts_targets(model, real_data, tmp_path):
    root = real_data("NUAA-SIRST")
    names = (root / "idx_427/test.txt").read_text().split()[:20]
    (listed := tmp_path / "twenty.txt").write_text("\n".join(names))
    images = [root / f"images/{name}.png" for name in names]
    mmir_json("predict", NAME, *images, "--out", tmp_path / "out")
    scores = mmir_json(
        "score", "irstd", tmp_path / "out/masks", "--data-root", root, "--split", listed
    )
    assert scores["Pd"] >= 85


def test_mmir_models_lists_every_packed_file():
    listed = mmir_json("models")
    files = model_path(NAME).parent.glob("*.safetensors")
    assert set(listed) == {file.stem for file in files}
    assert listed[NAME]["classes"] == ["background", "target"]
    assert all(
        model["megabytes"] <= 30 and name in mmir("models").out for name, model in listed.items()
    )
