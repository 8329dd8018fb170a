"""The fast training path gives the plain path's run."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
import torch
from mmengine.registry import MODELS
from torch import nn
from torch._dynamo.utils import counters

from mmir_plugin.engine import fast_training
from mmir_plugin.engine.optim.averaging import average_at_once
from mmir_plugin.engine.transforms import LoadFrame
from mmir_plugin.nn.compiling import MOST_SHAPES, Compiler, compilable, compiler_fault, compiling
from mmir_plugin.nn.mdafnet.msde import EdgeModule
from mmir_plugin.toolbox.configs import load_config
from tests.helpers import mmir, mmir_error, mmir_json

EVERY_STEP = ("default_hooks.logger.interval=1", "log_processor.window_size=1")

needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")


def losses(config, folder, *flags, options=()):
    mmir_json("train", config, "--work-dir", folder, *flags, "--cfg-options", *EVERY_STEP, *options)
    log = sorted(folder.glob("*/vis_data/scalars.json"))[-1]
    return [json.loads(line)["loss"] for line in log.read_text().splitlines()]


@pytest.fixture(scope="module")
def plain_losses(seg_config, tmp_path_factory):
    return losses(seg_config, tmp_path_factory.mktemp("plain"), "--plain")


@pytest.fixture
def graphs(monkeypatch):
    """Traces as the compiler does, whole, but runs the graph as it is."""
    seen = []

    def backend(graph, inputs):
        seen.append(graph)
        return graph

    torch._dynamo.reset()
    monkeypatch.setattr(
        fast_training, "Compiler", partial(Compiler, backend=backend, fullgraph=True)
    )
    monkeypatch.setattr(fast_training, "_missing_for_compiling", lambda runner: None)
    return seen


def test_the_default_follows_the_plain_loss_curve(seg_config, plain_losses, tmp_path, graphs):
    assert losses(seg_config, tmp_path) == pytest.approx(plain_losses, abs=0.01)
    assert not graphs  # too short to repay them


def test_a_users_five_axis_weight_is_left_as_it_is():
    model = nn.Sequential(nn.Conv2d(4, 4, 3), nn.Conv3d(4, 4, 3))
    fast_training.Tuning(on=True).lay_out(model)
    assert model[0].weight.stride(1) == 1
    assert model[1].weight.is_contiguous()


def test_a_long_run_is_one_graph_through_the_warm_up(
    seg_config, plain_losses, tmp_path, graphs, monkeypatch
):
    monkeypatch.setattr(fast_training, "PIXELS_TO_REPAY_COMPILING", 6 * 4 * 32 * 32)
    found = losses(seg_config, tmp_path, options=["tuning.bfloat16=False"])
    assert found == pytest.approx(plain_losses, abs=1e-3)
    assert len(graphs) == 1


def edge_gradients(compiler):
    """Of a block that takes three maxima: in float32, in eager bfloat16, and compiled."""
    torch.manual_seed(0)
    module = EdgeModule(16, 1, norm=nn.BatchNorm2d).to(memory_format=torch.channels_last)
    x = torch.randn(2, 16, 32, 32).contiguous(memory_format=torch.channels_last)
    forward, gradients = compilable(module.forward), []
    with compiling(compiler):
        for half in (False, True, True):  # the third is compiled
            with torch.autocast("cpu", torch.bfloat16, enabled=half):
                loss = forward(x).float().square().mean()
            gradients.append(torch.autograd.grad(loss, module.project.conv.weight)[0])
    assert not torch.equal(gradients[1], gradients[2])
    return gradients


@needs_compiler
def test_compiled_maxima_have_the_eager_gradients_in_bfloat16():
    _, eager, compiled = edge_gradients(Compiler(eager_rounding=True))
    assert (compiled - eager).norm() < 0.05 * eager.norm()


@needs_compiler
def test_without_eager_rounding_the_gradient_is_about_as_near_to_float32s():
    exact, eager, compiled = edge_gradients(Compiler())
    assert (compiled - exact).norm() < 1.25 * (eager - exact).norm()


@needs_compiler
def test_tiles_of_mixed_layouts_compile_rightly():
    assert compiler_fault(torch.device("cpu")) is None


def test_a_compiler_that_computes_wrongly_is_not_used(monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, **_: lambda *x: function(*x).roll(1))
    assert "wrongly" in compiler_fault(torch.device("cpu"))


def test_only_a_model_with_someone_elses_block_rounds_eagerly(seg_config):
    class Theirs(nn.Module):
        pass

    model = MODELS.build(load_config(seg_config).model)
    assert not fast_training._has_foreign_parts(model)
    model.neck.append(Theirs())
    assert fast_training._has_foreign_parts(model)


@pytest.mark.slow
def test_the_compiled_run_follows_the_plain_loss_curve(seg_config, plain_losses, tmp_path):
    torch._dynamo.reset()
    counters.clear()
    assert losses(seg_config, tmp_path, "--fast") == pytest.approx(plain_losses, abs=0.01)
    assert counters["stats"]["calls_captured"] > 100  # the network, not just the compiler's trial


def test_without_a_compiler_the_run_says_so_once(seg_config, tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError("No working C++ compiler found")

    monkeypatch.setattr(torch, "compile", fail)
    outcome = mmir("train", seg_config, "--work-dir", tmp_path, "--fast")
    assert outcome.status == 0
    assert (outcome.out + outcome.err).count("needs a C++ compiler") == 1


@pytest.mark.parametrize(("first", "second"), [(["--plain"], []), ([], ["--plain"])])
def test_a_run_resumes_on_the_other_path(seg_config, tmp_path, first, second):
    exact = ("--cfg-options", "tuning.bfloat16=False")
    mmir_json("train", seg_config, "--work-dir", tmp_path / "a", *first, *exact)
    resume = ("--resume", tmp_path / "a/epoch_1.pth")
    mmir_json("train", seg_config, "--work-dir", tmp_path / "b", *second, *resume, *exact)
    whole, resumed = (torch.load(tmp_path / name / "epoch_2.pth") for name in "ab")
    name = "module.backbone.stages.1.0.second.conv.weight"
    torch.testing.assert_close(
        resumed["ema_state_dict"][name], whole["ema_state_dict"][name], atol=1e-4, rtol=0
    )


def test_contrary_options_are_refused(seg_config):
    assert "not both" in mmir_error("train", seg_config, "--plain", "--fast")
    assert "auto, plain or" in mmir_error("train", seg_config, "--cfg-options", "tuning.path=on")


@pytest.mark.parametrize(
    ("device", "path", "unit", "expected"),
    [
        ("cpu", "auto", True, (True, True)),
        ("cpu", "fast", False, (True, False)),
        ("cpu", "plain", True, (False, False)),
        ("cuda", "auto", True, (False, False)),
        ("cuda", "fast", True, (True, True)),
    ],
)
def test_the_hardware_decides(monkeypatch, device, path, unit, expected):
    monkeypatch.setattr(fast_training, "has_bfloat16", lambda device: unit)
    model = nn.Identity()
    foreign = fast_training.Tuning.chosen(model, torch.device(device), path)
    assert not foreign.on
    model.tunable = True
    chosen = fast_training.Tuning.chosen(model, torch.device(device), path)
    assert (chosen.on, chosen.bfloat16) == expected


def test_only_a_few_steady_shapes_are_compiled():
    compiled = []
    double = compilable(lambda x: 2 * x)

    def backend(graph, inputs):
        compiled.append(len(inputs[0]))
        return graph

    with compiling(Compiler(backend=backend)):
        for size in [*range(20, 30), *np.repeat(range(2, 12), 4)]:
            assert double(torch.ones(size)).sum() == 2 * size
    assert compiled == list(range(2, 2 + MOST_SHAPES))


@pytest.mark.parametrize(
    "options",
    [
        dict(type="ExponentialMovingAverage", momentum=0.2, interval=2),
        dict(type="MomentumAnnealingEMA", gamma=3),
        dict(type="mmdet.ExpMomentumEMA", gamma=3),
    ],
)
def test_averaging_at_once_is_mmengines_average(options):
    model = nn.Sequential(nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2))
    defaults = dict(model=model, update_buffers=True)
    ours, theirs = (MODELS.build(options, default_args=defaults) for _ in range(2))
    average_at_once(ours, model)
    assert "update_parameters" in vars(ours)
    for _ in range(6):
        model(torch.randn(2, 2, 3, 3))
        nn.init.normal_(model[0].weight)
        theirs.update_parameters(model)
        ours.update_parameters(model)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_frames_are_kept_within_the_cap_and_cannot_be_spoilt(scenes, tmp_path):
    first, second = (shutil.copy(path, tmp_path) for path in sorted(scenes.glob("images/*"))[:2])
    reader = LoadFrame()
    expected = reader(dict(img_path=first))["img"]
    reader.spare_bytes = expected.nbytes * 3 // 2
    for path in (first, second):
        reader(dict(img_path=path))["img"][:] = 0
    shutil.rmtree(tmp_path)
    np.testing.assert_array_equal(reader(dict(img_path=first))["img"], expected)
    with pytest.raises(ValueError, match="cannot be read"):
        reader(dict(img_path=second))
