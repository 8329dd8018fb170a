"""What release 0.2.0 stored still opens, and means what it did."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from mmir_plugin import load_model
from mmir_plugin.apis.reports import compare
from tests.deploy.cases import both_runtimes
from tests.helpers import mmir_json

FILES = Path(__file__).with_name("0.2.0")


def assert_predicts_as_then(name, tolerance, **options):
    found = load_model(FILES / name, **options)(FILES / "frame.png")
    np.testing.assert_allclose(
        found.probability, np.load(FILES / "probability.npy"), atol=tolerance
    )
    assert found.detections


@pytest.mark.parametrize(("name", "tolerance"), [("pth", 1e-4), ("safetensors", 1e-2)])
def test_its_weights_predict_as_they_did(name, tolerance):
    assert_predicts_as_then(f"mdafnet.{name}", tolerance)


@both_runtimes
def test_its_export_predicts_as_it_did(runtime):
    assert_predicts_as_then("mdafnet.onnx", 1e-4, runtime=runtime)


def test_its_run_resumes(scenes, tmp_path):
    options = ("--data-root", scenes, "--work-dir", tmp_path, "--resume", FILES / "mdafnet.pth")
    mmir_json("train", FILES / "mdafnet.py", *options, "--cfg-options", "train_cfg.max_epochs=41")
    (saved,) = tmp_path.glob("*.pth")
    assert torch.load(saved)["optimizer"]["state"][0]["step"] == 40 + 3


def test_its_detector_finds_the_same_boxes():
    found = load_model(FILES / "detector.safetensors", threshold=0)(FILES / "faces/test_0000.png")
    then = json.loads((FILES / "results.jsonl").read_text())["detections"]
    rows = [[[*one["box"], 1e3 * one["score"]] for one in x] for x in (found.detections, then)]
    np.testing.assert_allclose(*rows, atol=1e-2)


def test_its_results_are_scored(tmp_path):
    box = json.loads((FILES / "results.jsonl").read_text())["detections"][0]["box"]
    labels = json.loads((FILES / "faces/test.json").read_text())
    sized = [*box[:2], box[2] - box[0], box[3] - box[1]]
    labels["annotations"] = [labels["annotations"][0] | {"bbox": sized}]
    (path := tmp_path / "labels.json").write_text(json.dumps(labels))
    assert mmir_json("score", "boxes", FILES / "results.jsonl", "--annotations", path)["mAP50"] > 99


def test_its_report_gives_the_same_table(tmp_path):
    compare([("mdafnet, mdafnet", FILES / "report")], tmp_path)
    assert (tmp_path / "table.md").read_bytes() == (FILES / "report/table.md").read_bytes()
