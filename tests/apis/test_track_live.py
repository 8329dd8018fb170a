"""`track` on live sources: streams on loopback, a pipe, and a stand-in camera."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from mmir_plugin import InputError, Model, track
from mmir_plugin.data.media.live import without_secrets
from mmir_plugin.data.synthetic_video import drawn_clip
from tests.apis.test_predict import contents, lines
from tests.tracking.scenes import BrightSpots, tracked
from tests.videos import decode_video, write_video

FRAMES = [frame for frame, _ in drawn_clip(40, 0)]


@contextmanager
def serving(*recordings):
    """An HTTP server that gives each caller the next recording, hangs up, and at last goes."""
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            for recording in recordings:
                with server.accept()[0] as caller:
                    caller.recv(4096)
                    caller.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + recording.read_bytes())
            server.close()

        threading.Thread(target=serve, daemon=True).start()
        yield f"http://ann:hunter2@127.0.0.1:{server.getsockname()[1]}/cam?key=hunter2"


@contextmanager
def piped(monkeypatch, chunks, pause=0.0):
    reader, writer = os.pipe()

    def feed():
        with open(writer, "wb", buffering=0) as pipe:  # noqa: PTH123
            for chunk in chunks:
                time.sleep(pause)
                pipe.write(chunk)

    with open(reader, "rb") as pipe:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdin", pipe)
        (thread := threading.Thread(target=feed)).start()
        yield thread
        thread.join()


def test_a_lost_stream_is_opened_again_and_its_password_is_written_nowhere(tmp_path, caplog):
    halves = [
        write_video(tmp_path / f"{n}.ts", FRAMES[n : n + 20], "libx264", "yuv420p") for n in (0, 20)
    ]
    with serving(*halves) as url:
        counts = track(
            Model(BrightSpots()), url, out := tmp_path / "out", give_up=1, every_frame=True
        )
    assert (counts["frames"], counts["dropped"]) == (40, 0) and "Trying again" in caplog.text
    assert (
        {x["track"] for x in lines(out)[15]["detections"]}
        == {1}
        == {x["track"] for x in lines(out)[-1]["detections"]}
    )
    assert np.diff([line["time"] for line in lines(out)]).min() >= 0
    assert len(decode_video(out / "overlays/stream.mp4")[0]) == 40
    assert b"hunter2" not in b"".join(x.read_bytes() for x in out.rglob("*") if x.is_file())
    assert "hunter2" not in caplog.text


def test_a_stream_that_never_worked_is_an_error_and_cannot_name_a_local_file(tmp_path):
    clip = write_video(tmp_path / "private.ts", FRAMES[:3], "libx264", "yuv420p")
    playlist = tmp_path / "list"
    playlist.write_text(
        f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{clip.as_uri()}\n#EXT-X-ENDLIST\n"
    )
    with serving(playlist) as url, pytest.raises(InputError, match="cannot be read") as refusal:
        list(Model(BrightSpots()).track(url.replace("/cam?", "/cam.m3u8?"), give_up=0))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("rest", "shown"),
    [
        ("a:p@ss@cam/main", "cam/main"),
        ("cam/main?token=ss", "cam/main"),
        ("cam:554/user=a_password=ss_channel=1.sdp", "cam:554/"),
        ("a:s/s?@cam/main", "..."),
        ("cam/x?password=p@ss", "..."),
    ],
)
def test_secrets_are_left_out(rest, shown):
    assert without_secrets(f"rtsp://{rest}") == f"rtsp://{shown}"


@pytest.mark.parametrize(
    ("kind", "stored"), [("uint8", "u1"), ("uint16be", ">u2"), ("float32", "<f4")]
)
def test_a_recording_in_a_pipe_loses_no_frame(monkeypatch, tmp_path, kind, stored):
    with piped(monkeypatch, [np.array(FRAMES, stored).tobytes()]):
        counts = track(Model(BrightSpots()), "-", tmp_path, raw=("160x128", kind), fps=10)
    assert [line["detections"] for line in lines(tmp_path)] == tracked(FRAMES)
    assert counts["dropped"] == 0 and lines(tmp_path)[-1]["time"] == 3.9


@pytest.mark.parametrize("burst", [1, 4])
def test_a_source_that_will_not_wait_has_old_frames_dropped(burst, monkeypatch, tmp_path, caplog):
    class Stalling(BrightSpots):
        def __call__(self, images):
            feeder.join()
            time.sleep(0.1)
            return super().__call__(images)

    chunks = [chunk.tobytes() for chunk in np.split(np.array(FRAMES), len(FRAMES) // burst)]
    with piped(monkeypatch, chunks, pause=0.03 * burst) as feeder:
        counts = track(Model(Stalling()), "-", tmp_path, raw=("160x128", "uint8"))
    assert [(x["frame"], x.get("dropped")) for x in lines(tmp_path)] == [
        (0, None),
        (38, 37),
        (39, None),
    ]
    assert counts["dropped"] == 37 and "37 frames were dropped" in caplog.text


def test_a_wrong_raw_size_is_named_and_a_live_runs_results_are_kept(monkeypatch, tmp_path):
    data = [np.array(FRAMES[:3]).tobytes()]
    with piped(monkeypatch, data), pytest.raises(InputError, match="--raw"):
        track(Model(BrightSpots()), "-", tmp_path, raw=("150x128", "uint8"))
    before = contents(tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        track(Model(BrightSpots()), "-", tmp_path, raw=("160x128", "uint8"))
    assert contents(tmp_path) == before


def test_a_camera_by_its_number(monkeypatch):
    def camera(number):
        frames = iter(FRAMES[:20] if number == 0 else ())
        return SimpleNamespace(
            read=lambda: next(((True, np.dstack([x] * 3)) for x in frames), (False, None)),
            release=lambda: None,
        )

    monkeypatch.setattr(cv2, "VideoCapture", camera)
    found = Model(BrightSpots()).track(0, give_up=0, every_frame=True)
    assert [x.detections for x in found] == tracked(FRAMES[:20])
    with pytest.raises(InputError, match="Camera 1"):
        list(Model(BrightSpots()).track(1))


def test_results_are_there_as_it_runs_and_a_signal_ends_it_cleanly(seg_checkpoint, tmp_path):
    program = "import sys, mmir_command; sys.exit(mmir_command.main())"
    options = ["-", "--raw", "160x128", "uint8", "--out", tmp_path, "--plain", "--every-frame"]
    command = [sys.executable, "-c", program, "track", seg_checkpoint, *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(np.array(FRAMES[:12]).tobytes())
        process.stdin.flush()
        results = tmp_path / "results.jsonl"
        while not results.exists() or results.read_text().count("\n") < 12:
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0 and b"frames" in process.stdout.read()
    assert len(decode_video(tmp_path / "overlays/stdin.mp4")[0]) == 12
