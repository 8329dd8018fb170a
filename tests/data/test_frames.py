import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.data.frames import find_inputs
from mmir_plugin.errors import InputError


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
