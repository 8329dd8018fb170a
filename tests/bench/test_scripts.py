"""Runs each script of `benchmarks/` on the least input that takes it to its end."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from mmir_plugin import Model, predict
from mmir_plugin.data.synthetic import write_infrared_scenes
from mmir_plugin.data.synthetic_video import write_clip
from tests.data.annotations.writers import write_voc
from tests.helpers import mmir_json
from tests.tracking.scenes import BrightSpots

FOLDER = Path(__file__).parents[2] / "benchmarks"
RUNS = {
    "commands": ("{segmentor} --frames 4 --only report", r"report on 64 masks \| \d"),
    "compare_detectors": ("{found} {found} --data-root {heads}", r"\| p \| 1.000 \|"),
    "face_tiling": ("{detector} {heads} --images 2", r"enlarged 4 times \| \d"),
    "frame_rates": ("--rounds 1 --only P2 --size 64", r"with P2 \| \d"),
    "mosaic": ("{segmentor} {frames} --size 512 512", r"\| mosaic \| \d"),
    "robustness": ("{segmentor} {frames} --flat 1", r"sigma high \| 1 \|"),
    "rough_labels": ("{frames} {clips}/rough", r"1 frames in test"),
    "same_answers": ("{detector} --data-root {voc}", r"mAP50 differs by 0\.0"),
    "video": ("{clips}/found/results.jsonl {clips}", r"\| track \| [6-9]\d"),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, seg_checkpoint, det_checkpoint):
    folder = tmp_path_factory.mktemp("benchmarks")
    places = {name: folder / name for name in ("frames", "heads", "voc", "clips")}
    write_infrared_scenes(places["frames"], train=1, test=1, size=512, seed=0)
    for part in "AB":
        objects = {f"Part{part}_{n}": [("head", 6 + n, 6, 30, 28, 0)] for n in range(5)}
        lists = dict(trainval=list(objects)[:3], test=list(objects)[3:])
        write_voc(places["heads"] / f"SCUT_HEAD_Part_{part}", objects, lists)
    write_voc(places["voc"], {"a": [("face", 6, 6, 30, 28, 0)]}, dict(test=["a"]))
    mmir_json("predict", det_checkpoint, places["heads"], "--threshold", 0, "--out", folder / "out")
    found = folder / "out/results.jsonl"
    found.write_text(found.read_text().replace('"face"', '"head"'))
    write_clip(clips := places["clips"], "a", frames=30, seed=3)
    predict(Model(BrightSpots()), clips / "a.npy", clips / "found", overlays=False)
    return dict(places, segmentor=seg_checkpoint, detector=det_checkpoint, found=found)


def test_every_script_is_listed():
    assert {path.stem for path in FOLDER.glob("*.py")} == set(RUNS)


@pytest.mark.parametrize("name", RUNS)
def test_it_prints_its_figures(name, inputs, monkeypatch, capsys):
    arguments, expected = RUNS[name]
    monkeypatch.setattr(sys, "argv", [name, *(word.format(**inputs) for word in arguments.split())])
    runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
    assert re.search(expected, capsys.readouterr().out)
