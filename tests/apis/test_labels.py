"""Training, testing and scoring on labels as people make them."""

import json

import numpy as np
import pytest
import torch
from mmseg.registry import DATASETS
from PIL import Image

from mmir_plugin import InputError, Model, load_model, predict
from mmir_plugin.apis.score_irstd import score_irstd
from mmir_plugin.data.annotations.records import Box
from mmir_plugin.data.irstd import check_samples, find_samples
from mmir_plugin.metrics.irstd import score_marks
from mmir_plugin.nn.mdafnet.augment import aimed_crop
from mmir_plugin.toolbox.configs import load_config
from tests.apis.test_predict import BrightPixels, lines
from tests.data.annotations.test_exports import BOXES, labelme, put, roboflow_coco, roboflow_yolo
from tests.helpers import mmir, mmir_error, mmir_json
from tests.videos import write_video

ROWS, COLUMNS = np.indices((40, 48))
SPOT = np.exp(-((COLUMNS - 30) ** 2 + (ROWS - 12) ** 2) / (2 * 1.3**2))
FRAME, MASK = np.uint8(70 + 180 * SPOT), np.uint8(255 * (SPOT > 0.33))
LABELS = {
    "mask": lambda root, name: save(root / f"masks/{name}.png", MASK),
    "click": lambda root, name: save(root / f"masks/{name}.png", np.uint8(255 * (SPOT == 1))),
    "yolo": lambda root, name: put(
        root / f"labels/{name}.txt", f"0 {30.5 / 48} {12.5 / 40} {9 / 48} {9 / 40}"
    ),
    "point": lambda root, name: put(
        root / f"images/{name}.json",
        dict(shapes=[dict(label="a", shape_type="point", points=[[30.4, 13.2]])]),
    ),
}


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def make(root, *kinds):
    """Eight frames to train on and four to test on, labelled in each of the ways in turn."""
    names = [f"f{number}" for number in range(12)]
    for number, name in enumerate(names):
        save(root / f"images/{name}.png", FRAME)
        save(root.parent / f"perfect/{name}.png", MASK)
        LABELS[kinds[number % len(kinds)]](root, name)
    put(root / "train.txt", "\n".join(names[:8]))
    put(root / "test.txt", "\n".join(names[8:]))
    return root


@pytest.mark.parametrize("kinds", [["yolo"], ["point"], ["click"], ["yolo", "point", "mask"]])
def test_marks_teach_outlines_and_give_pd_but_no_iou(kinds, seg_config, seg_checkpoint, tmp_path):
    root = make(tmp_path / "set", *kinds)
    scores = mmir_json(
        "score", "irstd", tmp_path / "perfect", "--data-root", root, "--report", tmp_path / "r"
    )
    assert (scores["Pd"], scores["Fa"], scores["IoU"]) == (100, 0, 100 if "mask" in kinds else None)

    settings = load_config(seg_config, data_root=root).test_dataloader.dataset
    for item in DATASETS.build(settings):
        np.testing.assert_array_equal(item["data_samples"].gt_sem_seg.data[0] == 1, MASK > 0)
    out = tmp_path / "out"
    tested = mmir_json(
        "test", seg_config, seg_checkpoint, "--data-root", root, "--out", out, "--show-dir", out
    )
    scored = mmir_json("score", "irstd", out / "masks", "--data-root", root)
    assert tested == {name: scored[name] for name in tested} and tested["targets"] == 4
    assert "needs masks" in mmir_error(
        "score", "irstd", out / "masks", "--data-root", root, "--protocol", "paper"
    )


def test_marks_are_scored_by_hand():
    found = np.zeros((40, 48), bool)
    found[[5, 5, 20, 30, 38], [5, 8, 24, 40, 2]] = True
    marks = [Box((4, 4, 9, 7), "a"), Box((20.5, 20.5) * 2, "a"), Box((30.5, 10.5) * 2, "a")]
    score = score_marks(found, [*marks, Box((38, 28, 44, 34), "a", ignored=True)])
    assert score.target_found == (True, True, False) and score.false_blobs == 2


def test_a_zoomed_crop_keeps_unsure_pixels_unsure():
    mask = torch.zeros(1, 40, 40, dtype=torch.uint8)
    mask[:, 10:20, 10:20], mask[:, 14:16, 14:16] = 255, 1
    torch.manual_seed(0)
    for _ in range(10):
        _, crop = aimed_crop(torch.zeros(3, 40, 40), mask, size=32, aimed=1, zoom=(1.5, 2))
        assert 0 < 8 * (crop == 1).sum() < (crop == 255).sum()


def test_several_sets_get_their_shares_and_the_run_says_what_it_found(seg_config, tmp_path):
    first, second = make(tmp_path / "a", "yolo"), make(tmp_path / "b", "point")
    settings = load_config(seg_config, data_root=first).train_dataloader.dataset
    dataset = DATASETS.build(dict(settings, more_roots=[second], shares=[1, 3]))
    paths = [dataset.get_data_info(index)["img_path"] for index in range(len(dataset))]
    assert (len(set(paths)), sum(str(second) in path for path in paths) / len(paths)) == (16, 0.75)

    train = (
        "train",
        seg_config,
        "--data-root",
        first,
        "--data-root",
        second,
        "--work-dir",
        tmp_path / "run",
    )
    outcome = mmir(*train, "--shares", 1, 3, "--epochs", 1, "--val-share", 0.25)
    assert outcome.status == 0 and list(tmp_path.glob("run/best_target_F1*"))
    for said in (
        "25%. Format: YOLO; images: train 8, test 4",
        "6 objects, 9 to 9 pixels",
        "8 points",
    ):
        assert said in outcome.out
    assert "each of the 2 sets" in mmir_error(*train, "--shares", 1)


def test_a_forgotten_label_among_masks_and_a_mark_from_another_picture_are_named(tmp_path):
    root = make(tmp_path / "set", "yolo", "mask")
    (root / "labels/f0.txt").unlink()
    with pytest.raises(InputError, match=r"mask of .*f0"):
        find_samples(root, "train")
    put(root / "images/f0.json", labelme(BOXES))
    with pytest.raises(InputError, match="48x40, but was labelled at 160x128"):
        check_samples(find_samples(root, "train"))


def test_the_outlines_can_be_looked_at(tmp_path):
    root = make(tmp_path / "set", "yolo", "point")
    found = mmir_json("outlines", root, "--out", tmp_path / "out")
    assert (found["frames"], found["marks_with_no_clear_target"]) == (12, 0)
    with Image.open(tmp_path / "out/outlines/f1.png") as outline:
        np.testing.assert_array_equal(np.array(outline) == 255, MASK > 0)
        assert outline.info["Comment"].startswith("Model-labelled")
    assert (np.array(Image.open(tmp_path / "out/pictures/f0.png")) == (60, 255, 60)).all(2).any()
    assert "no boxes or points" in mmir_error(
        "outlines", make(tmp_path / "m", "mask"), "--out", tmp_path / "x"
    )


@pytest.mark.parametrize("format", ["yolo", "labelme"])
def test_predictions_come_back_as_a_set_in_which_a_frame_can_be_marked_empty(format, tmp_path):
    save(tmp_path / "frames/day/a.PNG", FRAME)
    save(tmp_path / "frames/deep.tif", FRAME.astype(np.uint16) * 257)
    write_video(tmp_path / "frames/clip.mkv", [FRAME, np.full_like(FRAME, 70)])
    out, model = tmp_path / "out", Model(BrightPixels())
    root = predict(model, tmp_path / "frames", out, labels=format)["labelled"]
    samples = find_samples(root, "test")
    assert {x.id: [list(mark.corners) for mark in x.marks] for x in samples} == {
        line["mask"][6:-4]: [x["box"] for x in line["detections"]] for line in lines(out)
    }
    assert score_irstd(out / "masks", root)["Pd"] == 100

    corrected = out / lines(out)[-1]["labels"]
    corrected.write_text("" if format == "yolo" else json.dumps(dict(shapes=[])))
    assert score_irstd(out / "masks", root)["false_alarms_per_frame"] == 1 / 4
    with pytest.raises(InputError, match="changed"):
        predict(model, tmp_path / "frames", out, labels=format, overwrite=True)
    predict(model, tmp_path / "frames", out)
    assert len(find_samples(root, "test")) == 4


def test_a_draft_keeps_the_split_of_its_frames(tmp_path):
    for name in ("train/classes", "train/b", "test/c", "classes"):
        save(tmp_path / f"{name.count('/')}/{name}.png", FRAME)
    roots = [
        predict(Model(BrightPixels()), tmp_path / x, tmp_path / f"out{x}", labels="yolo")
        for x in "01"
    ]
    assert find_samples(roots[0]["labelled"], "test")[0].marks[0].name == "target"
    ids = {x: [one.id for one in find_samples(roots[1]["labelled"], x)] for x in ("train", "test")}
    assert ids == {"train": ["b", "classes"], "test": ["c"]}


@pytest.mark.parametrize("tool", [roboflow_coco, roboflow_yolo])
def test_a_detector_needs_only_the_data_root(tool, det_config, tmp_path):
    root, run = tmp_path / "set", tmp_path / "run"
    *_, image = (tool(root, part, BOXES) for part in ("train", "valid", "test"))
    outcome = mmir("train", det_config, "--data-root", root, "--work-dir", run)
    assert (
        "train 1, val 1, test 1" in outcome.out and "'helmet': 1 objects, 30 to 30" in outcome.out
    )
    checkpoint = run / "epoch_1.pth"
    assert load_model(checkpoint).card.classes == ["face", "helmet"]
    tested = mmir_json("test", det_config, checkpoint, "--data-root", root, "--work-dir", run)
    mmir_json("predict", checkpoint, image, "--out", tmp_path / "p", "--threshold", 0)
    scored = mmir_json("score", "boxes", tmp_path / "p/results.jsonl", "--data-root", root)
    assert scored["objects"] == 2 and scored["mAP50"] == pytest.approx(tested["mAP50"])
