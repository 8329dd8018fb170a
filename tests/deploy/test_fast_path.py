"""Which path a job takes on the CPU, and that the answers do not depend on the cache."""

import shutil
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from mmir_plugin import load_model
from mmir_plugin.apis.predict import predict
from mmir_plugin.deploy import fast_path
from mmir_plugin.deploy.exported import openvino_core
from mmir_plugin.errors import InputError
from mmir_plugin.inference import load
from mmir_plugin.inference.model import Model
from mmir_plugin.zoo.card import Card
from tests.deploy.cases import imported_by
from tests.helpers import mmir_error, mmir_json
from tests.videos import write_video

CARD = Card("segmentation", None, ["target"], [0] * 3, [1] * 3, None, None, 0.5)
FRAME = np.zeros((40, 40), np.uint8)


@pytest.fixture(autouse=True)
def ten_frames_are_long(monkeypatch):
    monkeypatch.setattr(fast_path, "LONG_JOB", 10 * FRAME.size)


class Noting:
    """Stands in for either runtime. Every pixel above 200 is a target."""

    def __init__(self, card):
        self.card, self.shapes, self.steady, self.streams = card, [], None, None

    def tune(self, steady, streams, warm):
        self.steady, self.streams, self.warm = [shape[2:] for shape in steady], streams, warm
        return streams

    def __call__(self, images):
        self.shapes.append(images.shape)
        if self.card.task == "detection":
            return np.full((1, 2, 1), -9.0), np.full((1, 2, 4), 0.5)
        return (images[:, :1] - 200,)


def stand_ins(card=CARD, *, always=False, tile=None, kind=Noting):
    basic, tuned = Noting(card), kind(card)
    runtime = fast_path.SelfTuningRuntime(card, lambda: basic, lambda: tuned, always=always)
    return Model(runtime, tile=tile), basic, tuned


def folder_of(root, frames):
    root.mkdir()
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(root / f"{index}.png")
    return root


@pytest.mark.parametrize("kind", ["arrays", "folder", "video"])
@pytest.mark.parametrize(("count", "expected"), [(9, (9, 0)), (10, (0, 10))])
def test_a_job_takes_one_path_from_its_first_frame(kind, count, expected, tmp_path):
    model, basic, tuned = stand_ins()
    if kind == "arrays":
        model([FRAME] * count)
    elif kind == "folder":
        predict(model, folder_of(tmp_path / "in", [FRAME] * count), tmp_path / "out")
    else:
        predict(model, write_video(tmp_path / "v.mkv", [FRAME] * count), tmp_path / "out")
    assert (len(basic.shapes), len(tuned.shapes)) == expected


def test_single_calls_add_up_to_a_long_job():
    model, basic, tuned = stand_ins()
    for _ in range(6):
        model.predict(FRAME)
    model(FRAME for _ in range(6))
    assert (len(basic.shapes), len(tuned.shapes), tuned.streams) == (9, 3, 1)


def test_only_a_few_steady_sizes_are_compiled_for():
    model, _, tuned = stand_ins()
    model([np.zeros((40, 40 + extra), np.uint8) for extra in range(20)])
    assert tuned.steady == []
    for side in range(41, 47):
        model([np.zeros((side, 40), np.uint8)] * side)
    assert tuned.steady == [(41, 40), (42, 40), (43, 40)]


@pytest.mark.parametrize("tile", [None, 0, 48])
@pytest.mark.parametrize(
    "card",
    [CARD, replace(CARD, size=[24, 32]), replace(CARD, task="detection", size=[32, 32])],
    ids=["any size", "one size", "detector"],
)
def test_the_work_foreseen_is_the_work_done(card, tile):
    model, _, tuned = stand_ins(card, always=True, tile=tile)
    model(np.zeros((45, 230), np.uint8))
    assert set(tuned.warm) == set(tuned.shapes)
    assert tuned.warm.total() == sum(height * width for _, _, height, width in tuned.shapes)


def test_frames_run_two_at_once_and_are_written_in_order(tmp_path):
    both = threading.Barrier(2, timeout=10)

    class Meeting(Noting):
        def __call__(self, images):
            both.wait()
            return super().__call__(images)

    frames = [np.where(np.arange(40) == x, 255, FRAME).astype(np.uint8) for x in range(12)]
    source = folder_of(tmp_path / "in", frames)
    (source / "5b.png").write_text("not a picture")
    assert predict(stand_ins(kind=Meeting)[0], source, tmp_path / "two")["failed"] == 1
    predict(Model(Noting(CARD)), source, tmp_path / "one")
    assert contents(tmp_path / "two") == contents(tmp_path / "one")


def contents(out):
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("[!.]*.*")}


def test_a_long_job_gives_the_same_bytes_cold_and_warm_and_then_needs_no_pytorch(
    seg_checkpoint, scenes, tmp_path, monkeypatch
):
    def run(name, *options):
        out = tmp_path / name
        arguments = [scenes / "images", "--out", out, "--probabilities", "--device", "cpu"]
        mmir_json("predict", seg_checkpoint, *arguments, *options)
        return out

    monkeypatch.setenv("MMIR_CACHE", str(tmp_path / "cache"))
    plain = run("plain", "--plain")
    assert not (tmp_path / "cache").exists()
    cold = run("cold")
    monkeypatch.delattr(load, "convert")
    assert contents(run("warm")) == contents(cold) != contents(plain)
    found, expected = (
        np.array([Image.open(path) for path in sorted(out.glob("probabilities/*"))]) / 65535
        for out in (cold, plain)
    )
    assert expected.max() > 0.5
    halved = "BF16" in openvino_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    np.testing.assert_allclose(found, expected, atol=0.1 if halved else 1e-3)
    assert np.abs(found - expected).mean() < 2e-3
    masks, true_masks = (
        np.array([Image.open(path) for path in sorted(out.glob("masks/*"))]) > 0
        for out in (cold, plain)
    )
    assert (masks & true_masks).sum() / (masks | true_masks).sum() >= (0.95 if halved else 0.999)
    modules = imported_by(seg_checkpoint, device="cpu", fast=True)
    assert "openvino" in modules
    assert not modules & {"torch", "onnx", "openvino_telemetry"}


def test_without_openvino_pytorch_runs_and_says_so_once(seg_checkpoint, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "openvino", None)
    model = load_model(seg_checkpoint, device="cpu", fast=True)
    found = [model(FRAME).probability for _ in range(2)]
    np.testing.assert_array_equal(found[1], load_model(seg_checkpoint)(FRAME).probability)
    assert caplog.text.count("pip install openvino") == 1


def test_a_checkpoint_that_is_replaced_while_it_is_read_is_not_cached_as_the_old_one(
    seg_checkpoint, tmp_path, monkeypatch
):
    path, open_network = shutil.copy(seg_checkpoint, tmp_path), load.open_network

    def replacing(*arguments, **options):
        shutil.move(shutil.copy(seg_checkpoint, tmp_path / "new"), path)
        return open_network(*arguments, **options)

    monkeypatch.setattr(load, "open_network", replacing)
    with pytest.raises(InputError, match="changed while"):
        load_model(path, device="cpu")


def test_plain_and_fast_exclude_each_other(seg_checkpoint, tmp_path):
    arguments = [seg_checkpoint, tmp_path, "--out", tmp_path, "--plain", "--fast"]
    assert "Leave one out" in mmir_error("predict", *arguments)
