import numpy as np
import pytest
from mmdet.datasets import CocoDataset
from mmengine.registry import DefaultScope
from PIL import Image

from mmir_plugin.det.datasets import (
    MMIRCocoDataset,
    MMIRVocDataset,
    MMIRWiderFaceDataset,
    SCUTHeadDataset,
)
from mmir_plugin.errors import InputError
from tests.data.annotations.writers import write_coco, write_voc

TEST_PIPELINE = [
    dict(type="LoadImageFromFile"),
    dict(type="ResizeFrame", size=(32, 32)),
    dict(type="LoadAnnotations", with_bbox=True),
    dict(type="PackDetInputs"),
]


@pytest.fixture
def coco(tmp_path):
    write_coco(tmp_path)
    with DefaultScope.overwrite_default_scope("mmdet"):
        yield dict(data_root=str(tmp_path), ann_file="set.json", data_prefix=dict(img="images"))


def infos(dataset):
    return [dataset.get_data_info(index) for index in range(len(dataset))]


def test_coco_agrees_with_mmdets_own_dataset(coco):
    ours = MMIRCocoDataset(**coco)
    theirs = CocoDataset(**coco, metainfo=dict(classes=("hat", "face")))
    assert ours.metainfo == dict(classes=("face", "hat"), cat_ids=[1, 9])
    ours = MMIRCocoDataset(**coco, metainfo=dict(classes=("hat", "face")))
    assert ours.metainfo["cat_ids"] == theirs.cat_ids
    for our, their in zip(infos(ours), infos(theirs), strict=True):
        assert our == {key: their[key] for key in our}


def test_an_unknown_class_stops_the_run_unless_it_is_skipped(coco, caplog):
    with pytest.raises(InputError, match=r"'hat': 1 boxes, as in 42\.png"):
        MMIRCocoDataset(**coco, metainfo=dict(classes="face"))
    classes = dict(classes=("dog", "face"))
    dataset = MMIRCocoDataset(**coco, metainfo=classes, skip_unknown_classes=True)
    assert dataset.get_cat_ids(0) == [1]
    assert dataset.metainfo["cat_ids"] == [2, 1]
    assert "'hat': 1 boxes" in caplog.text
    assert "no boxes: 1 (dog)" in caplog.text


def test_test_samples_keep_their_own_pixels_and_use_our_reader(coco, tmp_path):
    deep = np.full((40, 60), 7000, np.uint16)
    deep[10:20, 10:20] = 7100  # OpenCV's reader makes both 27
    Image.fromarray(deep).save(tmp_path / "images/42.png")
    full, empty = MMIRCocoDataset(**coco, pipeline=TEST_PIPELINE)
    assert full["inputs"].shape == (3, 32, 32)
    assert full["inputs"].max() - full["inputs"].min() > 50
    assert full["data_samples"].gt_instances.bboxes.tensor.tolist() == [[1.5, 2, 11.5, 22]]
    assert full["data_samples"].ignored_instances.bboxes.tensor.tolist() == [[30, 5, 50, 35]]
    assert (empty["data_samples"].img_id, len(empty["data_samples"].gt_instances)) == (7, 0)


def test_voc_splits_number_their_classes_alike(tmp_path):
    rows = {"a": [("cat", 1, 1, 9, 9, 0)], "b": [("dog", 1, 1, 9, 9, 1)]}
    write_voc(tmp_path, rows, dict(train=["a", "b"], val=["b"], test=[]))
    val = MMIRVocDataset(tmp_path, "val")
    assert val.metainfo["classes"] == ("cat", "dog")
    assert infos(val)[0]["instances"] == [dict(bbox=[0, 0, 9, 9], bbox_label=1, ignore_flag=1)]
    assert len(MMIRVocDataset(tmp_path, "train", indices=1)) == 1
    with pytest.raises(InputError, match="no images"):
        MMIRVocDataset(tmp_path, "test")


def test_published_scut_head_faults(faulty_heads, caplog):
    images = infos(SCUTHeadDataset(faulty_heads))
    assert len(images) == 10
    assert sum(len(image["instances"]) for image in images) == 337 - 3  # <object>s, less sizeless
    for image in images:
        with Image.open(image["img_path"]) as picture:
            assert picture.size == (image["width"], image["height"])
    for count in ("as heads: 6", "no size, dropped: 3", "kept: 1", "by the image's: 1"):
        assert count in caplog.text


def test_published_wider_face(wider_faces):
    images = infos(MMIRWiderFaceDataset(wider_faces, "train"))
    faces = [len(image["instances"]) for image in images]
    assert (len(faces), min(faces)) == (
        len(list(wider_faces.glob("WIDER_train/images/*/*.jpg"))),
        0,
    )
    assert max(faces) > 1960


def test_dont_care_is_no_class_but_a_region_that_every_class_ignores(tmp_path):
    rows = [("Car", 1, 1, 9, 9, 0), ("DontCare", 21, 11, 40, 30, 0), ("Person", 3, 3, 8, 20, 0)]
    write_voc(tmp_path, {"a": rows}, {"train": ["a"]})
    dataset = MMIRVocDataset(str(tmp_path))
    assert dataset.metainfo["classes"] == ("Car", "Person")
    ignored = [item for item in infos(dataset)[0]["instances"] if item["ignore_flag"]]
    assert [(item["bbox"], item["bbox_label"]) for item in ignored] == [
        ([20, 10, 40, 30], label) for label in (0, 1)
    ]
    asked = MMIRVocDataset(str(tmp_path), metainfo=dict(classes=("Car", "DontCare", "Person")))
    assert not any(item["ignore_flag"] for item in infos(asked)[0]["instances"])
