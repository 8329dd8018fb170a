"""The choice of device, and what a run does on a GPU, as far as a CPU can show it."""

from types import SimpleNamespace

import mmengine.device
import numpy as np
import pytest
import torch
from mmengine.registry import RUNNERS
from torch import nn

from mmir_plugin import load_model
from mmir_plugin.engine import fast_training
from mmir_plugin.engine.device import describe, device_for_run, hand_to_mmengine
from mmir_plugin.engine.optim.precision import wrapper_for
from mmir_plugin.errors import InputError
from mmir_plugin.toolbox.configs import load_config
from tests.helpers import mmir, mmir_error, mmir_json

CUDA, MPS = torch.device("cuda"), torch.device("mps")


@pytest.fixture
def two_gpus(monkeypatch):
    chosen = [0]
    monkeypatch.setattr(mmengine.device.utils, "DEVICE", "cpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: chosen.append(device.index))
    monkeypatch.setattr(torch.cuda, "current_device", lambda: chosen[-1])
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: f"card {chosen[-1]}")


def test_train_and_test_say_which_device_they_use(seg_config, tmp_path):
    options = ("--device", "cpu", "--work-dir", tmp_path)
    assert "Training on cpu" in mmir("train", seg_config, *options).out
    assert "Testing on cpu" in mmir("test", seg_config, tmp_path / "epoch_2.pth", *options).out


@pytest.mark.parametrize(("name", "fix"), [("gpu", "auto, cpu, cuda"), ("cuda:99", "--device cpu")])
def test_a_device_that_is_not_there_is_refused(name, fix, seg_config, seg_checkpoint):
    assert fix in mmir_error("train", seg_config, "--device", name)
    assert fix in mmir_error("test", seg_config, seg_checkpoint, "--device", name)


def test_another_runner_cannot_ignore_the_device(seg_config):
    options = ("--device", "cpu", "--cfg-options", "runner_type=Runner")
    assert "MMIRRunner" in mmir_error("train", seg_config, *options)


@pytest.mark.parametrize(
    ("name", "kind", "said"),
    [(None, "cuda", "cuda:0, card 0"), ("cuda:1", "cuda", "cuda:1, card 1"), ("cpu", "cpu", "cpu")],
)
def test_mmengine_is_given_the_device_that_is_announced(two_gpus, name, kind, said):
    hand_to_mmengine(device := device_for_run(name))
    assert mmengine.device.get_device() == kind
    assert describe(device).startswith(said)


def test_several_processes_cannot_share_one_gpu(two_gpus):
    with pytest.raises(InputError, match="CUDA_VISIBLE_DEVICES"):
        device_for_run("cuda:1", distributed=True)


def test_apples_gpu_is_used_only_on_request_and_without_amp(seg_config, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert device_for_run("mps") == MPS
    assert wrapper_for(MPS, dict(type="AmpOptimWrapper")) == dict(type="OptimWrapper")
    monkeypatch.setattr(mmengine.device.utils, "DEVICE", "mps")  # as mmengine chooses there
    assert next(RUNNERS.build(load_config(seg_config)).model.parameters()).is_cpu


@pytest.mark.parametrize(
    ("unit", "given", "dtype"),
    [(True, {}, "bfloat16"), (True, dict(dtype="float16"), "float16"), (False, {}, None)],
)
def test_fast_amp_takes_bfloat16_where_the_gpu_has_it(unit, given, dtype):
    config = dict(type="AmpOptimWrapper", optimizer=dict(type="MMIRMuon"), **given)
    assert (
        fast_training.Tuning(on=True, bfloat16=unit).optim_wrapper(config, CUDA).get("dtype")
        == dtype
    )


def resumed(config, folder, first, then):
    """A runner that has loaded the first epoch of an AdamW run, and has not yet stepped."""
    options = {"optim_wrapper.optimizer.type": "AdamW", "work_dir": str(folder)}
    RUNNERS.build(load_config(config, options | {"tuning.path": first})).train()
    runner = RUNNERS.build(load_config(config, options | {"tuning.path": then}))
    runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    runner.param_schedulers = runner.build_param_scheduler(runner.param_schedulers)
    runner.call_hook("before_run")
    runner._training = runner._resume = True
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mmengine.device.utils, "DEVICE", "meta")  # any device but the CPU
        runner.resume(str(folder / "epoch_1.pth"))
    return runner


@pytest.mark.parametrize(("first", "then"), [("plain", "fast"), ("auto", "plain")])
def test_a_run_resumed_on_the_other_path_steps_under_a_scaler(seg_config, tmp_path, first, then):
    runner, scaler = resumed(seg_config, tmp_path, first, then), torch.amp.GradScaler("cpu")
    optimizer, weights = runner.optim_wrapper.optimizer, list(runner.model.parameters())
    assert {bool(group["fused"]) for group in optimizer.param_groups} == {then == "fast"}
    scaler.scale(sum(weight.sum() for weight in weights)).backward()
    scaler.step(optimizer)
    assert {int(optimizer.state[weight]["step"]) for weight in weights} == {runner.iter + 1}


def test_resumed_step_counts_stay_on_the_host(seg_config, tmp_path):
    states = resumed(seg_config, tmp_path, "plain", "plain").optim_wrapper.optimizer.state
    assert {state["step"].device.type for state in states.values()} == {"cpu"}


@pytest.mark.parametrize(
    ("distributed", "norm", "compiled", "graphs"),
    [
        (False, nn.BatchNorm2d, True, True),
        (True, nn.BatchNorm2d, True, False),
        (True, nn.SyncBatchNorm, False, False),
    ],
)
def test_several_gpus_replay_no_graph_and_compile_no_syncbn(
    monkeypatch, distributed, norm, compiled, graphs
):
    monkeypatch.setattr(fast_training, "compiler_fault", lambda device: None)
    runner = SimpleNamespace(
        device=CUDA,
        distributed=distributed,
        model=nn.Sequential(norm(2)),
        tuning=fast_training.Tuning(on=True, compile=True),
    )
    compiler = fast_training._compiler_for(runner, {})
    assert bool(compiler) == compiled
    assert bool(compiler and compiler.arguments["options"]["triton.cudagraphs"]) == graphs


@pytest.fixture
def precisions():
    """What cuDNN would be told at each convolution."""
    seen = set()

    def record(module, inputs):
        if isinstance(module, nn.Conv2d):
            seen.add(torch.backends.cudnn.conv.fp32_precision)

    with nn.modules.module.register_module_forward_pre_hook(record):
        yield seen
    assert torch.backends.cudnn.conv.fp32_precision == "tf32"  # the user's setting is back


def test_testing_prediction_and_plain_training_are_not_in_tf32(seg_config, tmp_path, precisions):
    mmir_json("train", seg_config, "--work-dir", tmp_path, "--plain")
    mmir_json("test", seg_config, tmp_path / "epoch_2.pth")
    load_model(tmp_path / "epoch_2.pth")(np.zeros((20, 20), np.uint8))
    assert precisions == {"ieee"}


def test_other_training_keeps_pytorchs_default(seg_config, tmp_path, precisions):
    mmir_json("train", seg_config, "--work-dir", tmp_path)
    assert precisions == {"tf32"}
