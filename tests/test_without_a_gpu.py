"""Two checks that catch a tensor made on the wrong device, and need no GPU."""

from contextlib import contextmanager

import pytest
import torch
from mmdet.structures import DetDataSample
from mmengine.registry import MODELS
from mmengine.structures import InstanceData, PixelData
from mmseg.structures import SegDataSample
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mmir_plugin.det import models as detector
from mmir_plugin.nn.layers.fuse import deployed
from mmir_plugin.nn.sfe_detr import decoder, matching
from mmir_plugin.nn.sfe_detr.boxes import Targets
from mmir_plugin.toolbox.configs import load_config

MDAFNET, SFE_DETR = "mdafnet/mdafnet_irstd1k.py", "sfe_detr/sfe_detr_scut_head.py"
CONFIGS = [MDAFNET, "mdafnet/better/fine_tune.py", SFE_DETR, "sfe_detr/rtdetr_r18_scut_head.py"]
CONFIGS += ["sfe_detr/fast/sfe_detr_hit_uav.py"]
SHAPE = (2, 3, 64, 96)


def build(config):
    return MODELS.build(load_config(config).model)


class OneDevice(TorchDispatchMode):
    """As on CUDA, an operation may mix devices only to copy, or to take a scalar."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        devices = {x.device.type for x in tensors if x.ndim or not x.is_cpu}
        assert len(devices) < 2 or operation is torch.ops.aten.copy_.default, operation
        return operation(*args, **kwargs or {})


@contextmanager
def cuda_autocast():
    """`torch.autocast` turns itself off where there is no GPU."""
    torch.set_autocast_enabled("cuda", True)
    try:
        yield
    finally:
        torch.set_autocast_enabled("cuda", False)
        torch.clear_autocast_cache()


def forward_on_fake_cuda(model):
    with FakeTensorMode(), torch.no_grad():
        for layer in model.modules():
            for name, x in (layer._parameters | layer._buffers).items():
                if x is not None:
                    fake = torch.empty(x.shape, dtype=x.dtype, device="cuda")
                    setattr(layer, name, torch.nn.Parameter(fake) if x.requires_grad else fake)
        images = torch.empty(SHAPE, device="cuda")
        with cuda_autocast():
            return model(images, mode="tensor")


@pytest.fixture
def train_on_meta(monkeypatch):
    """The Hungarian matching and the check of class numbers read values, so they are left out."""

    def targets(self, truths, inputs):
        return Targets.padded([x.bboxes for x in truths], [x.labels for x in truths])

    def match(predictions, targets, counts):
        costs = matching._costs(predictions, targets, sum(counts))
        return costs.new_empty(predictions.boxes.shape[:3], dtype=torch.long)

    monkeypatch.setattr(detector.SFEDETR, "_targets", targets)
    monkeypatch.setattr(detector, "match", match)

    def train(model):
        model.to("meta").train()
        with torch.device("meta"):
            images = torch.empty(SHAPE)
            if isinstance(model, detector.SFEDETR):
                truth = InstanceData(bboxes=torch.empty(3, 4), labels=torch.empty(3).long())
                sample = DetDataSample(gt_instances=truth, ignored_instances=truth)
            else:
                sample = SegDataSample(gt_sem_seg=PixelData(data=torch.empty(1, *SHAPE[2:]).long()))
        with OneDevice():
            sum(model(images, [sample] * len(images), mode="loss").values()).backward()

    return train


@pytest.mark.parametrize("form", [torch.nn.Module.eval, deployed])
@pytest.mark.parametrize("config", [MDAFNET, SFE_DETR])
def test_the_forward_pass_runs_on_cuda_in_half_precision(config, form):
    outputs = forward_on_fake_cuda(form(build(config)))
    assert {output.device.type for output in tree_leaves(outputs)} == {"cuda"}
    # Boxes, and the detector's logits with them, are kept in float32.
    expected = torch.float16 if config == MDAFNET else torch.float32
    assert {output.dtype for output in tree_leaves(outputs)} == {expected}


@pytest.mark.parametrize("config", CONFIGS)
def test_a_training_step_stays_on_one_device(config, train_on_meta):
    train_on_meta(model := build(config))
    assert all(weight.grad.is_meta for weight in model.parameters())


def test_both_checks_catch_a_tensor_left_on_the_cpu(train_on_meta, monkeypatch):
    on_device = decoder._anchors

    def on_the_cpu(shapes, cells, device, dtype):
        return on_device(shapes, cells, "cpu", dtype)

    monkeypatch.setattr(decoder, "_anchors", on_the_cpu)
    with pytest.raises(RuntimeError, match=r"cuda:0.*cpu"):
        forward_on_fake_cuda(build(SFE_DETR).eval())
    with pytest.raises(AssertionError, match=r"aten\.mul"):
        train_on_meta(build(SFE_DETR))
