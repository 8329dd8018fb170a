import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat

from mmir_plugin.data.annotations.wider import read_faces, read_wider
from mmir_plugin.errors import InputError
from tests.data.annotations.writers import write_image

ZEROS = "0 0 0 0 0 0 0 0 0 0"
face = st.tuples(*[st.integers(1, 2000)] * 4, st.integers(0, 1))


@given(
    st.lists(st.lists(face, max_size=4), min_size=1, max_size=4),
    st.sampled_from([["0"], ["0", ZEROS], ["1", ZEROS]]),
    st.sampled_from(["\n", " \r\n", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_is_written_is_read(tmp_path_factory, images, faceless, newline, encoding):
    lines = []
    for number, faces in enumerate(images):
        rows = [f"{x} {y} {w} {h} 2 1 1 {invalid} 2 1" for x, y, w, h, invalid in faces]
        lines += [f"0--A b/{number}.JPG", *([str(len(rows)), *rows] if rows else faceless)]
    file = tmp_path_factory.mktemp("wider") / "gt.txt"
    file.write_bytes(newline.join(lines).encode(encoding))
    found = [[(*box.corners, box.ignored) for box in boxes] for boxes in read_faces(file).values()]
    assert found == [[(x, y, x + w, y + h, bad) for x, y, w, h, bad in rows] for rows in images]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg\n2\n1 2 3 4 0 0 0 0 0 0", "a.jpg counts 2 faces but has 1"),
        ("a.jpg\n1\n1 2 3", "the row '1 2 3'"),
        ("a.jpg\n1\n1 2 3 nan 0 0 0 0 0 0", "'nan'"),
        ("a.jpg\nb.jpg\n0", "number of faces"),
        ("a.jpg\n0\na.jpg\n0", "twice"),
        ("", "must start with"),
    ],
)
def test_a_damaged_file_is_explained(tmp_path, text, message):
    (tmp_path / "gt.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_faces(tmp_path / "gt.txt")


def test_the_test_split_and_a_partial_download(tmp_path, caplog):
    with pytest.raises(InputError, match="unpack wider_face_split"):
        read_wider(tmp_path, "test")
    write_image(tmp_path / "WIDER_test/images/e/a.jpg")
    (tmp_path / "wider_face_split").mkdir()
    (tmp_path / "wider_face_split/wider_face_test_filelist.txt").write_text("e/a.jpg\ne/b.jpg\n")
    assert [image.id for image in read_wider(tmp_path, "test")] == ["a", "b"]
    assert [image.id for image in read_wider(tmp_path, "test", skip_missing=True)] == ["a"]
    assert "skipped: 1 (b.jpg)" in caplog.text


def sized(boxes):
    """The two files spell a box of no size differently."""
    return [(x1, y1, x2, y2) for x1, y1, x2, y2 in boxes if x1 < x2 and y1 < y2]


def test_the_published_text_agrees_with_the_official_mat_file(real_data):
    root = real_data("WIDER_FACE")
    faces = read_faces(root / "wider_face_split/wider_face_val_bbx_gt.txt")
    official = loadmat(root / "eval_tools/ground_truth/wider_face_val.mat")
    expected = {
        f"{event[0]}/{name[0]}.jpg": [(x, y, x + w, y + h) for x, y, w, h in rows.tolist()]
        for event, names, boxes in zip(
            *(official[key][:, 0] for key in ("event_list", "file_list", "face_bbx_list")),
            strict=True,
        )
        for name, rows in zip(names[:, 0], boxes[:, 0], strict=True)
    }
    assert faces.keys() == expected.keys()
    for name, rows in expected.items():
        assert sized(box.corners for box in faces[name]) == sized(rows)
