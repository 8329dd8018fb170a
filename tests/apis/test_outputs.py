"""Every command replaces only what it wrote for the same input, and holds a lock."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from mmir_plugin import Model, predict
from mmir_plugin.data.results.folder import LEDGER, locked
from mmir_plugin.errors import InputError
from tests.apis.test_predict import BrightPixels, contents, lines, save, scene
from tests.helpers import mmir, mmir_error, mmir_json
from tests.videos import decode_video, write_video


@pytest.fixture
def commands(seg_config, seg_checkpoint, scenes, tmp_path):
    """Each command less its folder, and a file that it writes there."""
    test = ("test", seg_config, seg_checkpoint, "--work-dir", tmp_path / "logs")
    score = ("score", "irstd", scenes / "masks", "--data-root", scenes, "--report")
    mmir_json(*score, tmp_path / "earlier")
    return {
        "out": ((*test, "--out"), "masks/test_0000.png"),
        "pictures": ((*test, "--show-dir"), "test_0000.png"),
        "test report": ((*test, "--report"), "table.tex"),
        "score report": (score, "table.tex"),
        "comparison": (("report", tmp_path / "earlier", "--out"), "curves.csv"),
        "predict": (("predict", seg_checkpoint, scenes / "images", "--out"), "results.jsonl"),
    }


@pytest.mark.parametrize(
    "name", ["out", "pictures", "test report", "score report", "comparison", "predict"]
)
def test_it_replaces_its_own_files_and_no_one_elses(name, commands, tmp_path):
    (command, file), out = commands[name], tmp_path / "out"
    for _ in range(2):
        mmir_json(*command, out)
    (out / file).write_text("mine")
    before = contents(out)
    assert file in mmir_error(*command, out, "--overwrite")
    assert contents(out) == before
    with locked(out), ThreadPoolExecutor(1) as other:
        assert "Another run" in other.submit(mmir_error, *command, out).result()


def test_another_sets_labels_and_results_are_kept(commands, scenes, tmp_path):
    other, (command, _) = shutil.copytree(scenes, tmp_path / "other"), commands["out"]
    before = contents(other)
    assert "did not write" in mmir_error(*command, other)
    assert contents(other) == before
    mmir_json(*command, out := tmp_path / "out", "--report", out, "--show-dir", out)
    assert "--overwrite" in mmir_error(*command, out, "--data-root", other)
    mmir_json(*command, out, "--data-root", other, "--overwrite")
    assert (out / "report.html").exists()


def test_two_trainings_cannot_share_a_folder(seg_config, tmp_path):
    with locked(tmp_path), ThreadPoolExecutor(1) as other:
        message = other.submit(mmir_error, "train", seg_config, "--work-dir", tmp_path).result()
    assert "Another run" in message


@pytest.mark.parametrize("suffix", ["safetensors", "onnx"])
def test_an_export_replaces_only_its_equal(seg_checkpoint, tmp_path, suffix):
    command = ("export", seg_checkpoint, out := tmp_path / f"model.{suffix}")
    out.write_text("someone's")
    assert "--overwrite" in mmir_error(*command) and out.read_text() == "someone's"
    mmir_json(*command, "--overwrite")
    mmir_json(*command)


@pytest.mark.parametrize("change", ["removed", "replaced"])
def test_the_results_of_frames_that_have_gone_are_kept(tmp_path, change):
    model, source, out = Model(BrightPixels()), tmp_path / "in", tmp_path / "out"
    predict(model, save(source, {"a.png": 1}), out)
    assert predict(model, save(source, {"b.png": 2}), out)["frames"] == 2
    before = contents(out)
    (source / "a.png").unlink()
    save(source, {"a.png": 9} if change == "replaced" else {})
    with pytest.raises(InputError, match=r"(?s)--overwrite.*a\.png"):
        predict(model, source, out)
    assert contents(out) == before


def test_a_run_that_reads_nothing_keeps_the_last_one_even_if_told_not_to(tmp_path):
    model, source, out = Model(BrightPixels()), tmp_path / "in", tmp_path / "out"
    predict(model, save(source, {"b.png": 1}), out)
    before = contents(out)
    (source / "b.png").rename(source / "a.png").write_text("no picture")
    with pytest.raises(InputError, match="are kept"):
        predict(model, source, out, overwrite=True)
    assert contents(out) == before
    predict(model, save(source, {"c.png": 1}), out, overwrite=True)
    assert ["error" in line for line in lines(out)] == [True, False]


def test_an_earlier_releases_results_do_not_say_what_they_are_of(tmp_path):
    model, source, out = Model(BrightPixels()), tmp_path / "in", tmp_path / "out"
    predict(model, save(source, {"a.png": 1}), out)
    records = (out / LEDGER).read_text().splitlines(keepends=True)
    (out / LEDGER).write_text("".join(x for x in records if json.loads(x)[0] != "source"))
    with pytest.raises(InputError, match="--overwrite"):
        predict(model, source, out)
    assert predict(model, source, out, overwrite=True)["frames"] == 1


def test_sigterm_leaves_a_video_that_plays(seg_checkpoint, tmp_path, monkeypatch):
    video, find = write_video(tmp_path / "v.mkv", [scene(x) for x in range(9)]), Model.find

    def terminated(model, image):
        if image[18, 4, 0] == 255:
            os.kill(os.getpid(), signal.SIGTERM)
        return find(model, image)

    monkeypatch.setattr(Model, "find", terminated)
    assert mmir("predict", seg_checkpoint, video, "--out", out := tmp_path / "out").status == 143
    assert len(lines(out)) == len(decode_video(out / "overlays/v.mp4")[0]) == 4


def test_a_closed_pipe_is_no_error():
    reading, writing = os.pipe()
    os.close(reading)
    program = "import mmir_command; mmir_command.main(['models'])"
    ended = subprocess.run([sys.executable, "-c", program], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert ended.stderr == b""


def test_many_empty_files_get_a_few_lines_that_say_so(tmp_path, caplog):
    for number in range(74):
        (tmp_path / f"{number}.{'mp4' if number % 2 else 'png'}").touch()
    assert predict(Model(BrightPixels()), tmp_path, tmp_path / "out")["failed"] == 74
    assert len(caplog.messages) == 4 and all("is empty" in line for line in caplog.messages)
    assert "71 more" in caplog.messages[-1]


def test_the_results_of_a_frame_that_has_gone_are_kept(commands, scenes, tmp_path):
    root, (command, file) = shutil.copytree(scenes, tmp_path / "set"), commands["out"]
    mmir_json(*command, out := tmp_path / "out", "--data-root", root)
    for kind in ("images", "masks"):
        (root / kind / "test_0000.png").unlink()
    (root / "test.txt").write_text((root / "test.txt").read_text().replace("test_0000", ""))
    assert "--overwrite" in mmir_error(*command, out, "--data-root", root)
    assert (out / file).exists()


def test_training_replaces_only_its_own_copy_of_the_config(seg_config, tmp_path):
    train, copy = ("train", seg_config, "--work-dir", tmp_path), tmp_path / seg_config.name
    for seed in (123, 456):
        mmir_json(*train, "--epochs", 1, "--seed", seed)
        assert f"seed={seed}" in copy.read_text()
    copy.write_text("mine")
    mmir_json(*train, "--epochs", 1)
    assert copy.read_text() == "mine"
