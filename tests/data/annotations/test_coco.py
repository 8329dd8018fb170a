import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.data.annotations.coco import read_coco
from mmir_plugin.errors import InputError
from tests.data.annotations.writers import write_coco

FACE = dict(id=5, image_id=7, category_id=1, bbox=[1, 2, 3, 4])


@given(
    st.lists(st.tuples(*[st.floats(0, 1e4)] * 4, st.booleans()), max_size=5),
    st.sampled_from([int, float, str]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_is_written_is_read(tmp_path_factory, boxes, spelt, encoding):
    root = tmp_path_factory.mktemp("coco")
    rows = [FACE | dict(image_id=spelt(7), bbox=box[:4], iscrowd=box[4]) for box in boxes]
    file = write_coco(root, annotations=rows)
    file.write_text(file.read_text(), encoding)
    (empty, image), categories = read_coco(file, root)
    assert list(categories.items()) == [("face", 1), ("hat", 9)]
    assert (empty.id, empty.boxes, image.id, image.size) == (42, (), 7, (40, 60))
    assert [(*box.corners, box.ignored) for box in image.boxes] == [
        (x, y, x + w, y + h, crowd) for x, y, w, h, crowd in boxes
    ]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (dict(annotations=[FACE | dict(image_id=8)]), "image_id 8"),
        (dict(annotations=[FACE | dict(category_id=0)]), "category_id 0"),
        (dict(annotations=[FACE | dict(bbox=[])]), "annotation 5 has the bbox"),
        (dict(annotations=[FACE | dict(bbox=[1, 2, None, 4])]), "annotation 5 holds None"),
        (dict(images=[dict(id=1)]), "'file_name'"),
        (dict(images=[dict(id=1, file_name="a")] * 2), "image id 1 is used twice"),
        (dict(categories=[dict(id=1, name="")]), "'name'"),
        (dict(categories=[dict(id=1, name="a"), dict(id=9, name=" a ")]), "'a' is used twice"),
        (dict(categories=None), "'categories'"),
    ],
)
def test_a_damaged_file_is_explained(tmp_path, sections, message):
    with pytest.raises(InputError, match=f"set.json: .*{message}"):
        read_coco(write_coco(tmp_path, **sections), tmp_path)
