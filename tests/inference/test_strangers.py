"""Model files that are damaged, or that someone else wrote."""

import json
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from mmir_plugin import load_model
from mmir_plugin.errors import InputError
from mmir_plugin.packages import installed
from mmir_plugin.zoo.card import KEY
from tests.helpers import mmir_error, mmir_json

RUNTIMES = [name for name in ("openvino", "onnxruntime") if installed(name)]


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The address of `tmp_path` on the loopback."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "hub"))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def exports(seg_checkpoint, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    for suffix in ("onnx", "safetensors"):
        mmir_json("export", seg_checkpoint, folder / f"model.{suffix}")
    shutil.copy(seg_checkpoint, folder / "model.pth")
    return folder


def test_a_checkpoint_at_an_address_cannot_run_code(seg_config, seg_checkpoint, served, tmp_path):
    torch.save({"state_dict": Touches(tmp_path / "ran")}, tmp_path / "bad.pth")
    url, train = f"{served}/bad.pth", ("train", seg_config, "--work-dir", tmp_path / "run")
    for command in (
        ("test", seg_config, url),
        (*train, "--resume", url),
        (*train, "--cfg-options", f"load_from={url}"),
    ):
        assert "could run code" in mmir_error(*command)
    from mmengine.runner import CheckpointLoader

    with pytest.raises(Exception, match="Weights only"):  # as `init_cfg` loads
        CheckpointLoader.load_checkpoint(url)
    assert not (tmp_path / "ran").exists()
    shutil.copy(seg_checkpoint, tmp_path / "good.pth")
    expected = mmir_json("test", seg_config, seg_checkpoint)
    assert mmir_json("test", seg_config, f"{served}/good.pth") == expected


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_an_export_cannot_name_another_file(exports, tmp_path, runtime):
    model = onnx.load(exports / "model.onnx")
    onnx.save(model, tmp_path / "a.onnx", save_as_external_data=True, location="private.bin")
    with pytest.raises(InputError, match="other files"):
        load_model(tmp_path / "a.onnx", runtime=runtime)


@pytest.mark.parametrize("suffix", ["pth", "safetensors", "onnx"])
def test_a_zeroed_block_is_noticed(exports, tmp_path, suffix):
    data = bytearray((exports / f"model.{suffix}").read_bytes())
    start = len(data) * 3 // 4
    data[start : start + 4096] = bytes(4096)
    (path := tmp_path / f"a.{suffix}").write_bytes(data)
    with pytest.raises(InputError, match="is damaged"):
        load_model(path)


def test_an_export_that_another_tool_edited_still_opens(exports, tmp_path):
    model = onnx.load(exports / "model.onnx")
    model.doc_string = "edited"
    onnx.save(model, tmp_path / "a.onnx")
    assert load_model(tmp_path / "a.onnx")(np.zeros((32, 32), np.uint8)).width == 32


@pytest.mark.parametrize("fields", [dict(classes=[]), dict(task="detection")])
def test_a_card_that_is_not_its_networks_is_refused(exports, tmp_path, fields):
    checkpoint, model = torch.load(exports / "model.pth"), onnx.load(exports / "model.onnx")
    checkpoint["meta"][KEY] = card = json.dumps(json.loads(checkpoint["meta"][KEY]) | fields)
    torch.save(checkpoint, tmp_path / "a.pth")
    onnx.helper.set_model_props(model, {KEY: card})
    onnx.save(model, tmp_path / "a.onnx")
    for name in ("a.pth", "a.onnx"):
        with pytest.raises(InputError, match=r"card .* is damaged"):
            load_model(tmp_path / name)


def test_a_state_dict_that_is_a_list_is_refused(exports, seg_config, tmp_path):
    torch.save(torch.load(exports / "model.pth") | {"state_dict": [1]}, path := tmp_path / "a.pth")
    assert "not a dict" in mmir_error("export", path, tmp_path / "a.onnx")
    assert "not a dict" in mmir_error("test", seg_config, path)


def test_deeply_nested_json_is_refused(faces, tmp_path):
    (deep := tmp_path / "report.json").write_text("[" * 1_000_000)
    (empty := tmp_path / "none.json").write_text("[]")
    for results, truth in ((deep, faces / "test.json"), (empty, deep)):
        assert "report.json" in mmir_error("score", "boxes", results, "--annotations", truth)
    assert "report.json" in mmir_error("report", tmp_path, "--out", tmp_path / "out")
