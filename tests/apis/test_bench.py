import pytest

from mmir_plugin.apis import bench
from tests.helpers import mmir, mmir_error, mmir_json


def test_jobs_take_turns_and_the_warm_up_is_left_out(monkeypatch):
    clock, calls = [0.0], []

    def job(name, durations):
        def run():
            calls.append(name)
            clock[0] += durations.pop(0)

        return run

    monkeypatch.setattr(bench.time, "perf_counter", lambda: clock[0])
    jobs = {"a": job("a", [90, 1, 5, 2]), "b": job("b", [70, 4, 4, 9])}
    assert bench.median_seconds(jobs, 3) == {"a": 2, "b": 4}
    assert calls == ["a", "b"] * 4


def test_every_float32_path_gives_the_plain_outputs(seg_checkpoint):
    result = mmir_json("bench", seg_checkpoint, "--rounds", 1)
    paths = result["paths"]
    for name in ("default", "export, ONNX Runtime", "export, OpenVINO"):
        assert 0 < paths[name]["difference"] < 1e-3
        ratio = paths["plain"]["milliseconds"] / paths[name]["milliseconds"]
        assert paths[name]["times_plain"] == pytest.approx(ratio)


def test_the_detector_is_timed_beside_transformers(det_checkpoint):
    assert "transformers RT-DETR-R18" in mmir("bench", det_checkpoint, "--rounds", 1).out


def test_an_unknown_model_is_named():
    assert "mdafnot" in mmir_error("bench", "mdafnot")
