import json
from pathlib import Path

import pytest

from mmir_plugin.errors import InputError
from mmir_plugin.inference.coco_ids import CocoIds


@pytest.fixture
def ids(tmp_path):
    def match(file_names, sources, categories=("face",), classes=("face",)):
        content = {
            "images": [{"id": n, "file_name": name} for n, name in enumerate(file_names, 10)],
            "categories": [{"id": n, "name": name} for n, name in enumerate(categories, 5)],
        }
        (tmp_path / "a.json").write_text(json.dumps(content))
        return CocoIds(tmp_path / "a.json", map(Path, sources), classes)

    return match


def test_namesakes_are_told_apart_by_their_folders(ids, caplog):
    found = ids(["x\\1.jpg", "y/1.jpg", "1.jpg"], ["d/y/1.JPG", "d/z/x/1.jpg", "d/1.jpg", "2.jpg"])
    assert found.images == {Path("d/y/1.JPG"): 11, Path("d/z/x/1.jpg"): 10, Path("d/1.jpg"): 12}
    assert "only the 3 images" in caplog.text


def test_the_same_name_in_another_split_is_left_out(ids):
    assert ids(["val/1.jpg"], ["train/1.jpg", "val/1.jpg"]).images == {Path("val/1.jpg"): 10}


@pytest.mark.parametrize(
    ("listed", "sources", "cause"),
    [
        (["1.jpg"], ["x/1.jpg", "y/1.jpg"], "several images named 1.jpg"),
        (["x/1.jpg", "y/1.jpg"], ["1.jpg"], "several images named 1.jpg"),
        (["1.jpg"], ["2.jpg"], "No input is among"),
    ],
)
def test_nothing_is_guessed(ids, listed, sources, cause):
    with pytest.raises(InputError, match=cause):
        ids(listed, sources)


def test_classes_go_by_name_unless_each_side_has_one(ids):
    image = ["1.jpg"], ["1.jpg"]
    assert ids(*image, ["Cat", "dog"], ["dog", "owl", "cat"]).categories == {
        "dog": (6, "dog"),
        "cat": (5, "Cat"),
    }
    assert ids(*image, ["head"], ["face"]).categories == {"face": (5, "head")}
    with pytest.raises(InputError, match="give them the model's names"):
        ids(*image, ["cat", "dog"], ["face"])
