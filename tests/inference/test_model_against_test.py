"""Prediction from a checkpoint's card gives what `mmir test` gives from its config."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

from mmir_plugin import load_model
from mmir_plugin.data.irstd.masks import read_mask
from mmir_plugin.data.synthetic import write_infrared_scenes
from mmir_plugin.metrics.boxes import corners_to_sizes
from tests.helpers import mmir, mmir_json


def test_masks_and_their_figures(seg_config, seg_checkpoint, scenes, tmp_path):
    tested = mmir_json("test", seg_config, seg_checkpoint, "--out", tmp_path / "test")
    assert mmir("predict", seg_checkpoint, scenes / "images", "--out", tmp_path / "p").status == 0
    scored = mmir_json(
        "score", "irstd", tmp_path / "p/masks", "--data-root", scenes, "--split", "test"
    )
    assert tested["IoU"] > 0
    for figure in ("IoU", "nIoU", "Pd", "Fa"):
        assert scored[figure] == tested[figure]
    for path in (tmp_path / "test/masks").iterdir():
        assert (read_mask(tmp_path / "p/masks" / path.name) == read_mask(path)).all()


def test_boxes_and_their_figures(det_config, det_checkpoint, faces, tmp_path):
    tested = mmir_json("test", det_config, det_checkpoint, "--out", tmp_path / "test")
    expected = json.loads((tmp_path / "test/detections.json").read_text())
    images = json.loads((faces / "test.json").read_text())["images"]
    paths = [next(faces.rglob(image["file_name"])) for image in images]

    predictions = load_model(det_checkpoint, threshold=0, tile=0)(paths)
    found = [box for prediction in predictions for box in prediction.detections]
    boxes = corners_to_sizes(np.array([box["box"] for box in found]))
    np.testing.assert_allclose(boxes, [box["bbox"] for box in expected], atol=1e-3)
    assert [box["score"] for box in found] == pytest.approx(
        [box["score"] for box in expected], abs=1e-5
    )

    outcome = mmir("predict", det_checkpoint, *paths, "--out", tmp_path / "p", "--threshold", 0)
    assert outcome.status == 0
    results = tmp_path / "p/results.jsonl"
    scored = mmir_json("score", "boxes", results, "--annotations", faces / "test.json")
    assert scored["mAP50"] == pytest.approx(tested["mAP50"]) and tested["mAP50"] > 0


def test_a_frame_larger_than_the_models_view_is_tested_as_it_is_predicted(
    seg_config, seg_checkpoint, tmp_path
):
    write_infrared_scenes(root := tmp_path / "large", train=1, test=1, size=560, seed=0)
    mmir_json("test", seg_config, seg_checkpoint, "--data-root", root, "--out", tmp_path / "out")
    tested = np.array(Image.open(tmp_path / "out/probabilities/test_0000.png")) / 65535
    frame = root / "images/test_0000.png"
    tiled, whole = (load_model(seg_checkpoint, tile=x)(frame).probability for x in (None, 0))
    assert np.abs(tested - tiled).max() < 1e-4 < np.abs(tested - whole).max()

    test = ("test", seg_config, seg_checkpoint, "--data-root", root)
    mmir_json(*test, "--out", tmp_path / "whole", "--tile", 0)
    tested = np.array(Image.open(tmp_path / "whole/probabilities/test_0000.png")) / 65535
    assert np.abs(tested - whole).max() < 1e-4

    checkpoint = torch.load(seg_checkpoint)
    card = json.loads(checkpoint["meta"]["mmir_card"]) | {"view": 768}
    checkpoint["meta"]["mmir_card"] = json.dumps(card)
    torch.save(checkpoint, wide := tmp_path / "wide.pth")
    mmir_json("test", seg_config, wide, "--data-root", root, "--out", tmp_path / "wide")
    tested = np.array(Image.open(tmp_path / "wide/probabilities/test_0000.png")) / 65535
    assert np.abs(tested - whole).max() < 1e-4


def test_weights_without_their_notes_can_be_tested(seg_config, seg_checkpoint, tmp_path):
    torch.save(torch.load(seg_checkpoint) | {"meta": None}, bare := tmp_path / "bare.pth")
    assert mmir_json("test", seg_config, bare) == mmir_json("test", seg_config, seg_checkpoint)


def test_predict_takes_a_pil_image(seg_checkpoint, scenes):
    model, path = load_model(seg_checkpoint), scenes / "images/test_0000.png"
    with Image.open(path) as image:
        np.testing.assert_array_equal(model.predict(image).probability, model(path).probability)
