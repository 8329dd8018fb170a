"""What `mmir train` and `mmir test` show."""

import re
import shutil

from mmir_plugin.engine import console
from tests.helpers import mmir


def test_training_shows_little_and_logs_everything(seg_config, scenes, tmp_path):
    root = shutil.copytree(scenes, tmp_path / "scenes")
    with (root / "train.txt").open("a") as listed:
        listed.write("test_0000\n")
    options = ("--data-root", root, "--work-dir", tmp_path / "run", "--val-share", 0.25)
    outcome = mmir("train", seg_config, *options)
    assert len((outcome.out + outcome.err).splitlines()) < 20
    for expected in ("Training on cpu", "WARNING: Left out of training", "Data: 9 training images"):
        assert expected in outcome.out
    assert re.search(r"Training: 100%.*epoch 2, loss \d", outcome.out)
    assert re.search(r"Validation after step \d+: IoU [\d.]+, Pd", outcome.out)
    (log,) = (tmp_path / "run").glob("*/*.log")
    assert str(log) in outcome.out
    assert all(text in log.read_text() for text in ("Config:", "Epoch(train)", "Left out of"))


def test_without_a_terminal_lines_give_the_time_left(seg_config, tmp_path, monkeypatch):
    monkeypatch.setattr(console, "_SECONDS_BETWEEN_LINES", 0)
    shown = mmir("train", seg_config, "--work-dir", tmp_path).out
    assert re.findall(r"(\d)/6 \[\d\d:\d\d<\d\d:\d\d", shown) == list("123456")


def test_a_test_ends_with_its_figures_and_verbose_shows_the_log(det_config, det_checkpoint):
    brief = mmir("test", det_config, det_checkpoint).out
    assert len(brief.splitlines()) < 25 and "3 test images" in brief and "\nmAP50  " in brief
    assert "Config:" in mmir("test", det_config, det_checkpoint, "--verbose").out
