import pytest
import torch

from mmir_plugin.bench import timing
from mmir_plugin.bench.subject import Subject
from mmir_plugin.deploy.pytorch import PyTorchRuntime
from mmir_plugin.packages import installed
from tests.helpers import mmir, mmir_error, mmir_json


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr("mmir_plugin.bench.subject._INFRARED_SIZE", (64, 64))
    monkeypatch.setattr("mmir_plugin.bench.scoring._SIZE", 128)
    monkeypatch.setitem(timing._MATRIX_SIDES, "cpu", 64)


def test_jobs_take_turns_and_the_warm_up_is_left_out(monkeypatch):
    clock, calls = [0.0], []

    def job(name, durations):
        def run():
            calls.append(name)
            clock[0] += durations.pop(0)

        return run

    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])
    jobs = {"a": job("a", [90, 1, 5, 2]), "b": job("b", [70, 4, 4, 9])}
    assert timing.median_seconds(jobs, 3) == {"a": 2, "b": 4}
    assert calls == ["a", "b"] * 4


def test_every_path_of_every_work_agrees_with_the_plain_one(seg_checkpoint):
    options = ["--work", "network", "predict", "score", "--batch", 2, "--frames", 5, "--rounds", 1]
    result = mmir_json("bench", seg_checkpoint, *options)
    paths = result["network, batch 2"]["paths"]
    onnx_runtime = ["ONNX Runtime"] if installed("onnxruntime") else []
    for name in ("folded", *onnx_runtime, "OpenVINO, float32, any shape"):
        assert 0 < paths[name]["difference"] < 1e-3
        ratio = paths["plain"]["milliseconds"] / paths[name]["milliseconds"]
        assert paths[name]["times_plain"] == pytest.approx(ratio)
    assert result["predict"]["paths"]["tuned"]["agrees"]
    assert result["score"]["paths"]["ours, files"]["agrees"]


@pytest.mark.parametrize("fault", [1.0, float("nan")])
def test_a_path_that_disagrees_fails_the_command(fault, seg_config, monkeypatch):
    call = PyTorchRuntime.__call__

    def faulty(self, images):
        return (call(self, images)[0] + (fault if self.layout == torch.channels_last else 0),)

    monkeypatch.setattr(PyTorchRuntime, "__call__", faulty)
    monkeypatch.setattr("mmir_plugin.bench.network.installed", lambda _: False)
    outcome = mmir("bench", seg_config, "--rounds", 1)
    assert outcome.status == 1
    assert [line.split()[0] for line in outcome.out.splitlines() if "DISAGREES" in line] == [
        "folded"
    ]


def test_an_untrained_detector_is_timed_beside_transformers(det_config, monkeypatch):
    monkeypatch.setattr("mmir_plugin.bench.network.installed", lambda _: False)
    assert not Subject.open(det_config).trained
    paths = mmir_json("bench", det_config, "--rounds", 1)["network"]["paths"]
    assert list(paths) == ["plain", "folded", "transformers RT-DETR-R18"]


def test_training_that_disagrees_fails_the_command(monkeypatch):
    def bench_training(model, *, device, steps, batch_size, paths):
        assert (model, device, steps, batch_size, paths) == ("sfe-detr", "cuda:1", 7, None, [])
        return {"paths": {"tuned": {"seconds_a_step": 0.25, "agrees": False}}, "failed": True}

    monkeypatch.setattr("mmir_plugin.bench.training.bench_training", bench_training)
    outcome = mmir("bench", "sfe-detr", "--work", "train", "--device", "cuda:1", "--steps", 7)
    assert outcome.status == 1
    assert "seconds_a_step 0.25   DISAGREES" in outcome.out


def test_mistakes_are_named():
    assert "mdafnot" in mmir_error("bench", "mdafnot")
    assert "--batch must be at least 1" in mmir_error("bench", "--batch", 4, 0)
    assert "--device cpu" in mmir_error("bench", "--device", "cuda:99")
