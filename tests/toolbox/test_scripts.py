"""The toolboxes' own scripts and Python calls, on our configs and checkpoints."""

import json
import re
import subprocess
import sys
from pathlib import Path

import mmdet.apis
import mmseg.apis
import numpy as np
import pytest
from PIL import Image

from tests.helpers import mmir, mmir_error, mmir_json


def script(toolbox, name, *arguments):
    """Runs it as shipped, so that `custom_imports` alone has to load the plugin."""
    path = Path(toolbox.__path__[0], ".mim/tools", name)
    command = [sys.executable, path, *arguments]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


@pytest.fixture(autouse=True)
def keep_argv(monkeypatch):
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    monkeypatch.setenv("MPLBACKEND", "agg")


def logged(name, log):
    return float(re.findall(rf"\b{name}'?: ([\d.]+)", log)[-1])


def test_mmseg_train_with_amp_and_tensorboard(seg_config, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    backend = "visualizer.vis_backends.0.type=TensorboardVisBackend"
    options = ("--work-dir", tmp_path, "--amp", "--cfg-options", backend)
    log = script(mmseg, "train.py", seg_config, *options)
    events = EventAccumulator(str(next(tmp_path.glob("*/vis_data")))).Reload()
    assert events.Scalars("loss")[-1].value == pytest.approx(logged("loss", log), abs=1e-4)
    assert (tmp_path / "epoch_2.pth").exists()


@pytest.mark.parametrize("tta", [(), ("--tta",)])
def test_mmseg_test(seg_config, seg_checkpoint, tmp_path, tta):
    expected = mmir_json("test", seg_config, seg_checkpoint, *tta)
    options = ("--out", tmp_path / "out", "--show-dir", tmp_path / "show", *tta)
    script(mmseg, "test.py", seg_config, seg_checkpoint, *options)
    assert json.loads((tmp_path / "out/scores.json").read_text())["IoU"] == expected["IoU"]
    assert len(list((tmp_path / "show").rglob("*.png"))) == 5


def test_mmseg_inference_reads_16_bits(seg_config, seg_checkpoint, scenes, tmp_path):
    mmir_json("test", seg_config, seg_checkpoint, "--out", tmp_path)
    saved = max((tmp_path / "masks").iterdir(), key=lambda path: np.sum(Image.open(path)))
    expected = np.asarray(Image.open(saved)) > 0
    assert expected.any()
    pixels = np.asarray(Image.open(scenes / "images" / saved.name)).astype(np.uint16)
    Image.fromarray(pixels).save(tmp_path / "deep.png")

    model = mmseg.apis.init_model(str(seg_config), str(seg_checkpoint), device="cpu")
    inferencer = mmseg.apis.MMSegInferencer(str(seg_config), str(seg_checkpoint), device="cpu")
    for source in (str(tmp_path / "deep.png"), pixels):
        assert (
            mmseg.apis.inference_model(model, source).pred_sem_seg.data[0].numpy() == expected
        ).all()
        assert (inferencer(source)["predictions"] == expected).all()


def test_mmdet_train_scales_the_rate_and_its_log_can_be_analysed(det_config, tmp_path):
    options = ("--work-dir", tmp_path, "--auto-scale-lr", "--cfg-options", "param_scheduler=None")
    log = script(mmdet, "train.py", det_config, *options, "default_hooks.checkpoint=None")
    (scalars,) = tmp_path.glob("*/vis_data/scalars.json")
    assert json.loads(scalars.read_text().splitlines()[0])["lr"] == pytest.approx(1e-6 * 2 / 8)
    assert logged("loss_cls", log) > 0
    assert (
        "average iter time"
        in mmir("run", "mmdet", "analyze_logs.py", "cal_train_time", scalars).out
    )


def test_mmdet_test_eval_metric_and_confusion_matrix(det_config, det_checkpoint, tmp_path):
    expected = mmir_json("test", det_config, det_checkpoint)
    assert expected["R"] > 0
    dump = tmp_path / "results.pkl"
    log = mmir("run", "mmdet", "test.py", det_config, det_checkpoint, "--out", dump).out
    offline = script(mmdet, "analysis_tools/eval_metric.py", det_config, dump)
    for output in (log, offline):
        assert logged("mAP50", output) == pytest.approx(expected["mAP50"], abs=1e-3)
    mmir("run", "mmdet", "confusion_matrix.py", det_config, dump, tmp_path, "--score-thr", 0)
    assert (tmp_path / "confusion_matrix.png").exists()


def test_mmdet_browse_dataset(det_config, tmp_path):
    mmir("run", "mmdet", "browse_dataset.py", det_config, "--output-dir", tmp_path, "--not-show")
    assert [Image.open(path).size for path in tmp_path.iterdir()] == [(64, 64)] * 4


def test_mmdet_inference(det_config, det_checkpoint, faces, tmp_path):
    mmir_json("test", det_config, det_checkpoint, "--out", tmp_path)
    image = json.loads((faces / "test.json").read_text())["images"][0]
    found = json.loads((tmp_path / "detections.json").read_text())
    expected = sorted(entry["bbox"][0] for entry in found if entry["image_id"] == image["id"])
    path = faces / "images" / image["file_name"]

    model = mmdet.apis.init_detector(str(det_config), str(det_checkpoint), device="cpu")
    inferencer = mmdet.apis.DetInferencer(str(det_config), str(det_checkpoint), device="cpu")
    for source in (str(path), np.asarray(Image.open(path))[..., ::-1]):
        direct = mmdet.apis.inference_detector(model, source).pred_instances.bboxes
        for boxes in (direct, inferencer(source)["predictions"][0]["bboxes"]):
            np.testing.assert_allclose(np.sort(np.asarray(boxes)[:, 0]), expected, atol=0.01)


def test_an_unknown_script_is_named():
    assert "tset.py" in mmir_error("run", "mmdet", "tset.py")
