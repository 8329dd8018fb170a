"""Packed weights, which the shipped model is stored as."""

import numpy as np
import pytest
import torch

from mmir_plugin import load_model
from mmir_plugin.nn.weights import pack, read_checkpoint
from mmir_plugin.zoo.card import KEY, Card
from tests.helpers import mmir_error, mmir_json


@pytest.fixture(scope="module")
def packed(seg_checkpoint, tmp_path_factory):
    path = tmp_path_factory.mktemp("packed") / "model.SafeTensors"
    mmir_json("export", seg_checkpoint, path)
    return path


def test_they_predict_and_test_as_the_checkpoint_does(packed, seg_checkpoint, seg_config, scenes):
    frame = next(scenes.glob("images/*.png"))
    found, expected = (load_model(path)(frame).probability for path in (packed, seg_checkpoint))
    np.testing.assert_allclose(found, expected, atol=0.01)
    found, expected = (mmir_json("test", seg_config, path) for path in (packed, seg_checkpoint))
    assert found["IoU"] == pytest.approx(expected["IoU"], abs=1)


def test_what_half_precision_cannot_hold_is_kept_whole(packed, tmp_path):
    card = Card.from_json(read_checkpoint(packed)["meta"][KEY])
    weights = dict(huge=torch.full((2, 2), 1e6), variance=torch.tensor([1e-9]))
    weights["steps"] = torch.tensor(100_001)
    (tmp_path / "a.safetensors").write_bytes(pack(weights, card))
    found = read_checkpoint(tmp_path / "a.safetensors")["state_dict"]
    torch.testing.assert_close(found, weights, rtol=0, atol=0)


def test_a_cut_off_file_is_refused(packed, scenes, tmp_path):
    (cut := tmp_path / "cut.safetensors").write_bytes(packed.read_bytes()[:-10])
    assert "cut off" in mmir_error("predict", cut, scenes / "images", "--out", tmp_path / "out")
