import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from mmir_plugin.data.media.images import image_size, read_image, read_pages, to_three_channels
from mmir_plugin.errors import InputError

RGB = np.random.default_rng(0).integers(0, 256, (24, 37, 3), dtype=np.uint8)
GREY = RGB[..., 0]
DEEP = RGB.astype(np.uint16) * 31 + 7000


def assert_reads(path, expected):
    np.testing.assert_array_equal(read_image(path), expected, strict=True)
    assert image_size(path) == expected.shape[:2]


@pytest.mark.parametrize("suffix", [".PNG", ".tif"])
@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_modes_come_out_as_grey_or_rgb(tmp_path, mode, suffix):
    image = Image.fromarray(RGB).convert(mode)
    image.save(path := tmp_path / f"帧 1{suffix}")
    assert_reads(path, np.array(image.convert("L" if mode in ("1", "L", "LA") else "RGB")))


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.bmp", "RGB", {}),
        ("a.pgm", "L", {}),
        ("a.webp", "RGB", {}),
        ("a.jpg", "CMYK", {}),
        ("a.tif", "CMYK", {}),
        ("a.tif", "RGB", {"compression": "tiff_lzw"}),
        ("misnamed.png", "RGB", {"format": "TIFF"}),
    ],
)
def test_other_formats_agree_with_pillow(tmp_path, name, mode, options):
    Image.fromarray(RGB).convert(mode).save(path := tmp_path / name, **options)
    with Image.open(path) as image:
        assert_reads(path, np.array(image.convert("L" if mode == "L" else "RGB")))


@pytest.mark.parametrize(("channels", "kept"), [(1, 0), (2, 0), (3, np.s_[:]), (4, np.s_[:])])
def test_16_bit_png_keeps_its_depth(tmp_path, channels, kept):
    pixels = np.ascontiguousarray(np.dstack([DEEP, DEEP])[..., :channels])
    (path := tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    assert_reads(path, DEEP[..., kept])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["uint16", "int16", "uint32", "float32", "float64"])
@pytest.mark.parametrize("pixels", [DEEP, DEEP[..., 0]], ids=["rgb", "grey"])
def test_tiff_keeps_its_depth(tmp_path, pixels, dtype, order):
    photometric = "rgb" if pixels.ndim == 3 else "minisblack"
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, pixels.astype(dtype), byteorder=order, photometric=photometric)
    assert_reads(path, pixels.astype(dtype))


def test_planar_and_inverted_tiff(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, DEEP.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    assert_reads(path, DEEP)
    tifffile.imwrite(path, 255 - GREY, photometric="miniswhite")
    assert_reads(path, GREY)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_agrees_with_pillow(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(RGB).save(path := tmp_path / f"a{suffix}", exif=exif)
    with Image.open(path) as image:
        assert_reads(path, np.array(ImageOps.exif_transpose(image)))


def test_pages_come_in_order_without_thumbnails(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        file.write(GREY[::4, ::4], subfiletype=1)
        for index in range(3):
            file.write(DEEP[..., index])
    np.testing.assert_array_equal(np.dstack(list(read_pages(path))), DEEP)
    assert_reads(path, DEEP[..., 0])


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.tif", "deep.png", "stack.tif"])
def test_truncated_files_are_named(tmp_path, name, share):
    path = tmp_path / name
    if name == "stack.tif":
        tifffile.imwrite(path, np.stack([GREY] * 8))
    else:
        Image.fromarray(DEEP[..., 0] if name == "deep.png" else RGB).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        list(read_pages(path))


@pytest.mark.parametrize("read", [read_image, image_size])
def test_a_missing_file_is_named(tmp_path, read):
    with pytest.raises(InputError, match=r"gone\.png.*No such file"):
        read(tmp_path / "gone.png")


@pytest.mark.filterwarnings("error")
def test_the_pixel_limit_is_ours_and_comes_from_the_header(tmp_path):
    def png_claiming(height, width):
        data = bytearray(imagecodecs.png_encode(GREY.copy()))
        data[16:24] = struct.pack(">II", width, height)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
        (tmp_path / "a.png").write_bytes(data)
        return tmp_path / "a.png"

    pillows_limit = Image.MAX_IMAGE_PIXELS
    assert image_size(png_claiming(12_500, 20_000)) == (12_500, 20_000)
    with pytest.raises(InputError, match="past the limit"):
        read_image(png_claiming(12_501, 20_000))
    assert pillows_limit == Image.MAX_IMAGE_PIXELS


def test_to_three_channels():
    for grey in (GREY, RGB[..., :1], RGB[..., :2]):
        np.testing.assert_array_equal(to_three_channels(grey), np.dstack([GREY] * 3))
    for colour in (RGB, np.dstack([RGB, GREY])):
        np.testing.assert_array_equal(to_three_channels(colour), RGB)
    with pytest.raises(InputError, match="channels last"):
        to_three_channels(RGB.transpose(2, 0, 1))
