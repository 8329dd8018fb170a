"""The crop recipe's parts: mined false alarms, held gates and mosaics."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import measure

from mmir_plugin import load_model
from mmir_plugin.data.irstd import find_samples
from mmir_plugin.data.irstd.masks import read_mask
from mmir_plugin.nn.mdafnet import augment
from mmir_plugin.seg.hooks import PLACES, false_alarms
from tests.helpers import mmir_json

RECIPE = """
_base_ = {base!r}
model = dict(hold_gates=True, mosaic=2)
custom_hooks = [dict(type="FalseAlarmMiningHook", at=[0.5])]
tuning = dict(bfloat16=False)
"""


@given(st.integers(0, 1000), st.sampled_from([0, 0.005, 0.05]))
def test_false_alarms_are_the_peaks_of_blobs_far_from_targets(seed, density):
    random = np.random.default_rng(seed)
    probability = (random.uniform(0.1, 1, (40, 50)) * (random.random((40, 50)) < density)).astype(
        "f"
    )
    mask = (random.random((40, 50)) < 0.002).astype(np.uint8)
    expected = []
    for blob in measure.regionprops(measure.label(probability > 0)):
        if (np.abs(blob.coords[:, None] - np.argwhere(mask)).max(2) > 4).all():
            expected.append(max((probability[y, x], y, x) for y, x in blob.coords))
    surest = [[y, x, peak] for peak, y, x in sorted(expected, reverse=True)[:PLACES]]
    assert false_alarms(probability, mask).tolist() == surest


@pytest.fixture
def recipe(seg_config, tmp_path):
    path = tmp_path / "recipe.py"
    path.write_text(RECIPE.format(base=str(seg_config)))
    return path


def test_crops_aim_at_what_the_model_got_wrong_also_after_a_resume(
    recipe, seg_checkpoint, scenes, tmp_path, monkeypatch
):
    aims, draw = [], augment._random_false_alarm
    monkeypatch.setattr(augment, "_random_false_alarm", lambda x: aims.append(x) or draw(x))
    options = ["--work-dir", tmp_path, "--cfg-options", f"load_from={seg_checkpoint}"]
    options += ["train_dataloader.dataset.pipeline.2.aimed=0", "optim_wrapper.optimizer.lr=0.0"]
    options += ["model.norm_eval=True", "custom_hooks.0.at=[0]"]
    model, samples = load_model(seg_checkpoint), find_samples(scenes, "train")
    maps = [model(sample.image).probability for sample in samples]
    monkeypatch.setattr("mmir_plugin.seg.hooks._LEAST_PROBABILITY", np.quantile(maps, 0.8))
    mmir_json("train", recipe, *options, "train_cfg.max_epochs=1")
    places = torch.load(tmp_path / "epoch_1.pth")["false_alarms"]
    assert aims and places.any()

    for sample, probability, found in zip(samples, maps, places.numpy(), strict=True):
        expected = false_alarms(probability, read_mask(sample.mask))
        np.testing.assert_allclose(found[found[:, 2] > 0], expected, atol=1e-4)

    aims.clear()
    mmir_json("train", recipe, "--resume", *options)
    assert aims
    assert torch.equal(torch.load(tmp_path / "epoch_2.pth")["false_alarms"], places)


@pytest.mark.parametrize("held", [True, False])
def test_with_held_gates_far_pixels_change_nothing(recipe, tmp_path, held):
    options = ("--cfg-options", f"model.hold_gates={held}", "custom_hooks=[]")
    mmir_json("train", recipe, "--work-dir", tmp_path, *options)
    model = load_model(tmp_path / "epoch_2.pth")
    frame = np.random.default_rng(0).integers(40, 60, (32, 320), np.uint8)
    before = model(frame).probability[:, :16]
    frame[:, -16:] = 255
    assert np.array_equal(model(frame).probability[:, :16], before) == held
