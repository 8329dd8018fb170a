import shutil

import pytest

from mmir_plugin.data.annotations.scut_head import read_scut_head
from mmir_plugin.errors import InputError
from tests.data.annotations.writers import write_voc


@pytest.fixture
def root(tmp_path):
    for part in "AB":
        ids = [f"{part}{number}" for number in range(10)]
        lists = dict(train=ids[:4], val=ids[4:6], trainval=ids[:6], test=ids[6:])
        heads = {name: [("head", 1, 1, 9, 9, 0)] for name in ids}
        write_voc(tmp_path / f"SCUT_HEAD_Part_{part}", heads, lists)
    return tmp_path


def ids(*arguments):
    return {image.id for image in read_scut_head(*arguments)}


def test_copies_of_held_out_images_leave_training(root, caplog):
    a, b = (root / f"SCUT_HEAD_Part_{part}/JPEGImages" for part in "AB")
    shutil.copy(b / "B9.jpg", a / "A0.jpg")
    shutil.copy(b / "B4.jpg", a / "A1.jpg")
    (a / "A2.jpg").write_bytes((b / "B9.jpg").read_bytes()[::-1])  # as long, but no copy
    assert ids(root, "train") == {"A2", "A3", "B0", "B1", "B2", "B3"}
    assert "dropped: 2 (A0.jpg, A1.jpg)" in caplog.text
    assert {"A0", "A1"} & ids(root, "trainval") == {"A1"}
    assert "B9" in ids(root, "test")


def test_lists_that_are_the_same_on_purpose_are_kept(root, caplog):
    for lists in root.glob("*/ImageSets/Main"):
        shutil.copy(lists / "train.txt", lists / "test.txt")
    assert len(ids(root, "train")) == 8
    assert "train and test lists are the same" in caplog.text


def test_the_paper_partition_is_70_10_20_whatever_the_lists_order(root):
    train, val, test = (ids(root, split, "paper") for split in ("train", "val", "test"))
    assert [len(train), len(val), len(test), len(train | val | test)] == [14, 2, 4, 20]
    assert ids(root, "trainval", "paper") == train | val
    for file in root.glob("*/ImageSets/Main/*.txt"):
        file.write_text("\n".join(reversed(file.read_text().split())))
    assert ids(root, "test", "paper") == test


def test_only_the_published_misspelling_is_mended(root, caplog):
    rows = [("headdddddaaddwddd", 1, 1, 9, 9, 0), ("headrest", 1, 1, 9, 9, 0)]
    write_voc(root / "SCUT_HEAD_Part_A", {"A6": rows}, {})
    assert [box.name for box in read_scut_head(root, "test")[0].boxes] == ["head", "headrest"]
    assert "taken as heads: 1" in caplog.text


def test_mistakes_are_explained(root):
    with pytest.raises(InputError, match="splits are"):
        read_scut_head(root, "valid")
    with pytest.raises(InputError, match="'published' or 'paper'"):
        read_scut_head(root, "val", "random")
    with pytest.raises(InputError, match="lacks SCUT_HEAD_Part_A"):
        read_scut_head(root / "SCUT_HEAD_Part_A", "val")
