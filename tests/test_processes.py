"""Two gloo processes, and runs that are killed."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from tests.helpers import mmir_json

TOOLS = Path(__file__).parents[1] / "tools"


def launch(tool, *arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    environment = dict(os.environ, PYTHON=sys.executable, PORT=str(port), CUDA_VISIBLE_DEVICES="")
    command = list(map(str, [TOOLS / tool, *arguments, "--json"]))
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr[-4000:]
    assert "broadcast_buffers" not in result.stderr  # deprecated, and blamed on mmengine
    return json.loads(result.stdout), result.stderr


def test_two_processes_train_when_one_has_no_targets(seg_config, scenes, tmp_path):
    root = shutil.copytree(scenes, tmp_path / "scenes")
    # One frame keeps its targets, so at every step some process has none.
    for name in (root / "train.txt").read_text().split()[1:]:
        Image.fromarray(np.zeros((40, 40), np.uint8)).save(root / "masks" / f"{name}.png")
    options = ("--data-root", root, "--work-dir", tmp_path, "--val-share", 0.25)
    launch("dist_train.sh", seg_config, 2, *options)
    assert torch.load(tmp_path / "epoch_2.pth", weights_only=True)["meta"]["iter"] == 2
    more = ("--resume", "--cfg-options", "train_cfg.max_epochs=3")
    assert "resumed epoch: 2" in launch("dist_train.sh", seg_config, 2, *options, *more)[1]


def test_two_processes_score_five_frames_as_one_does(seg_config, seg_checkpoint, tmp_path):
    expected = mmir_json("test", seg_config, seg_checkpoint, "--report", tmp_path)
    table = (tmp_path / "table.md").read_text(encoding="utf-8")
    (tmp_path / "table.md").unlink()
    scored = launch("dist_test.sh", seg_config, seg_checkpoint, 2, "--report", tmp_path)[0]
    assert scored == pytest.approx(expected)
    assert (tmp_path / "table.md").read_text(encoding="utf-8") == table


def test_two_processes_train_and_score_the_detector(det_config, faces, tmp_path):
    root = shutil.copytree(faces, tmp_path / "faces")
    labels = json.loads((root / "train.json").read_text())
    labels["annotations"] = labels["annotations"][:1]
    (root / "train.json").write_text(json.dumps(labels))
    options = ("--data-root", root, "--work-dir", tmp_path)
    launch("dist_train.sh", det_config, 2, *options, "--cfg-options", "train_cfg.max_epochs=2")
    expected = mmir_json("test", det_config, tmp_path / "epoch_2.pth")
    report = ("--report", tmp_path, "--heatmap", 1)
    scored = launch("dist_test.sh", det_config, tmp_path / "epoch_2.pth", 2, *report)[0]
    assert "Where the detector looks" in Path(scored.pop("report")).read_text(encoding="utf-8")
    assert scored == pytest.approx(expected, abs=0.01) and scored["images"] == 3


def test_a_spawned_worker_can_load_a_stock_data_set(det_config, det_checkpoint, tmp_path):
    options = ["env_cfg.mp_cfg.mp_start_method=spawn", "test_dataloader.num_workers=1"]
    options += [
        "test_dataloader.dataset.type=CocoDataset",
        "test_dataloader.dataset.ann_file=test.json",
    ]
    options += ["test_dataloader.dataset.metainfo.classes=[face]"]
    arguments = [det_config, det_checkpoint, "--work-dir", tmp_path, "--cfg-options", *options]
    command = [sys.executable, TOOLS / "test.py", "--json", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr[-4000:]
    assert json.loads(result.stdout)["images"] == 3


def test_the_slurm_launcher_asks_for_a_task_per_gpu(tmp_path):
    (tmp_path / "srun").write_text('#!/bin/sh\necho "$@"')
    (tmp_path / "srun").chmod(0o755)
    environment = dict(os.environ, PATH=f"{tmp_path}:{os.environ['PATH']}", GPUS="16")
    command = [TOOLS / "slurm.sh", "queue", "job", "train", "a.py", "--amp"]
    line = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
    assert "--ntasks 16 --ntasks-per-node 8 --gres gpu:8" in line
    assert line.endswith("train.py a.py --amp --launcher slurm\n")


@pytest.mark.slow
def test_a_run_killed_again_and_again_ends_where_a_whole_one_does(seg_config, tmp_path):
    options = [
        "--cfg-options",
        "train_cfg.max_epochs=30",
        "default_hooks.checkpoint.max_keep_ckpts=1",
    ]
    command = [sys.executable, TOOLS / "train.py", seg_config, "--resume", *options]
    killed = tmp_path / "killed"
    for epoch, delay in ((3, 0), (8, 0.01), (13, 0), (18, 0.1)):
        process = subprocess.Popen([*command, "--work-dir", killed], stdout=subprocess.DEVNULL)
        while not any(killed.glob(f"epoch_{epoch}.pth*")):  # as soon as its writing starts
            assert process.poll() is None
        time.sleep(delay)
        process.send_signal(signal.SIGKILL)
        process.wait()
    results = []
    for folder in (killed, tmp_path / "whole"):
        subprocess.run([*command, "--work-dir", folder], stdout=subprocess.DEVNULL, check=True)
        results.append(torch.load(folder / "epoch_30.pth", weights_only=True)["state_dict"])
    torch.testing.assert_close(*results, rtol=0, atol=0)
    assert not list(killed.glob("*.partial"))
