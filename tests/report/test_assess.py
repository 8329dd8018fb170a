from pathlib import Path

import numpy as np
import pytest

from mmir_plugin.metrics.boxes import ImageBoxes
from mmir_plugin.metrics.detection import evaluate
from mmir_plugin.report.assess import assess_boxes, assess_wider, scene_names
from mmir_plugin.report.run import load_run
from mmir_plugin.report.write import write_report
from tests.report.pages import Page

# Squares as x, y, side. The third is never detected, and the last is not to be scored.
FACES = np.array([[0, 0, 10], [100, 0, 20], [200, 0, 50], [300, 0, 100], [500, 0, 8]], float)
# One confident false alarm, then many faint ones that the best F1 leaves out.
FOUND = np.array([*FACES[[0, 1, 3, 4]], [0, 300, 30], *([[50, 300, 30]] * 20)])
SCORES = np.r_[0.9, 0.8, 0.7, 0.85, 0.95, np.linspace(0.2, 0.1, 20)]


def boxes_run(count):
    found, faces = (np.hstack([s[:, :2], s[:, :2] + s[:, 2:]]) for s in (FOUND, FACES))
    labels, ignored = np.zeros(5, int), np.arange(5) == 4
    image = ImageBoxes(found[:count], SCORES[:count], np.zeros(count, int), faces, labels, ignored)
    return assess_boxes(evaluate([image]), [Path("a.jpg")], on_disk=False)


def wider_run(count):
    kept = np.tile(np.arange(5)[:, None] < 4, 3)
    rows = np.column_stack([FOUND[:, [0, 1, 2, 2]], SCORES])[:count]
    return assess_wider({"a": rows}, {"a": (FACES[:, [0, 1, 2, 2]], kept)}, {})


@pytest.mark.parametrize("assess", [boxes_run, wider_run])
def test_verdicts_and_sizes_are_those_at_the_best_f1(assess):
    run = assess(len(FOUND))
    assert 0.2 < run.confidence <= 0.7
    assert run.scenes[0].boxes["missed"].tolist() == [[200, 0, 250, 50, 2500]]
    assert run.scenes[0].boxes["false"].tolist() == [[0, 300, 30, 330, 0.95]]
    assert [size.value for size in run.sizes.values()] == [100, 100, 0, 100]
    assert list(run.targets_by_size.values()) == [1, 1, 1, 1]


@pytest.mark.parametrize("assess", [boxes_run, wider_run])
def test_no_detections_and_no_images_still_give_a_page(assess, tmp_path):
    write_report("nothing", assess(0), tmp_path, [])
    assert "No pictures" in Page(tmp_path).text
    assert len(load_run(tmp_path).scenes[0].boxes["missed"]) == 4


def test_scenes_keep_their_names_when_the_set_moves():
    for root in ("data", "/mnt/x/y"):
        assert scene_names([Path(root, "a/1.jpg"), Path(root, "b/1.jpg")]) == ["a/1.jpg", "b/1.jpg"]
