"""No lost work, and no code run from a checkpoint."""

import errno
import os
import shutil
from pathlib import Path

import pytest
import torch
from mmengine.fileio import LocalBackend
from mmengine.runner import Runner
from mmseg.apis import init_model

from mmir_plugin.errors import InputError
from mmir_plugin.toolbox.configs import load_config
from tests.helpers import mmir, mmir_error, mmir_json

# The warm-up ends inside the second epoch, so a resume that lost its place would differ.
SCHEDULE = ("--cfg-options", "train_cfg.max_epochs=3", "model.decode_head.warmup_share=0.5")


def load(path):
    return torch.load(path, weights_only=True)


def assert_same_state(first, second):
    first, second = load(first), load(second)
    for part in ("state_dict", "ema_state_dict"):
        torch.testing.assert_close(first[part], second[part], rtol=0, atol=0)
    torch.testing.assert_close(first["optimizer"]["state"], second["optimizer"]["state"])
    assert first["param_schedulers"] == second["param_schedulers"]


@pytest.fixture(scope="module")
def whole_run(seg_config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    mmir_json("train", seg_config, "--work-dir", folder, *SCHEDULE)
    return folder


def cut_off(path):
    path.write_bytes(path.read_bytes()[:5000])


def zero_the_middle(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 4096] = bytes(4096)
    path.write_bytes(data)


@pytest.mark.parametrize("damage", [Path.unlink, cut_off, zero_the_middle])
def test_resuming_past_damaged_files_ends_where_a_whole_run_does(
    seg_config, whole_run, tmp_path, damage
):
    folder = shutil.copytree(whole_run, tmp_path / "run")
    damage(folder / "epoch_2.pth")
    damage(folder / "epoch_3.pth")
    outcome = mmir("train", seg_config, "--work-dir", folder, "--resume", *SCHEDULE)
    assert "resumed epoch: 1" in outcome.out
    assert_same_state(folder / "epoch_3.pth", whole_run / "epoch_3.pth")


def test_a_full_disk_keeps_the_only_checkpoint(seg_config, whole_run, tmp_path, monkeypatch):
    def fill_up(self, data, path):
        full = "epoch_2" in path
        Path(path).write_bytes(data[:5000] if full else data)
        if full:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run = ("train", seg_config, "--work-dir", tmp_path, *SCHEDULE)
    run += ("default_hooks.checkpoint.max_keep_ckpts=1",)
    with monkeypatch.context() as patch:
        patch.setattr(LocalBackend, "put", fill_up)
        assert "No space left" in mmir_error(*run)
    assert [path.name for path in tmp_path.glob("epoch*")] == ["epoch_1.pth"]
    mmir_json(*run, "--resume")
    assert [path.name for path in tmp_path.glob("epoch*")] == ["epoch_3.pth"]
    assert_same_state(tmp_path / "epoch_3.pth", whole_run / "epoch_3.pth")


def test_a_new_run_keeps_the_old_one_and_may_start_from_it(seg_config, whole_run, tmp_path):
    folder = shutil.copytree(whole_run, tmp_path / "run")
    options = ("train_cfg.max_epochs=1", f"load_from={folder / 'epoch_3.pth'}")
    mmir_json("train", seg_config, "--work-dir", folder, "--cfg-options", *options)
    (shelf,) = folder.glob("before_*")
    for name in ("epoch_1.pth", "epoch_2.pth", "epoch_3.pth"):
        assert (shelf / name).read_bytes() == (whole_run / name).read_bytes()
    assert [path.name for path in folder.glob("epoch*")] == ["epoch_1.pth"]


@pytest.mark.parametrize("resume", ["auto", True])
def test_resuming_a_fine_tuning_run_does_not_start_over(seg_config, whole_run, tmp_path, resume):
    start = f"load_from={whole_run / 'epoch_3.pth'}"
    run = ("train", seg_config, "--work-dir", tmp_path, "--cfg-options", start)
    mmir_json(*run, "train_cfg.max_epochs=1")
    assert "resumed epoch: 1" in mmir(*run, f"resume={resume}").out


def test_a_run_that_fails_to_start_moves_nothing(seg_config, whole_run, tmp_path):
    folder = shutil.copytree(whole_run, tmp_path / "run")
    options = ("--cfg-options", "optim_wrapper.optimizer.lr=1e30")
    mmir_error("train", seg_config, "--work-dir", folder, *options)
    assert len(list(folder.glob("epoch*"))) == 3


def test_going_back_to_a_named_checkpoint_keeps_the_later_ones(seg_config, whole_run, tmp_path):
    folder = shutil.copytree(whole_run, tmp_path / "run")
    outcome = mmir("train", seg_config, "--work-dir", folder, "--resume", folder / "epoch_1.pth")
    assert "resumed epoch: 1" in outcome.out
    assert sorted(path.name for path in folder.glob("epoch*")) == ["epoch_1.pth", "epoch_2.pth"]
    assert sorted(path.name for path in folder.glob("before*/*")) == ["epoch_2.pth", "epoch_3.pth"]


def test_resuming_finds_checkpoints_that_are_kept_elsewhere(seg_config, tmp_path):
    run = ("train", seg_config, "--work-dir", tmp_path / "logs", "--resume", "--cfg-options")
    run += (f"default_hooks.checkpoint.out_dir={tmp_path / 'big'}",)
    mmir_json(*run, "train_cfg.max_epochs=1")
    assert "resumed epoch: 1" in mmir(*run).out


def test_resuming_into_another_folder_keeps_the_first_ones_best(seg_config, tmp_path):
    run = ("train", seg_config, "--val-share", 0.25, "--work-dir")
    mmir_json(*run, tmp_path / "a", "--cfg-options", "train_cfg.max_epochs=1")
    checkpoint = load(tmp_path / "a/epoch_1.pth")
    checkpoint["message_hub"]["runtime_info"]["best_score"] = -1.0
    torch.save(checkpoint, tmp_path / "a/epoch_1.pth")
    mmir_json(*run, tmp_path / "b", "--resume", tmp_path / "a/epoch_1.pth")
    assert [path.parent.name for path in sorted(tmp_path.glob("*/best*"))] == ["a", "b"]


def test_a_resumed_run_follows_the_new_length_rate_and_batch(seg_config, whole_run, tmp_path):
    options = ["--cfg-options", "train_cfg.max_epochs=5", "optim_wrapper.optimizer.lr=1e-4"]
    options.append("train_dataloader.batch_size=6")
    resume = ("--resume", whole_run / "epoch_3.pth")
    mmir_json("train", seg_config, "--work-dir", tmp_path / "a", *resume, *options)
    mmir_json("train", seg_config, "--work-dir", tmp_path / "b", *options)
    resumed, fresh = (load(tmp_path / run / "epoch_4.pth")["optimizer"] for run in "ab")
    assert resumed["param_groups"][0]["lr"] == fresh["param_groups"][0]["lr"]


def test_loader_workers_do_not_replay_the_first_epoch_after_a_resume(seg_config, tmp_path):
    options = ("--cfg-options", "train_dataloader.num_workers=1")
    mmir_json("train", seg_config, "--work-dir", tmp_path / "a", *options)
    resume = ("--resume", tmp_path / "a/epoch_1.pth")
    mmir_json("train", seg_config, "--work-dir", tmp_path / "b", *resume, *options)
    assert_same_state(tmp_path / "a/epoch_2.pth", tmp_path / "b/epoch_2.pth")


def test_a_nan_loss_stops_the_run_and_saves_nothing(seg_config, tmp_path):
    options = ("--cfg-options", "optim_wrapper.optimizer.lr=1e30")
    assert "NaN" in mmir_error("train", seg_config, "--work-dir", tmp_path, *options)
    assert not list(tmp_path.glob("*.pth"))


def test_weights_that_do_not_fit_are_an_error_except_in_fine_tuning(
    seg_config, whole_run, tmp_path
):
    checkpoint, other = whole_run / "epoch_1.pth", "model.neck.0.width=3"
    assert "does not fit" in mmir_error("test", seg_config, checkpoint, "--cfg-options", other)
    run = ("train", seg_config, "--work-dir", tmp_path, "--cfg-options", other)
    assert "does not fit" in mmir_error(*run, "--resume", checkpoint)
    with pytest.raises(InputError, match="does not fit"):
        init_model(str(seg_config), str(checkpoint), "cpu", {"model.neck.0.width": 3})

    outcome = mmir(*run, f"load_from={checkpoint}", "optim_wrapper.optimizer.lr=0")
    assert "neck.0.edges.scales.2.conv.weight: not in the model" in outcome.out
    stem = "backbone.stem.weight"
    tuned = load(tmp_path / "epoch_2.pth")["state_dict"][stem]
    torch.testing.assert_close(tuned, load(checkpoint)["state_dict"][stem])


class Calls:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_a_checkpoint_cannot_run_code(seg_config, whole_run, tmp_path):
    marker = tmp_path / "ran"
    checkpoint = load(whole_run / "epoch_2.pth")
    for call in (Calls(os.mkdir, (str(marker),)), Calls(getattr, ("text", "upper"))):
        torch.save({**checkpoint, "extra": call}, tmp_path / "a.pth")
        assert "a.pth" in mmir_error("test", seg_config, tmp_path / "a.pth")

    checkpoint["meta"]["config"] = f"__import__('os').mkdir({str(marker)!r})"
    torch.save(checkpoint, tmp_path / "a.pth")
    mmir_json("train", seg_config, "--resume", tmp_path / "a.pth", *SCHEDULE)
    assert not marker.exists()


def test_mmengines_own_runner_resumes_its_own_checkpoints(seg_config, tmp_path):
    for epochs in (1, 2):
        options = {"work_dir": str(tmp_path), "train_cfg.max_epochs": epochs, "resume": True}
        runner = Runner.from_cfg(load_config(seg_config, options))
        runner.train()
    assert len(runner.message_hub.get_scalar("train/loss").data[0]) == 6
