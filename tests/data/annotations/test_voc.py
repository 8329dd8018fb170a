import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.data.annotations.voc import VocFolder
from mmir_plugin.errors import InputError
from tests.data.annotations.writers import write_voc


@given(st.lists(st.tuples(*[st.integers(0, 99)] * 2, *[st.integers(2, 99)] * 2, st.booleans())))
def test_pixels_count_from_one_and_include_both_ends(tmp_path_factory, boxes):
    rows = [(" tête ", x + 1, y + 1, x + w, y + h, int(hard)) for x, y, w, h, hard in boxes]
    (image,) = VocFolder(write_voc(tmp_path_factory.mktemp("voc"), {"a": rows}, {})).read(["a"])
    assert [(box.name, *box.corners, box.ignored) for box in image.boxes] == [
        ("tête", x, y, x + w, y + h, hard) for x, y, w, h, hard in boxes
    ]


def test_coordinates_can_be_taken_as_they_are(tmp_path):
    write_voc(tmp_path, {"a": [("cat", 3.5, 4, 9, 9, 0)]}, {})
    assert VocFolder(tmp_path, one_based=False).read(["a"])[0].boxes[0].corners == (3.5, 4, 9, 9)


def test_lists_and_files_as_people_name_them(tmp_path, caplog):
    write_voc(tmp_path, {"a.1": [], "b": []}, {"train": ["a.1", "", "b.JPG", "b"]})
    (tmp_path / "JPEGImages/b.jpg").rename(tmp_path / "JPEGImages/b.JPG")
    (tmp_path / "JPEGImages/._b.JPG").touch()
    folder = VocFolder(tmp_path)
    assert [image.path.name for image in folder.read(folder.ids("train"))] == ["a.1.jpg", "b.JPG"]
    assert "listed twice, used once: 1 (b)" in caplog.text
    with pytest.raises(InputError, match=r"val\.txt is missing.*train"):
        folder.ids("val")


def test_broken_annotations_are_named_together(tmp_path):
    rows = {"a": [], "b": [("cat", "3,5", 4, 9, 9, 0)], "c": [("", 1, 1, 9, 9, 0)]}
    write_voc(tmp_path, rows, {})
    (tmp_path / "Annotations/a.xml").write_text("<annotation>")
    with pytest.raises(InputError, match=r"(?s)\(4\).*a\.xml.*b\.xml.*'3,5'.*c\.xml.*d\.xml"):
        VocFolder(tmp_path).read("abcd")
