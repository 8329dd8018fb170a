"""Folders as labelling tools export them."""

import json
import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mmir_plugin.data.annotations.formats import Source, read_labels
from mmir_plugin.errors import InputError
from tests.data.annotations.writers import write_voc
from tests.videos import write_video

WIDTH, HEIGHT = 160, 128
NAMES = ["face", "helmet"]
BOXES = [("face", (20, 30, 44, 58)), ("helmet", (90, 60, 120, 80))]


def put(path, text=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if text is None:
        Image.new("L", (WIDTH, HEIGHT)).save(path)
    else:
        path.write_text(text if isinstance(text, str) else json.dumps(text), **options)
    return path


def yolo_rows(boxes):
    return "".join(
        f"{NAMES.index(name)} {(x1 + x2) / 2 / WIDTH} {(y1 + y2) / 2 / HEIGHT} "
        f"{(x2 - x1) / WIDTH} {(y2 - y1) / HEIGHT}\n"
        for name, (x1, y1, x2, y2) in boxes
    )


def labelme(boxes):
    shapes = [
        dict(label=name, shape_type="rectangle", points=[box[2:], box[:2]]) for name, box in boxes
    ]
    return dict(shapes=shapes, imageWidth=WIDTH, imageHeight=HEIGHT)


def voc(boxes):
    objects = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
        for name, (x1, y1, x2, y2) in boxes
    )
    return f"<annotation>{objects}</annotation>"


def coco(files, boxes, root=None, names=NAMES, **extra):
    categories = [dict(id=n, name=x, supercategory=root or "") for n, x in enumerate(names, 1)]
    return dict(
        images=[dict(id=n, file_name=name) for n, name in enumerate(files)],
        categories=[dict(id=0, name=root, supercategory="none")] * bool(root) + categories,
        annotations=[
            dict(
                image_id=n, category_id=NAMES.index(name) + 1, bbox=[x, y, x2 - x, y2 - y], **extra
            )
            for n in range(len(files))
            for name, (x, y, x2, y2) in boxes
        ],
    )


def ultralytics(root, part, boxes):
    put(
        root / "set.yaml",
        "path: ../datasets/set\ntrain: images/train\nval: images/test\ntest:\n"
        "names:\n  0: face\n  1: helmet",
    )
    put(
        root / f"labels/{part}/a.b.txt",
        yolo_rows(boxes).replace("\n", "\r\n\r\n"),
        encoding="utf-8-sig",
    )
    return put(root / f"images/{part}/a.b.JPG")


def roboflow_yolo(root, part, boxes):
    put(
        root / "data.yaml",
        "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
        "names: ['face', 'helmet']",
    )
    put(root / "README.roboflow.txt", "Exported.")
    put(root / f"{part}/labels/a.txt", yolo_rows(boxes))
    return put(root / f"{part}/images/a.jpg")


def cvat_yolo(root, part, boxes):
    put(root / "obj.names", "\n".join(NAMES))
    put(root / f"{part}.txt", f"data/obj_{part}_data/frame_0.png")
    put(root / f"obj_{part}_data/frame_0.txt", yolo_rows(boxes))
    return put(root / f"obj_{part}_data/frame_0.png")


def roboflow_coco(root, part, boxes):
    put(root / f"{part}/_annotations.coco.json", coco(["a.jpg"], boxes, root="site-safety"))
    return put(root / f"{part}/a.jpg")


def cvat_coco(root, part, boxes):
    put(root / f"annotations/instances_{part.title()}.json", coco(["a.png"], boxes))
    return put(root / f"images/{part.title()}/a.png")


def label_studio(root, part, boxes):
    put(root / f"{part}.json", coco([rf"C:\Users\ann\media\upload\images\{part}_0.jpg"], boxes))
    return put(root / f"images/{part}_0.jpg")


def label_img(root, part, boxes):
    put(root / f"{part}/a.xml", voc(boxes))
    return put(root / f"{part}/a.jpg")


def label_me(root, part, boxes):
    put(root / f"{part}/a.JSON", labelme(boxes))
    return put(root / f"{part}/a.png")


TOOLS = [
    ultralytics,
    roboflow_yolo,
    cvat_yolo,
    roboflow_coco,
    cvat_coco,
    label_studio,
    label_img,
    label_me,
]


def read(root, split="test", **options):
    return read_labels(Source(root, split, **options))


def boxes_in(root):
    (image,) = read(root).images
    return [(box.name, box.corners) for box in image.boxes]


@st.composite
def a_box(draw):
    x, y = draw(st.integers(0, 150)), draw(st.integers(0, 118))
    return draw(st.sampled_from(NAMES)), (
        x,
        y,
        x + draw(st.integers(2, 10)),
        y + draw(st.integers(2, 10)),
    )


@pytest.mark.parametrize("tool", TOOLS)
@settings(max_examples=8, deadline=None, derandomize=True)
@given(boxes=st.lists(a_box(), max_size=5))
def test_every_tools_boxes_classes_and_splits_come_back(tool, boxes):
    with TemporaryDirectory() as folder:
        root = Path(folder)
        paths = {"train": tool(root, "train", BOXES), "test": tool(root, "test", boxes)}
        before = set(root.rglob("*"))
        for part, path in paths.items():
            labels = read(root, part, may_split=True)
            assert ([image.path for image in labels.images], labels.classes()) == ([path], NAMES)
        assert boxes_in(root) == boxes and set(root.rglob("*")) == before


def test_roboflows_root_category_may_share_the_one_classs_name(tmp_path):
    put(tmp_path / "test/_annotations.coco.json", coco(["a.jpg"], BOXES[:1], "face", ["face"]))
    put(tmp_path / "test/a.jpg")
    assert read(tmp_path).category_ids == {"face": 1}


@pytest.mark.parametrize("degrees", [0, 30, 90, 215])
def test_a_turned_box_becomes_the_upright_one_around_it(tmp_path, degrees):
    turned = coco(["a.jpg"], [("face", (50, 55, 110, 65))], attributes=dict(rotation=degrees))
    put(tmp_path / "instances_default.json", turned)
    put(tmp_path / "images/a.jpg")
    turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    corners = np.array([80 + 60j + turn * complex(x, y) for x in (-30, 30) for y in (-5, 5)])
    expected = corners.real.min(), corners.imag.min(), corners.real.max(), corners.imag.max()
    assert boxes_in(tmp_path) == [("face", pytest.approx(expected))]


def test_yolos_polygons_confidences_and_images_with_no_file(tmp_path):
    put(
        tmp_path / "labels/test_1.txt",
        "0 .25 .25 .5 .125 .75 .25 .75 .5 .25 .5\n11 .5 .5 .25 .5 .93\n2 .5 .5 0 0",
    )
    for name in ("images/test_1.png", "images/empty.png", "plot.png"):
        put(tmp_path / name)
    labels = read(tmp_path)
    (polygon, box, point), nothing = (image.boxes for image in labels.images)
    assert (polygon.corners, len(polygon.polygon)) == ((40, 16, 120, 64), 5)
    assert (box.corners, point.is_point, nothing) == ((60, 32, 100, 96), True, ())
    assert labels.classes() == ["0", "2", "11"]


def test_labelmes_shapes_and_an_image_not_yet_labelled(tmp_path, caplog):
    shapes = dict(point=[[5.5, 6]], circle=[[20, 20], [23, 24]], polygon=[[1, 1], [9, 2], [4, 7]])
    content = [dict(label="a", shape_type=kind, points=points) for kind, points in shapes.items()]
    put(tmp_path / "done.json", dict(shapes=content))
    put(tmp_path / "done.png"), put(tmp_path / "to do.png")
    assert [box for _, box in boxes_in(tmp_path)] == [
        (5.5, 6, 5.5, 6),
        (15, 15, 25, 25),
        (1, 1, 9, 7),
    ]
    assert "left out: 1 (to do.png)" in caplog.text


@pytest.mark.parametrize("layout", ["flat", "train only", "val is train"])
def test_a_set_with_no_test_part_is_split_for_good_by_training_alone(tmp_path, layout):
    folder = "train/" if layout == "train only" else ""

    def add(numbers):
        for number in numbers:
            put(tmp_path / f"{folder}images/{number}.png")
            put(tmp_path / f"{folder}labels/{number}.txt", yolo_rows(BOXES))

    def ids(split):
        return {image.id for image in read(tmp_path, split, may_split=True).images}

    add(range(10))
    if layout == "val is train":
        put(tmp_path / "data.yaml", "train: images\nval: images\nnames: [face, helmet]")
    assert not (tmp_path / "test.txt").exists()
    trained, tested = ids("train"), ids("test")
    assert (len(trained), len(tested), trained & tested) == (8, 2, set())
    add(range(10, 30))
    assert ids("test") == tested and len(ids("train") - tested) == 28


def test_clips_are_sampled_and_split_whole(tmp_path):
    for clip in range(5):
        frames = [np.full((16, 16), 20 * clip + number, np.uint8) for number in range(12)]
        write_video(tmp_path / f"clip_{clip}.mkv", frames, rate=10)
        put(tmp_path / f"clip_{clip}.txt", "1,-1,3,4,0,0\n2,-1,9,9,2,2\n6,-1,5,6,3,2")
    trained, tested = (read(tmp_path, x, may_split=True).images for x in ("train", "test"))
    assert [image.id for image in tested] == [f"clip_4/{number:06d}" for number in (0, 5, 10)]
    assert len(trained) == 12 and [np.array(Image.open(x.path))[0, 0] for x in tested] == [
        80,
        85,
        90,
    ]
    assert [[box.corners for box in x.boxes] for x in tested] == [
        [(3.5, 4.5) * 2],
        [(5, 6, 8, 8)],
        [],
    ]
    put(tmp_path / "test.txt", "clip_0.mkv\nclip_2")
    assert {x.clip for x in read(tmp_path, "train").images} == {"clip_1", "clip_3", "clip_4"}
    put(tmp_path / "clip_0.txt", "13,-1,3,4,0,0")
    with pytest.raises(InputError, match="labels frame 13, but"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "No labels found"),
        ({"a.txt": "", "images/night/b.png": None, "labels/Night/b.txt": ""}, "Night"),
        ({"set.json": coco(["one/a.png", "two/a.png"], [])}, "can only be"),
        ({"a.txt": "", "a.yaml": "names: [x]\ntrain: list", "list": "a.png\nb.png"}, "not there"),
        ({"a.txt": "0 80 60 20 20"}, "not in shares"),
        ({"a.txt": "0 .5 .5 .1"}, "neither"),
        ({"a.txt": "2 .5 .5 .1 .1", "classes.txt": "face\nhelmet"}, "class 2"),
        ({"a.txt": "", "a.yaml": "names: [x]", "b.yml": "names: [y]"}, "b.yml"),
        ({"a.txt": "", "a.yaml": "names: [x"}, "not valid YAML"),
        ({"a.txt": "", "a.yaml": "names: [x]\ntrain: elsewhere"}, "elsewhere"),
        ({"a.txt": "", "a.xml": voc(BOXES)}, "both as YOLO and as VOC"),
        (
            {"a.json": dict(shapes=[dict(label="x", shape_type="line", points=[[1, 1], [2, 2]])])},
            "by a line",
        ),
        ({"a.json": dict(shapes=[dict(label="x", points=[3])])}, "without points"),
        ({"one.json": coco(["a.png"], []), "two.json": coco(["a.png"], [])}, "two.json"),
        ({"train.json": coco(["a.png"], []), "extra.json": coco(["a.png"], [])}, "extra.json"),
        ({"train.json": coco(["a.png"], []), "test.json": "{"}, "not valid JSON"),
        ({"set.json": coco(["b.png"], [])}, "b.png is not in"),
        ({"set.json": coco(["b.png"], []), "x/b.png": None, "y/b.png": None}, "fits several"),
    ],
)
def test_what_is_wrong_or_unclear_is_refused_by_name(tmp_path, files, cause):
    for name, content in {"a.png": None, **files}.items():
        put(tmp_path / name, content)
    with pytest.raises(InputError, match=cause):
        read(tmp_path)


def test_a_saved_list_never_replaces_the_labels_of_an_image_named_test(tmp_path):
    for name in ("a", "b", "c", "train", "test"):
        put(tmp_path / f"{name}.jpg"), put(tmp_path / f"{name}.txt", yolo_rows(BOXES))
    trained, tested = (read(tmp_path, x, may_split=True).images for x in ("train", "test"))
    assert (len(trained), len(tested)) == (4, 1)
    assert {path.read_text() for path in tmp_path.glob("*.txt")} == {yolo_rows(BOXES)}


@pytest.mark.parametrize("entry", ["valid: images/valid", "val: images/val", ""])
def test_a_labelled_validation_part_is_tested_on_before_an_unlabelled_test_part(tmp_path, entry):
    put(tmp_path / "data.yaml", f"names: [face, helmet]\ntrain: images/train\n{entry}")
    for part in ("train", "valid"):
        (
            put(tmp_path / f"images/{part}/a.png"),
            put(tmp_path / f"labels/{part}/a.txt", yolo_rows(BOXES)),
        )
    put(tmp_path / "images/test/b.png")
    assert [
        x.id for part in ("train", "test") for x in read(tmp_path, part, may_split=True).images
    ] == ["train/a", "valid/a"]


@pytest.mark.parametrize(
    ("lists", "trained", "tested"),
    [
        (dict(Train="abcde", Test="e"), "abcd", "e"),
        (dict(train="abc", val="de"), "abc", "de"),
        (dict(trainval="abc", test="de"), "abc", "de"),
        (dict(train="abcde"), "abcd", "e"),
        (dict(default="abcde", face_default="abcde"), "abcd", "e"),
    ],
)
def test_a_voc_sets_lists(tmp_path, lists, trained, tested):
    write_voc(tmp_path, {name: [("face", 2, 2, 9, 9, 0)] for name in "abcde"}, lists)
    for part, expected in (("train", trained), ("test", tested)):
        assert [image.id for image in read(tmp_path, part, may_split=True).images] == list(expected)
