"""`mmir export`, and its files in both runtimes."""

import os
import sys

import numpy as np
import onnx
import pytest
import torch
from mmseg.registry import MODELS

from mmir_plugin import load_model
from mmir_plugin.data.media.images import read_image
from mmir_plugin.errors import InputError
from mmir_plugin.inference.load import open_runtime
from tests.deploy.cases import both_runtimes, images, imported_by, needs_onnx_runtime, untrained
from tests.helpers import SMALL_MDAFNET, mmir_error, mmir_json


@pytest.fixture(scope="module")
def seg_export(seg_checkpoint, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "new folder" / "红外.ONNX"
    mmir_json("export", seg_checkpoint, path)
    return path


@pytest.fixture(scope="module")
def det_export(det_checkpoint, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "faces.onnx"
    assert mmir_json("export", det_checkpoint, path, "--queries", 20)["input"].endswith("64 x 64")
    return path


@both_runtimes
def test_mdafnet_takes_any_batch_and_size(runtime, seg_export, seg_checkpoint):
    export, source = open_runtime(seg_export, runtime=runtime), open_runtime(seg_checkpoint)
    assert export.card == source.card
    for shape in [(1, 1, 1), (2, 3, 50), (1, 37, 4), (3, 41, 67), (1, 128, 96)]:
        (found,), (expected,) = export(images(*shape)), source(images(*shape))
        assert found.shape == (shape[0], 1, *shape[1:])
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


@both_runtimes
def test_the_detector_takes_any_batch(runtime, det_export, det_checkpoint):
    export = open_runtime(det_export, runtime=runtime)
    source = open_runtime(det_checkpoint, queries=20)
    assert export.card == source.card
    for batch in (images(1, 64, 64), images(3, 64, 64)):
        for found, expected in zip(export(batch), source(batch), strict=True):
            np.testing.assert_allclose(np.sort(found, 1), np.sort(expected, 1), atol=1e-3)


@both_runtimes
def test_an_export_marks_the_checkpoints_pixels(runtime, seg_export, seg_checkpoint, scenes):
    frames = [read_image(path) for path in sorted((scenes / "images").iterdir())]
    found = [x.mask for x in load_model(seg_export, runtime=runtime)(frames)]
    expected = [x.mask for x in load_model(seg_checkpoint)(frames)]
    assert np.any(expected)
    np.testing.assert_array_equal(found, expected)


def test_an_export_is_one_standard_file_that_explains_itself(seg_export, det_export):
    for path, phrase in ((seg_export, "any height and width"), (det_export, "height 64")):
        assert list(path.parent.iterdir()) == [path]
        model = onnx.load_from_string(path.read_bytes())
        onnx.checker.check_model(model)
        assert [(x.domain, x.version) for x in model.opset_import] == [("", 17)]
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        assert phrase in metadata["preprocessing"]
        assert "sigmoid" in metadata["postprocessing"]


@both_runtimes
def test_running_an_export_imports_no_pytorch_and_no_telemetry(runtime, seg_export):
    modules = imported_by(seg_export, runtime=runtime)
    assert runtime in modules
    assert not modules & {"torch", "mmengine", "onnx", "openvino_telemetry"}


@needs_onnx_runtime
def test_onnx_runtimes_telemetry_is_switched_off(seg_export, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    open_runtime(seg_export, runtime="onnxruntime")
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_a_stock_segmentor_exports_with_maps_that_are_odd_or_too_small_to_reflect(tmp_path):
    _, config, checkpoint = untrained(tmp_path, "examples/mobilenet_v2_dafe.py")
    mmir_json("export", checkpoint, tmp_path / "stock.onnx", "--config", config)
    export = open_runtime(tmp_path / "stock.onnx", runtime="openvino")
    source = open_runtime(checkpoint, config=config, plain=True)
    for batch in (images(1, 20, 20), images(2, 150, 200)):
        np.testing.assert_allclose(export(batch)[0], source(batch)[0], atol=1e-3)


@MODELS.register_module()
class UsersFusion(torch.nn.Module):
    def __init__(self, habit):
        super().__init__()
        self.habit = habit

    def forward(self, feature, edge):
        if self.habit == "branches" and feature.shape[2] < 20:
            return feature + 50 * edge
        return torch.fft.fft2(feature).real if self.habit == "fft" else feature + edge


def export_variant(folder, habit):
    text = SMALL_MDAFNET + f"model['neck'][0]['fusion'] = dict(type='UsersFusion', habit={habit!r})"
    _, config, checkpoint = untrained(folder, "mdafnet/short/stage1_small_crops.py", text)
    return "export", checkpoint, folder / "variant.onnx", "--config", config


def test_a_users_own_part_exports(tmp_path):
    assert mmir_json(*export_variant(tmp_path, "none"))["task"] == "segmentation"


@pytest.mark.parametrize(
    ("habit", "message"), [("branches", "differs from the checkpoint"), ("fft", "fft_fft2")]
)
def test_a_failed_export_leaves_the_old_file(habit, message, tmp_path, capfd):
    (tmp_path / "variant.onnx").write_text("earlier")
    assert message in mmir_error(*export_variant(tmp_path, habit), "--overwrite")
    assert [path.read_text() for path in tmp_path.glob("*.onnx*")] == ["earlier"]
    assert "Torch IR graph" not in capfd.readouterr().out


def test_a_part_that_converts_wrongly_leaves_the_job_to_pytorch(tmp_path, caplog):
    _, checkpoint, _, _, config = export_variant(tmp_path, "branches")
    frame = np.random.default_rng(0).integers(256, size=(12, 12), dtype=np.uint8)
    fast, usual = (load_model(checkpoint, config=config, device="cpu", fast=x) for x in (1, 0))
    for _ in range(2):
        np.testing.assert_array_equal(fast(frame).probability, usual(frame).probability)
    assert caplog.text.count("only PyTorch can run it") == 1


def test_a_detectors_export_is_tuned_unless_onnx_runtime_is_named(det_export):
    model = load_model(det_export, fast=True, threshold=0)
    assert len(model(np.zeros((50, 70), np.uint8)).detections) == 20
    assert model.runtime.tuned
    with pytest.raises(InputError, match="--fast runs in OpenVINO"):
        load_model(det_export, runtime="onnxruntime", fast=True)


def test_an_export_never_replaces_its_source(seg_checkpoint, seg_export, tmp_path):
    assert "ends in .onnx" in mmir_error("export", seg_checkpoint, seg_checkpoint)
    assert "export already" in mmir_error("export", seg_export, seg_export)
    (tmp_path / "link.pth").symlink_to(seg_checkpoint)
    (tmp_path / "link.onnx").symlink_to(seg_checkpoint)
    assert "itself" in mmir_error("export", tmp_path / "link.pth", tmp_path / "link.onnx")


@both_runtimes
def test_a_damaged_or_foreign_file_is_named(runtime, seg_export, tmp_path):
    whole, path = seg_export.read_bytes(), tmp_path / "bad.onnx"
    for content in (b"", b"some text", whole[: len(whole) // 2]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="cut off or is not an ONNX model"):
            open_runtime(path, runtime=runtime)
    model = onnx.load_from_string(whole)
    for metadata, message in (({}, "no model card"), ({"mmir_card": "{"}, "card is damaged")):
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, path)
        with pytest.raises(InputError, match=message):
            open_runtime(path, runtime=runtime)


@pytest.mark.parametrize("option", ["queries", "config", "device", "runtime"])
def test_options_that_an_export_cannot_honour_are_refused(option, det_export):
    with pytest.raises(InputError, match=f"--{option}"):
        open_runtime(det_export, **{option: 5})


def test_without_onnx_runtime_openvino_checks_and_runs_an_export(
    seg_checkpoint, monkeypatch, tmp_path
):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert mmir_json("export", seg_checkpoint, tmp_path / "a.onnx")["checked"].endswith("openvino")
    assert type(open_runtime(tmp_path / "a.onnx", plain=True)).__name__ == "OpenVINORuntime"
    advice = "pip install onnxruntime" if sys.version_info < (3, 15) else "no build for Python"
    with pytest.raises(InputError, match=advice):
        open_runtime(tmp_path / "a.onnx", runtime="onnxruntime")


def test_with_no_runtime_it_says_what_to_install(seg_export, seg_checkpoint, monkeypatch, tmp_path):
    for runtime in ("onnxruntime", "openvino"):
        monkeypatch.setitem(sys.modules, runtime, None)
    with pytest.raises(InputError, match="needs a runtime"):
        open_runtime(seg_export)
    assert "pip install openvino" in mmir_error("export", seg_checkpoint, tmp_path / "a.onnx")
