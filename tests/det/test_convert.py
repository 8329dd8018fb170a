import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from mmir_plugin import config_path
from tests.helpers import mmir_error, mmir_json
from tests.nn.sfe_detr.transformers_rtdetr import their_model

# isort: split
from mmdet.apis import DetInferencer, init_detector

NAMES = {0: "head", 1: "helmet"}


@pytest.fixture(scope="module")
def theirs():
    return their_model(id2label=NAMES, num_queries=30, decoder_layers=2)


@pytest.fixture(scope="module")
def folder(theirs, tmp_path_factory):
    theirs.save_pretrained(path := tmp_path_factory.mktemp("theirs"))
    return path


@pytest.fixture(scope="module")
def converted(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("ours") / "rtdetr.pth"
    return out, mmir_json("convert", folder, out)["config"]


@torch.no_grad()
def test_the_named_config_gives_their_outputs_in_mmdet(theirs, converted):
    checkpoint, fits = converted
    name, _, *flags = fits.split()
    options = {key: int(value) for key, value in (flag.split("=") for flag in flags)}
    model = init_detector(config_path(name), str(checkpoint), "random", "cpu", options)
    assert model.dataset_meta["classes"] == ["head", "helmet"]
    images = torch.rand(1, 3, 96, 128)
    expected = theirs(images)
    found = model(images, mode="tensor")
    assert_close(found, (expected.logits, expected.pred_boxes), atol=1e-4, rtol=0)


def test_mmdets_inferencer_needs_only_the_checkpoint(converted):
    inferencer = DetInferencer(weights=str(converted[0]), device="cpu", show_progress=False)
    (found,) = inferencer(np.full((50, 80, 3), 99, np.uint8))["predictions"]
    assert len(found["bboxes"]) == 30
    assert (np.array(found["bboxes"]) <= [80, 50, 80, 50]).all()


@pytest.mark.parametrize("spelling", ["saved", "in memory"])
def test_a_bin_file_without_its_config_gives_the_same_weights(
    theirs, folder, converted, tmp_path, spelling
):
    saved = load_file(folder / "model.safetensors")
    torch.save(saved if spelling == "saved" else theirs.state_dict(), tmp_path / "a.bin")
    assert "num_classes=2" in mmir_json("convert", tmp_path / "a.bin", tmp_path / "b.pth")["config"]
    found, expected = (torch.load(path) for path in (tmp_path / "b.pth", converted[0]))
    assert_close(found["state_dict"], expected["state_dict"], atol=0, rtol=0)
    assert found["meta"]["dataset_meta"]["classes"] == ["class_0", "class_1"]


def test_what_cannot_be_converted_is_refused_with_the_reason(folder, tmp_path):
    def refusal(source):
        message = mmir_error("convert", source, tmp_path / "out.pth")
        assert not (tmp_path / "out.pth").exists()
        return message

    assert "holds no model.safetensors" in refusal(tmp_path)
    (tmp_path / "cut.safetensors").write_bytes(b"\x10\0\0")
    assert "cut off" in refusal(tmp_path / "cut.safetensors")

    weights = load_file(folder / "model.safetensors")
    weights["model.enc_output.0.weight"] = torch.zeros(384, 384)
    torch.save(weights, tmp_path / "pytorch_model.bin")
    assert "[384, 384] in the checkpoint" in refusal(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"activation_function": "relu"}))
    assert "activation_function is 'relu'" in refusal(tmp_path)
