import errno
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmir_plugin.data.folders import index_images
from mmir_plugin.data.irstd import check_samples, find_samples
from mmir_plugin.data.lists import read_list
from mmir_plugin.errors import InputError

TEN = [f"f{index}" for index in range(1, 11)]


def put(path, value=0, shape=(4, 6)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full(shape, value, np.uint8)).save(path)


def make(root, names=TEN, image="images/{}.png", mask="masks/{}.png", lists=None):
    for name in names:
        put(root / image.format(name))
        put(root / mask.format(name))
    for name, entries in (lists or {}).items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("\n".join(entries))
    return root


def ids(root, split, **options):
    return [sample.id for sample in find_samples(root, split, **options)]


@pytest.mark.parametrize(
    ("image", "mask", "train", "test"),
    [
        ("IRSTD1k_Img/{}.png", "IRSTD1k_Label/{}.png", "trainval.txt", "test.txt"),
        ("images/{}.png", "masks/{}_pixels0.png", "50_50/train.txt", "50_50/test.txt"),
        ("Images/{}.JPG", "Masks/{}.PNG", "img_idx/train_X-Y.txt", "img_idx/test_X-Y.txt"),
    ],
)
def test_listed_layouts(tmp_path, image, mask, train, test):
    names = ["a.1", "a.2", "day 2/a.1", "帧"]
    make(tmp_path, names, image, mask, {train: names[:3], test: names[3:]})
    for stray in ("._a.1", ".cache/a.1"):
        put(tmp_path / image.format(stray))
    (tmp_path / mask.format("a.1")).with_suffix(".xml").touch()
    samples = find_samples(tmp_path, "train") + find_samples(tmp_path, "test")
    assert [(sample.id, sample.image, sample.mask) for sample in samples] == [
        (name, tmp_path / image.format(name), tmp_path / mask.format(name)) for name in names
    ]


@pytest.mark.parametrize("shape", ["{part}/{kind}/{{}}.png", "{kind}/{part}/{{}}.png"])
def test_split_folders_may_repeat_names(tmp_path, shape):
    for part, names in (("trainval", "abc"), ("test", "ab")):
        make(tmp_path, names, *(shape.format(part=part, kind=k) for k in ("images", "masks")))
    assert ids(tmp_path, "train") == ["a", "b", "c"]
    assert ids(tmp_path, "test") == ["a", "b"]
    assert all("test" in sample.mask.parts[-3:] for sample in find_samples(tmp_path, "test"))
    (tmp_path / "some.txt").write_text("a")
    with pytest.raises(InputError, match="fits several"):
        ids(tmp_path, "some.txt")


def test_entries_may_be_file_names_or_paths(tmp_path):
    entries = ["a.PNG", "images/b.png", r"x\c", "d", "a"]
    make(tmp_path, ["a", "b", "x/c", "x/d"], lists={"test.txt": entries})
    assert ids(tmp_path, "test") == ["a", "b", "x/c", "x/d"]


def test_a_list_file_is_found_from_the_root_or_from_here(tmp_path, monkeypatch):
    root = make(tmp_path / "set", lists={"night.txt": ["f3"]})
    monkeypatch.chdir(tmp_path)
    for split in ("night.txt", "set/night.txt", root / "night.txt"):
        assert ids(root, split) == ["f3"]
    with pytest.raises(InputError, match="'tset' is not train"):
        ids(root, "tset")


def test_several_list_folders_need_a_choice(tmp_path):
    make(tmp_path, lists={"one/test.txt": ["f1"], "two/test.txt": ["f2"]})
    assert ids(tmp_path, "test", lists="two") == ["f2"]
    with pytest.raises(InputError, match="Several folders"):
        ids(tmp_path, "test")


def test_a_mistyped_list_folder_is_refused_with_the_right_one(tmp_path):
    make(tmp_path, lists={"idx_427/test.txt": ["f1"], "test.txt": ["f2"]})
    with pytest.raises(InputError, match=r"(?s)idx427.*idx_427"):
        ids(tmp_path, "test", lists="idx427")


def test_two_list_folders_of_the_same_images_are_no_conflict(tmp_path):
    one = {"img_idx/train_N.txt": TEN[:7], "img_idx/test_N.txt": TEN[7:]}
    other = {"50_50/train.txt": TEN[6::-1], "50_50/test.txt": [f"{x}.png" for x in TEN[7:]]}
    assert ids(make(tmp_path, lists=one | other), "test") == TEN[7:]


@pytest.mark.parametrize(
    ("shape", "names"),
    [
        ("{kind}/{part}", ("train", "valid", "test")),
        ("{part}/{kind}", ("Training", "validation", "Test_set")),
        ("{kind}/{part}", ("train2017", "val2017", "test2017")),
    ],
)
def test_split_folders_of_the_usual_names_are_never_pooled(tmp_path, shape, names):
    for name in names:
        places = (shape.format(part=name, kind=kind) + "/{}.png" for kind in ("images", "masks"))
        make(tmp_path, [f"{name}0", f"{name}1"], *places)
    for split, name in zip(("train", "val", "test"), names, strict=True):
        assert ids(tmp_path, split) == [f"{name}0", f"{name}1"]
    assert not list(tmp_path.glob("*.txt"))


def test_a_split_that_an_earlier_release_made_over_such_folders_is_set_aside(tmp_path):
    header = "# While this line stays, training takes every image not in test.txt."
    make(
        tmp_path,
        ["train/a", "valid/b", "test/c"],
        lists={"train.txt": [header], "test.txt": ["valid/b"]},
    )
    assert (ids(tmp_path, "train"), ids(tmp_path, "test")) == (["a"], ["c"])


@pytest.mark.parametrize(
    ("images", "masks", "parts"),
    [
        ("img_dir", "ann_dir", ("train", "val")),
        ("images", "annotations", ("training", "validation")),
    ],
)
def test_mmsegs_layouts_test_on_their_validation_images(tmp_path, images, masks, parts):
    make(tmp_path, [f"{parts[0]}/a", f"{parts[1]}/b"], images + "/{}.png", masks + "/{}.png")
    assert (ids(tmp_path, "train"), ids(tmp_path, "test")) == (["a"], ["b"])


@pytest.mark.parametrize("names", [["train/a", "test/b", "extra/c"], ["day/a", "test_night/c"]])
def test_folders_whose_part_is_unclear_are_refused_by_name(tmp_path, names):
    with pytest.raises(InputError, match=names[-1].partition("/")[0]):
        ids(make(tmp_path, names), "train")


def test_links_back_up_are_not_followed(tmp_path):
    make(tmp_path / "set", ["a", "sub/b"])
    put(tmp_path / "elsewhere/c.png")
    images = tmp_path / "set/images"
    for name, target in dict(all=".", latest=".", up="..", more=tmp_path / "elsewhere").items():
        (images / name).symlink_to(target)
    (tmp_path / "elsewhere/again").symlink_to(".")
    assert list(index_images(images)) == ["a", "more/c", "sub/b"]


def test_validation_is_cut_from_trainval(tmp_path):
    lists = {
        "trainval.txt": TEN[:8],
        "train.txt": TEN[:2],
        "val.txt": TEN[2:8],
        "test.txt": TEN[8:],
    }
    make(tmp_path, lists=lists)
    assert ids(tmp_path, "train") == TEN[:8]
    assert ids(tmp_path, "train", val_share=0.25) == TEN[:6]
    assert ids(tmp_path, "val", val_share=0.25) == TEN[6:8]
    with pytest.raises(InputError, match="val_share"):
        ids(tmp_path, "val")


def test_a_val_list_serves_only_if_it_is_not_the_test_list(tmp_path):
    make(tmp_path, lists={"train.txt": TEN[:6], "val.txt": TEN[6:8], "test.txt": TEN[8:]})
    assert ids(tmp_path, "val") == TEN[6:8]
    make(tmp_path, lists={"val.txt": TEN[8:]})
    with pytest.raises(InputError, match="val_share"):
        ids(tmp_path, "val")


def test_test_images_are_kept_out_of_training(tmp_path, caplog):
    make(tmp_path, lists={"train.txt": TEN[:9], "test.txt": ["f9.png", "f10"]})
    assert ids(tmp_path, "train") == TEN[:8]
    assert "f9" in caplog.text
    make(tmp_path, lists={"test.txt": TEN[:9]})
    assert ids(tmp_path, "train") == TEN[:9]


def test_a_set_without_lists_is_split_once_and_new_frames_join_training(tmp_path):
    make(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: (ids(tmp_path, "train"), ids(tmp_path, "test")), TEN))
    assert results == [(TEN[:8], TEN[8:])] * 10
    assert {path.name for path in tmp_path.iterdir()} == {
        "images",
        "masks",
        "train.txt",
        "test.txt",
    }
    assert read_list(tmp_path / "train.txt") == TEN[:8]
    make(tmp_path, ["f11"])
    assert (ids(tmp_path, "train"), ids(tmp_path, "test")) == ([*TEN[:8], "f11"], TEN[8:])


def test_a_read_only_root_keeps_its_lists_in_the_spare_folder(tmp_path, monkeypatch):
    root, write_text = make(tmp_path / "set"), Path.write_text

    def refuse_root(path, *args, **options):  # permissions would not stop the superuser
        if path.parent == root:
            raise OSError(errno.EROFS, "Read-only file system")
        return write_text(path, *args, **options)

    monkeypatch.setattr(Path, "write_text", refuse_root)
    assert ids(root, "train", spare_dir=tmp_path / "work") == TEN[:8]
    make(root, ["f11"])
    assert ids(root, "test") == ids(root, "test", spare_dir=tmp_path / "work") == TEN[8:]
    assert read_list(tmp_path / "work/lists_set/test.txt") == TEN[8:]


def test_missing_files_are_named_together(tmp_path):
    make(tmp_path, lists={"test.txt": TEN})
    (tmp_path / "masks/f2.png").unlink()
    assert find_samples(tmp_path, "test", missing_masks="empty")[1].mask is None
    (tmp_path / "images/f7.png").unlink()
    with pytest.raises(InputError, match=r"(?s)missing_masks='empty'.*image of f7.*mask of .*f2"):
        find_samples(tmp_path, "test")


def test_a_wrong_root_says_what_it_holds(tmp_path):
    make(tmp_path / "inner")
    with pytest.raises(InputError, match=r"(?s)No images found.*inner"):
        find_samples(tmp_path, "train")


def test_two_files_with_one_id_are_refused(tmp_path):
    put(tmp_path / "x/a_pixels0.png")
    assert index_images(tmp_path) == {"x/a": tmp_path / "x/a_pixels0.png"}
    put(tmp_path / "x/a.bmp")
    with pytest.raises(InputError, match=r"a\.bmp and .*a_pixels0\.png"):
        index_images(tmp_path)


def test_check_names_broken_files_and_warns_of_doubtful_masks(tmp_path, caplog):
    samples = find_samples(make(tmp_path, lists={"test.txt": TEN}), "test")
    check_samples(samples)
    assert not caplog.text
    put(samples[0].mask, shape=(8, 8))
    put(samples[2].mask, 255)
    samples[3].image.write_bytes(samples[3].image.read_bytes()[:45])
    samples[4].mask.write_text("not a picture")
    with pytest.raises(InputError, match=r"(?s)f3\.png.*inverted.*images.f4\.png.*masks.f5\.png"):
        check_samples(samples)
    assert "another size" in caplog.text and "f1.png" in caplog.text


@pytest.mark.parametrize(
    "faint", [(40, 90, 0), (1, 0, 255)], ids=["blurred", "beside a bright one"]
)
def test_a_few_faint_marks_are_left_out_but_many_are_refused(tmp_path, caplog, faint):
    samples = find_samples(make(tmp_path, [*TEN, "f11"]), "test")

    def mark(sample, levels):
        Image.fromarray(np.pad(np.uint8([levels]), ((0, 3), (0, 3)))).save(sample.mask)

    for sample in samples:
        mark(sample, (255, 255, 0))
    mark(samples[0], faint)
    check_samples(samples, for_training=True)
    assert "left out (1)" in caplog.text
    mark(samples[1], faint)
    with pytest.raises(InputError, match="white targets"):
        check_samples(samples)


def test_frames_with_no_target_can_be_tested_on_but_not_learnt_from(tmp_path):
    check_samples(samples := find_samples(make(tmp_path), "test"))
    with pytest.raises(InputError, match="nothing to learn"):
        check_samples(samples, for_training=True)


@pytest.mark.parametrize(
    ("name", "lists", "counts"),
    [
        ("IRSTD-1k", None, [800, 201]),
        ("NUAA-SIRST", "idx_427", [341, 86]),
        ("NUAA-SIRST", "50_50", [213, 214]),
    ],
)
def test_published_splits(real_data, name, lists, counts):
    assert [len(ids(real_data(name), split, lists=lists)) for split in ("train", "test")] == counts


@pytest.mark.parametrize("cameras", [["cam1"], ["cam1", "cam2"]])
def test_splits_inside_each_cameras_folder(tmp_path, cameras):
    make(tmp_path, [f"{camera}/{part}/a" for camera in cameras for part in ("train", "test")])
    for part in ("train", "test"):
        assert ids(tmp_path, part) == [f"{camera}/{part}/a" for camera in cameras]


@pytest.mark.parametrize(
    "folders",
    [
        ("TrainImages", "TestImages"),
        ("trainA", "testA"),
        ("x/day", "x/hold_out"),
        ("x/train", "x/y"),
    ],
)
def test_folders_that_only_look_like_splits_are_never_pooled(tmp_path, folders):
    make(tmp_path, [f"{folder}/{name}" for folder in folders for name in TEN])
    with pytest.raises(InputError, match=folders[1]):
        ids(tmp_path, "train")
    assert not list(tmp_path.glob("*.txt"))


def test_other_folders_are_pooled(tmp_path):
    make(tmp_path, [f"{x}/{name}" for x in ("latest", "valley", "Contest") for name in TEN])
    assert len(ids(tmp_path, "train") + ids(tmp_path, "test")) == 30


@pytest.mark.parametrize(
    "name", ["{}ing_list", "{}list", "sirst_{}", "ImageSets/Main/{}", "ImageSets/Segmentation/{}"]
)
def test_lists_by_other_names(tmp_path, name):
    (tmp_path / "ImageSets").mkdir()
    parts = {"train": TEN[:3], "test": TEN[3:]}
    make(tmp_path, lists={f"{name.format(part)}.txt": names for part, names in parts.items()})
    assert {part: ids(tmp_path, part) for part in parts} == parts


def test_a_held_out_folder_is_not_trained_on_for_want_of_a_list(tmp_path):
    make(tmp_path, [*TEN, "holdout/a"], lists={"test.txt": TEN[:2]})
    with pytest.raises(InputError, match="holdout/"):
        ids(tmp_path, "train")
