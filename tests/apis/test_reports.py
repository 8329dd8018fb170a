import csv
import json
import statistics
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from tests.helpers import mmir_error, mmir_json
from tests.report.pages import Page, saved

NAMES = ["a", "<img src=x>&amp;", "夜"]
BLUE, YELLOW, RED = (40, 120, 255), (255, 220, 0), (255, 40, 40)
SMALL, LARGE, NOWHERE = np.s_[8:10, 8:10], np.s_[40:46, 60:66], np.s_[20:23, 30:33]


def write_masks(folder, *blobs):
    folder.mkdir(parents=True)
    mask = np.zeros((64, 80), np.uint8)
    for blob in blobs:
        mask[blob] = 255
    for name in NAMES:
        Image.fromarray(mask).save(folder / f"{name}.png")


def write_set(root, *targets):
    """16-bit frames whose targets are 100 counts above 7000."""
    write_masks(root / "masks", *targets)
    (root / "images").mkdir()
    frame = np.random.default_rng(0).normal(7000, 2, (64, 80)).astype(np.uint16)
    for target in targets:
        frame[target] += 100
    for name in NAMES:
        Image.fromarray(frame).save(root / "images" / f"{name}.png")
    (root / "test.txt").write_text("\n".join(NAMES), encoding="utf-8")
    return root


def score(root, folder, blobs, *options):
    write_masks(folder / "masks", *blobs)
    mmir_json("score", "irstd", folder / "masks", "--data-root", root, "--report", folder, *options)
    return folder


def holds(picture, colour):
    return (np.abs(picture - colour).max(axis=2) < 40).sum() > 20


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("set"), SMALL, LARGE)


@pytest.fixture(scope="module")
def poor(root, tmp_path_factory):
    return score(root, tmp_path_factory.mktemp("poor"), [SMALL, NOWHERE])


@pytest.fixture(scope="module")
def perfect(root, tmp_path_factory):
    return score(root, tmp_path_factory.mktemp("lr=0.1"), [SMALL, LARGE])


def test_the_figures_sizes_and_curve_are_those_counted_by_hand(poor):
    report = saved(poor)
    assert report["format"] == 1
    assert report["figures"]["Pd"] == {"value": 50, "low": 50, "high": 50}
    assert report["figures"]["IoU"]["value"] == pytest.approx(100 * 4 / 49)
    assert [size["value"] for size in report["sizes"].values()] == [100, None, 0, None]
    (point,) = list(csv.reader((poor / "curves.csv").read_text().splitlines()))[1:]
    assert list(map(float, point[3:])) == pytest.approx([9e6 / (64 * 80 - 40), 4 / 40])
    assert (poor / "curves.pdf").read_bytes().startswith(b"%PDF")


def test_the_page_needs_nothing_else_and_file_names_stay_text(poor):
    page = Page(poor)
    assert all(source.startswith("data:image/") for source in page.sources)
    assert not page.tags & {"script", "link"}
    assert all(name in page.text for name in NAMES)


@pytest.mark.parametrize("protocol", ["native", "paper"])
def test_crops_show_a_16_bit_miss_in_yellow_and_a_false_alarm_in_red(root, tmp_path, protocol):
    page = Page(score(root, tmp_path, [SMALL, NOWHERE], "--protocol", protocol))
    miss, *_, false_alarm = page.pictures("Zoomed")
    assert holds(miss, YELLOW) and not holds(miss, RED)
    assert holds(false_alarm, RED) and not holds(false_alarm, YELLOW)
    assert miss[120, 120].min() > miss[10, 10].max() + 100
    assert all(holds(page.pictures("The scene")[0], colour) for colour in (BLUE, YELLOW, RED))


def test_no_targets_and_no_predictions(tmp_path):
    folder = score(write_set(tmp_path / "set"), tmp_path / "run", [])
    assert saved(folder)["figures"]["Pd"]["value"] is None
    mmir_json("report", folder, "--out", tmp_path / "out")
    assert "n/a" in Page(tmp_path / "out").text


def test_methods_are_shown_on_the_same_scenes(poor, perfect, tmp_path):
    mmir_json("report", f"poor={poor}", perfect, "--out", tmp_path)
    page = Page(tmp_path)
    first, second = page.pictures("Zoomed")[:2]
    assert holds(first, YELLOW) and holds(second, BLUE) and not holds(second, YELLOW)
    assert "not comparable" not in page.text


def test_seeds_are_averaged(poor, perfect, tmp_path):
    mmir_json("report", f"m={poor}", f"m={perfect}", "--out", tmp_path)
    assert f"| 75.00 ± {statistics.stdev([50, 100]):.2f} |" in (tmp_path / "table.md").read_text()


@pytest.mark.parametrize(
    "condition, options",
    [
        ("protocol", ["--protocol", "paper"]),
        ("threshold", ["--threshold", "0.3"]),
        ("test set", ["--split", "fewer.txt"]),
    ],
)
def test_runs_measured_differently_are_flagged_and_not_averaged(
    root, poor, tmp_path, monkeypatch, condition, options
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fewer.txt").write_text("a")
    other = score(root, tmp_path / "other", [SMALL], *options)
    mmir_json("report", f"m={poor}", f"m={other}", "--out", "out")
    for name in ("report.html", "table.md", "table.tex"):
        text = (tmp_path / "out" / name).read_text(encoding="utf-8")
        assert f"differ in {condition}" in text and "2 seeds" not in text


def test_names_stay_text_in_every_format(poor, perfect, tmp_path):
    odd, formula = r"_a|<b>$\oops$ 5%&", "=1+1"
    mmir_json("report", f"{odd}={poor}", f"{formula}={perfect}", "--out", tmp_path)
    page = Page(tmp_path)
    assert odd in page.text
    assert odd in ElementTree.fromstring(page.files("Curve: ROC")[0]).itertext()
    assert r"| \_a\|\<b\>\$\\oops\$ 5%\& |" in (tmp_path / "table.md").read_text()
    latex = r"\_a\textbar{}\textless{}b\textgreater{}\$\textbackslash{}oops\$ 5\%\& &"
    assert latex in (tmp_path / "table.tex").read_text()
    rows = csv.DictReader((tmp_path / "curves.csv").read_text().splitlines())
    assert [row["run"] for row in rows] == [odd, "'=1+1"]


def test_mistakes_are_named(poor, tmp_path):
    out = ["--out", tmp_path / "out"]
    assert "no report.json" in mmir_error("report", tmp_path, *out)
    assert "given twice" in mmir_error("report", f"a={poor}", f"a={poor}", *out)
    assert "own report" in mmir_error("report", poor, "--out", poor)
    changes = {"format 2": {"format": 2}, "damaged": {"scenes": [1]}}
    for message, change in (changes | {"different benchmarks": {"benchmark": "wider"}}).items():
        (tmp_path / "report.json").write_text(json.dumps(saved(poor) | change))
        assert message in mmir_error("report", poor, tmp_path, *out)


def test_reports_need_no_torch_and_plain_scores_no_plotting(root, poor, tmp_path):
    arguments = ["score", "irstd", str(poor / "masks"), "--data-root", str(root)]
    program = f"""
import sys, mmir_command
def loaded_by(*more):
    sys.argv[1:] = [*{arguments!r}, *more]
    try:
        assert not mmir_command.main()
    except SystemExit as stop:
        assert not stop.code
    return sys.modules.keys() & {{"torch", "mmengine", "matplotlib", "jinja2"}}
assert not loaded_by()
assert loaded_by("--report", {str(tmp_path)!r}) == {{"matplotlib", "jinja2"}}
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_test_run_and_the_score_of_its_output_are_comparable(
    seg_config, seg_checkpoint, scenes, tmp_path
):
    test = ["test", seg_config, seg_checkpoint, "--report"]
    figures = mmir_json(*test, tmp_path / "a", "--out", tmp_path / "out")
    mmir_json(
        "score", "irstd", tmp_path / "out/masks", "--data-root", scenes, "--report", tmp_path / "b"
    )
    tested, scored = saved(tmp_path / "a"), saved(tmp_path / "b")
    assert tested["figures"]["IoU"]["value"] == figures["IoU"]
    assert all(tested[part] == scored[part] for part in ("conditions", "figures", "scenes"))

    mmir_json(*test, tmp_path / "c", "--tta", "--protocol", "paper")
    conditions = saved(tmp_path / "c")["conditions"]
    assert (conditions["protocol"], conditions["input size"]) == ("paper with TTA", "256x256")
    assert "for the detector" in mmir_error(*test, tmp_path / "d", "--heatmap")


def test_a_detectors_report_and_heatmaps(det_config, det_checkpoint, faces, tmp_path):
    test = ["test", det_config, det_checkpoint]
    assert "somewhere to draw" in mmir_error(*test, "--heatmap")
    outputs = ["--report", tmp_path / "a", "--show-dir", tmp_path / "show", "--out", tmp_path]
    figures = mmir_json(*test, *outputs, "--tta", "--heatmap", 2)
    tested = saved(tmp_path / "a")
    assert tested["conditions"]["input size"] == "64x64"
    assert all(item["value"] == figures[name] for name, item in tested["figures"].items())
    assert len(Page(tmp_path / "a").pictures("Heatmap")) == 2
    assert len(list((tmp_path / "show/heatmaps").iterdir())) == 2

    truth = ["--annotations", faces / "test.json", "--images", faces / "images"]
    mmir_json("score", "boxes", tmp_path / "detections.json", *truth, "--report", tmp_path / "b")
    assert saved(tmp_path / "b")["conditions"]["test set"] == tested["conditions"]["test set"]
    assert Page(tmp_path / "b").pictures("Zoomed")
