import json

import pytest
from PIL import Image

from mmir_plugin.apis.score_boxes import score_boxes
from mmir_plugin.cli import run
from mmir_plugin.errors import InputError
from mmir_plugin.metrics.boxes import corners_to_sizes
from mmir_plugin.metrics.detection import evaluate
from tests.data.annotations.writers import write_voc
from tests.detection_cases import random_images

IMAGES = random_images(3, ignored_share=0.2)
NAMES, IDS = ["cat", "ant", "bee"], [3, 7, 20]
RESULT = dict(image_id=0, category_id=3, bbox=[0, 0, 9, 9], score=0.5)


def coco_results():
    return [
        dict(image_id=index, category_id=IDS[label], bbox=box.tolist(), score=score)
        for index, image in enumerate(IMAGES)
        for box, score, label in zip(
            corners_to_sizes(image.boxes), image.scores, image.labels, strict=True
        )
    ]


def predict_lines():
    return [
        dict(
            source=f"C:\\photos\\day{index}\\Frame.JPG",
            detections=[
                dict(box=box.tolist(), score=score, label=NAMES[label])
                for box, score, label in zip(image.boxes, image.scores, image.labels, strict=True)
            ],
        )
        for index, image in enumerate(IMAGES)
    ]


def jsonl(lines):
    return "\r\n\r\n".join(map(json.dumps, lines))


@pytest.fixture
def save(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "saved").write_bytes(text.encode(encoding))
        return tmp_path / "saved"

    return write


@pytest.fixture
def coco(tmp_path):
    content = dict(
        images=[dict(id=index, file_name=f"day{index}/frame.jpg") for index in range(4)],
        categories=[dict(id=id, name=name) for id, name in zip(IDS, NAMES, strict=True)],
        annotations=[
            dict(image_id=index, category_id=IDS[label], bbox=box.tolist(), iscrowd=int(crowd))
            for index, image in enumerate(IMAGES)
            for box, label, crowd in zip(
                corners_to_sizes(image.true_boxes), image.true_labels, image.ignored, strict=True
            )
        ],
    )
    (tmp_path / "coco.json").write_text(json.dumps(content))
    return tmp_path / "coco.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", [json.dumps(coco_results()), jsonl(predict_lines()[::-1])], ids=["COCO", "jsonl"]
)
def test_both_formats_score_as_their_arrays_do(coco, save, text, encoding, capsys):
    path = save(text, encoding)
    assert run(["score", "boxes", str(path), "--annotations", str(coco), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    del result["pr_curve"]
    assert result == pytest.approx(evaluate(IMAGES).figures)


def test_an_empty_list_found_nothing(coco, save):
    assert score_boxes(save("[]"), coco)["mAP50"] == 0


def test_true_boxes_are_cut_to_the_image(save, tmp_path):
    content = dict(
        images=[dict(id=0, file_name="a.jpg", width=9, height=50)],
        categories=[dict(id=3, name="cat")],
        annotations=[dict(RESULT, bbox=box) for box in ([0, 0, 40, 9], [2, 2, 0, 5])],
    )
    (tmp_path / "coco.json").write_text(json.dumps(content))
    result = score_boxes(save(json.dumps([RESULT])), tmp_path / "coco.json")
    assert (result["AP"], result["objects"]) == (pytest.approx(100), 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[{", "must be a JSON list"),
        ('{"images": []}', "lacks 'source'"),
        (json.dumps([dict(RESULT, image_id=99)]), "same split:\n  99"),
        (json.dumps([RESULT, dict(RESULT, category_id=0)]), r"categories \[0\]"),
        (json.dumps([dict(RESULT, category_name="dog")]), "'dog'"),
        (json.dumps([dict(RESULT, bbox=[1, 2])]), "four numbers"),
        (json.dumps([dict(RESULT, score=50)]), r"0\.\.1"),
        (jsonl(predict_lines() * 2), "several lines"),
        (jsonl(predict_lines()[:3]), "day3/frame.jpg"),
        (jsonl([dict(source="day0/frame.jpg", error="truncated")]), "day0/frame.jpg: no result"),
    ],
    ids=range(10),
)
def test_mistakes_are_named(coco, save, text, message):
    with pytest.raises(InputError, match=message):
        score_boxes(save(text), coco)


def test_a_voc_set_is_matched_by_file_name(save, tmp_path):
    for folder in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (tmp_path / folder).mkdir(parents=True)
    Image.new("RGB", (20, 20)).save(tmp_path / "JPEGImages/a.jpg")
    (tmp_path / "ImageSets/Main/test.txt").write_text("a")
    (tmp_path / "Annotations/a.xml").write_text(
        "<annotation><object><name>cat</name><bndbox><xmin>1</xmin><ymin>1</ymin>"
        "<xmax>9</xmax><ymax>9</ymax></bndbox></object></annotation>"
    )
    result = dict(RESULT, image_id="a.jpg")
    path = save(json.dumps([result]))
    assert score_boxes(path, tmp_path)["AP"] == pytest.approx(100)
    assert score_boxes(path, tmp_path, one_based=False)["AP"] == pytest.approx(60)  # IoU 64/81
    with pytest.raises(InputError, match="category_name"):
        score_boxes(save(json.dumps([result, dict(result, category_id=4)])), tmp_path)


def test_a_detection_in_a_dont_care_region_is_not_false(tmp_path):
    write_voc(
        tmp_path, {"a": [("Car", 1, 1, 9, 9, 0), ("DontCare", 21, 11, 50, 30, 0)]}, {"test": ["a"]}
    )
    hit = dict(image_id="a", category_id=1, category_name="Car", bbox=[0, 0, 9, 9], score=0.5)

    def map50(left):
        results = [hit, hit | dict(bbox=[left, 12, 8, 8], score=0.9)]
        (path := tmp_path / "results.json").write_text(json.dumps(results))
        return score_boxes(path, tmp_path)["mAP50"]

    assert map50(30) == pytest.approx(99.5) and map50(10) < 51


def test_an_id_may_be_written_as_a_decimal(tmp_path, faces):
    truth = json.loads((faces / "test.json").read_text())["annotations"]
    results = [box | dict(image_id=float(box["image_id"]), score=1) for box in truth]
    (path := tmp_path / "results.json").write_text(json.dumps(results))
    assert score_boxes(path, faces / "test.json")["mAP50"] == pytest.approx(99.5)
