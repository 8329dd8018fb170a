import pytest
from PIL import ExifTags, Image

from mmir_plugin.data.annotations.checks import check_images
from mmir_plugin.data.annotations.records import AnnotatedImage, Box
from mmir_plugin.errors import InputError
from tests.data.annotations.writers import write_image


def test_each_fault_is_treated_and_counted(tmp_path, caplog):
    path = write_image(tmp_path / "a.png")
    corners = [(5, 5, 6, 6), (5, 5, 5, 9), (9, 9, 5, 5), (-3, 30, 10, 50), (60, 0, 70, 9)]
    boxes = (*(Box(box, "face") for box in corners), Box((1, 1, 9, 9), "face", ignored=True))
    full, empty = check_images(
        [AnnotatedImage(0, path, boxes, (0, 0)), AnnotatedImage(1, path, (), (80, 120))]
    )
    assert [box.corners for box in full.boxes] == [(5, 5, 6, 6), (0, 30, 10, 40), (1, 1, 9, 9)]
    assert full.size == empty.size == (40, 60)
    for count in (
        "no size, dropped: 2",
        "image, dropped: 1",
        "clipped: 1",
        "ignored: 1",
        "kept: 1",
        "replaced by the image's: 1",
        "not rescaled: 1",
    ):
        assert count in caplog.text


@pytest.mark.parametrize("progressive", [False, True])
def test_missing_and_truncated_images_are_named_together(tmp_path, progressive):
    names = "good.jpg", "cut.jpg"
    good, cut = (write_image(tmp_path / name, progressive=progressive) for name in names)
    cut.write_bytes(cut.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"(?s)2 of 3.*cut\.jpg.*gone\.jpg"):
        check_images([AnnotatedImage(0, path) for path in (good, cut, tmp_path / "gone.jpg")])


def test_boxes_belong_to_the_upright_photo(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path = write_image(tmp_path / "a.jpg", (40, 60), exif=exif)
    boxes = (Box((0, 45, 10, 60), "face"),)
    (image,) = check_images([AnnotatedImage(0, path, boxes, (60, 40))])
    assert (image.size, image.boxes) == ((60, 40), boxes)
    with pytest.raises(InputError, match="EXIF"):
        check_images([AnnotatedImage(0, path, boxes, (40, 60))])
