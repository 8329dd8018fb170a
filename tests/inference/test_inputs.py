import os
import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mmir_plugin.errors import InputError
from mmir_plugin.inference.inputs import find_inputs, is_sequence, read_frames


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [root / name for name in names]


def names(*paths):
    return [found.name for found in find_inputs(paths)]


def test_a_folder_is_walked_in_natural_order_past_what_is_no_picture(tmp_path):
    touch(tmp_path, "f10.PNG", "f2.jpg", "g/1.5.tif", "v.mp4", "notes.txt", "._f2.jpg")
    touch(tmp_path, ".cache/a.png", "__MACOSX/a.png")
    os.mkfifo(tmp_path / "pipe.png")
    assert names(tmp_path) == ["f2", "f10", "g/1.5", "v"]


def test_other_files_are_counted_once_by_suffix(tmp_path, caplog):
    touch(tmp_path, "a.MTS", "b.m2ts", "c.HEIC", "d/e.heic", "d/notes", ".DS_Store")
    assert names(tmp_path) == ["a", "b"]
    list(find_inputs([tmp_path], quiet=True))
    [message] = caplog.messages
    assert message.endswith(": 2 .heic, 1 without a suffix")


@pytest.mark.parametrize("suffix", ["jfif", "ppm", "pnm", "gif", "jp2"])
def test_rarer_pictures_are_found_and_read(tmp_path, suffix):
    Image.new("RGB", (9, 7), (200, 90, 30)).save(tmp_path / f"a.{suffix}")
    [found] = find_inputs([tmp_path])
    [frame] = read_frames(found.path)
    np.testing.assert_allclose(frame, np.full((7, 9, 3), (200, 90, 30)), atol=2)
    assert not is_sequence(found.path)


def test_jpeg_2000_keeps_its_depth(tmp_path):
    pixels = np.random.default_rng(0).integers(65536, size=(7, 9, 3), dtype=np.uint16)
    (path := tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(pixels, reversible=True))
    assert np.array_equal(list(read_frames(path)), [pixels])


@pytest.mark.parametrize(("kind", "count"), [("gif", 3), ("webp", 3), ("png", 3), ("mpo", 1)])
def test_an_animation_gives_every_frame_but_a_photo_not_its_previews(tmp_path, kind, count):
    levels = [40, 120, 200]
    first, *rest = (Image.new("RGB", (9, 7), (level,) * 3) for level in levels)
    first.save(path := tmp_path / f"a.{kind}", save_all=True, append_images=rest)
    assert [frame.mean() for frame in read_frames(path)] == pytest.approx(levels[:count], abs=2)
    assert is_sequence(path) == (count > 1)


def test_links_are_followed_but_not_back_up(tmp_path):
    touch(tmp_path, "in/a/1.png", "elsewhere/2.png")
    links = {"in/a/loop": "in", "in/up": ".", "in/b": "elsewhere", "elsewhere/back": "in"}
    for link, target in (links | {"in/gone.png": "nothing", "in/self": "in/self"}).items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert names(tmp_path / "in") == ["a/1", "b/2", "gone"]


def test_namesakes_keep_their_suffix_then_gain_a_number(tmp_path):
    files = touch(tmp_path, "x/a.png", "x/a.tif", "y/A.png", "y/b.png")
    assert names(*files, files[0]) == ["a.png", "a.tif", "A.png~2", "b"]
    assert names(tmp_path / "x", tmp_path / "y") == ["x/a.png", "x/a.tif", "y/A", "y/b"]


def test_only_a_sequence_gives_way_to_a_folder_of_its_name(tmp_path):
    touch(tmp_path, "clip/000000.png", "clip.mp4", "still/1.png", "still.png")
    assert names(tmp_path) == ["clip/000000", "clip.mp4", "still/1", "still"]


PIECES = st.sampled_from(["a", "A", "a.png", "a.mp4", "a.png~2", "é", "e\u0301"])
FILES = st.tuples(
    st.lists(PIECES, min_size=1, max_size=2), st.sampled_from([".png", ".tif", ".mp4"])
)


@given(st.lists(FILES, min_size=1, max_size=12), st.booleans())
def test_no_two_inputs_need_the_same_place(files, as_folder):
    with tempfile.TemporaryDirectory() as folder:
        made = set()
        for pieces, suffix in files:
            path = Path(folder, "/".join(pieces) + suffix)
            if not (path.parent.is_file() or path.is_dir()):
                made.update(touch(path.parent, path.name))
        found = list(find_inputs([folder] if as_folder else sorted(made)))
    assert {item.path for item in found} == made
    places = [
        Path((item.name + ending).lower().replace("e\u0301", "é"))
        for item in found
        for ending in (["/000000.png", ".mp4"] if item.path.suffix == ".mp4" else [".png", ".jpg"])
    ]
    assert len(set(places)) == len(places)
    assert not set(places) & {parent for place in places for parent in place.parents}


def test_missing_and_empty_inputs_are_named(tmp_path):
    with pytest.raises(InputError, match=r"not files or folders[\s\S]*typo"):
        names(tmp_path / "typo")
    for path in (tmp_path, *touch(tmp_path, "notes.txt")):
        with pytest.raises(InputError, match="No images or videos found"):
            names(path)
