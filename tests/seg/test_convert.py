from pathlib import Path

import numpy as np
import pytest
import torch
from mmseg.apis import init_model

from mmir_plugin import config_path
from tests.expected.release_weights import release_state_dict
from tests.helpers import mmir_error, mmir_json


@pytest.mark.parametrize(
    ("wrapper", "prefix"), [(None, ""), ("state_dict", ""), ("net", "module.")]
)
def test_a_converted_checkpoint_gives_the_releases_logits_in_mmseg(tmp_path, wrapper, prefix):
    theirs = {prefix + name: torch.tensor(value) for name, value in release_state_dict().items()}
    # Their training script saves its best IoU beside the weights, as a NumPy scalar.
    torch.save({wrapper: theirs, "iou": np.float64(0.7)} if wrapper else theirs, tmp_path / "a.pkl")
    config = mmir_json("convert", tmp_path / "a.pkl", tmp_path / "b.pth")["config"]

    model = init_model(config_path(config), str(tmp_path / "b.pth"), device="cpu")
    expected = np.load(Path(__file__).parents[1] / "expected/mdafnet_release.npz")
    with torch.no_grad():
        logits = model(torch.tensor(expected["image"]), mode="tensor")
    np.testing.assert_allclose(logits, expected["final"], atol=1e-4, rtol=0)


def test_other_files_are_refused(tmp_path):
    torch.save({"weight": torch.zeros(1)}, tmp_path / "a.pth")
    assert "a.pth" in mmir_error("convert", tmp_path / "a.pth", tmp_path / "b.pth")
    assert not (tmp_path / "b.pth").exists()
