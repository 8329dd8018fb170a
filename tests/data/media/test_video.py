import struct
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest

from mmir_plugin.data.media.video import VideoWriter, frame_rate, read_video
from mmir_plugin.errors import InputError
from tests.videos import damage_jpeg, decode_video, write_video


def noise(count, top=256, dtype=np.uint8, shape=(33, 47)):
    return np.random.default_rng(0).integers(top, size=(count, *shape)).astype(dtype)


@pytest.mark.parametrize(
    ("layout", "frames"),
    [
        ("gray", noise(3)),
        ("gray12le", noise(3, 4096, np.uint16)),
        ("gray16le", noise(3, 65536, np.uint16)),
    ],
)
def test_lossless_grey_keeps_every_value(tmp_path, layout, frames):
    path = write_video(tmp_path / "热 a:b.MKV", frames, stored=layout, given=layout)
    read = np.array(list(read_video(path)))
    assert read.dtype == frames.dtype
    assert np.array_equal(read, frames)


def test_colour_is_in_rgb_order(tmp_path):
    frames = noise(2, shape=(20, 30, 3))
    path = write_video(tmp_path / "a.avi", frames, stored="bgr0", given="rgb24")
    assert np.array_equal(list(read_video(path)), frames)


@pytest.mark.parametrize(("degrees", "corner"), [(90, (-1, 0)), (-90, (0, -1)), (180, (-1, -1))])
def test_the_stated_anticlockwise_rotation_is_applied(tmp_path, degrees, corner):
    frames = np.zeros((1, 20, 30), np.uint8)
    frames[0, 0, 0] = 255
    [frame] = read_video(write_video(tmp_path / "a.mov", frames, "png", rotation=degrees))
    assert frame.shape == ((20, 30) if degrees == 180 else (30, 20))
    assert frame[corner] == 255


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "avi", "ts", "MTS", "m2ts"])
def test_a_whole_video_with_reordered_frames_is_not_taken_for_a_cut_one(tmp_path, suffix):
    frames = np.tile(noise(1, shape=(32, 48)), (12, 1, 1))
    path = write_video(tmp_path / f"a.{suffix}", frames, "libx264", "yuv420p", rate=30)
    assert len(list(read_video(path))) == 12
    assert frame_rate(path) == 30


@pytest.mark.parametrize("suffix", ["mkv", "avi"])
def test_a_cut_video_gives_its_frames_and_then_an_error(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", noise(30))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames = []
    with pytest.raises(InputError, match="cannot be read as a video"):
        frames.extend(read_video(path))
    assert 5 < len(frames) < 30


def test_an_mp4_trimmed_by_its_edit_list_is_whole(tmp_path):
    path = tmp_path / "a.mp4"
    with closing(VideoWriter(path, Fraction(25))) as writer:
        for frame in noise(600, shape=(16, 16, 3)):
            writer.write(frame)
    data = bytearray(path.read_bytes())
    at = data.rindex(b"elst") + 12
    struct.pack_into(">I", data, at, struct.unpack_from(">I", data, at)[0] // 4)
    path.write_bytes(data)
    assert len(list(read_video(path))) == 150


def test_an_mp4_cut_between_frames_is_not_whole(tmp_path):
    whole = write_video(tmp_path / "whole.mp4", noise(30), "libx264")
    path = tmp_path / "a.mp4"
    with av.open(whole) as source, av.open(path, "w", options={"movflags": "faststart"}) as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in list(source.demux())[:-1]:
            packet.stream = stream
            copy.mux(packet)
    with av.open(path) as file:
        cut = list(file.demux())[15].pos
    path.write_bytes(path.read_bytes()[:cut])
    with pytest.raises(InputError, match="cut short"):
        list(read_video(path))


@pytest.mark.parametrize("damaged", [{0}, {2, 3}, {5}])
def test_errors_stand_in_the_places_of_damaged_frames(tmp_path, damaged):
    path = write_video(tmp_path / "a.avi", noise(6), "mjpeg", "yuvj420p")
    for frame in damaged:
        damage_jpeg(path, frame)
    errors = [isinstance(frame, InputError) for frame in read_video(path)]
    assert errors == [frame in damaged for frame in range(6)]


def test_a_renamed_playlist_is_not_followed(tmp_path):
    write_video(tmp_path / "other.mkv", noise(2))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mkv\n")
    with pytest.raises(InputError, match="cannot be read as a video"):
        next(read_video(tmp_path / "a.mp4"))


def test_the_writer_takes_odd_and_changing_sizes(tmp_path):
    path, rate = tmp_path / "a.mp4", Fraction(30000, 1001)
    with closing(VideoWriter(path, rate)) as writer:
        for level, shape in ((40, (33, 47)), (120, (33, 47)), (200, (20, 20))):
            writer.write(np.full((*shape, 3), level, np.uint8))
    frames, written_rate = decode_video(path)
    assert np.shape(frames) == (3, 34, 48, 3)
    assert [frame.mean() for frame in frames] == pytest.approx([40, 120, 200], abs=3)
    assert written_rate == rate
