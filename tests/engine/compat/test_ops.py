"""mmcv's ops work without its compiled extension, or say what to install."""

import pytest
import torch
import torchvision
from mmcv import ops
from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss

from mmir_plugin.engine.compat import has_compiled_ops
from mmir_plugin.errors import InputError

pytestmark = pytest.mark.skipif(has_compiled_ops(), reason="mmcv has its own ops here")


@pytest.mark.parametrize(("offset", "kept"), [(0, [1, 0, 2]), (1, [1, 2])])
def test_nms_honours_the_offset(offset, kept):
    # The first two overlap by 1/3, or by 1/2 when pixels are counted inclusively.
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [9, 9, 12, 12]])
    assert ops.nms(boxes, torch.tensor([0.8, 0.9, 0.1]), 0.4, offset)[1].tolist() == kept


def value_and_gradient(function, x):
    x = x.clone().requires_grad_()
    y = function(x)
    return y, torch.autograd.grad(y.square().sum(), x)[0]


def test_roi_align_and_its_gradient():
    features = torch.randn(2, 3, 9, 11)
    rois = torch.tensor([[0, 1.5, 2, 14, 11], [1, 0, 0, 21, 17]])
    torch.testing.assert_close(
        value_and_gradient(lambda x: ops.RoIAlign((3, 2), 0.5)(x, rois), features),
        value_and_gradient(
            lambda x: torchvision.ops.roi_align(x, rois, (3, 2), 0.5, aligned=True), features
        ),
    )


def test_the_focal_loss_is_mmdets_python_one():
    logits, labels = torch.randn(6, 3), torch.tensor([0, 1, 2, 3, 3, 0])
    one_hot = torch.eye(4)[labels, :3]
    torch.testing.assert_close(
        value_and_gradient(
            lambda x: ops.sigmoid_focal_loss(x, labels, 1.5, 0.3, None, "none"), logits
        ),
        value_and_gradient(
            lambda x: py_sigmoid_focal_loss(x, one_hot, None, 1.5, 0.3, "none"), logits
        ),
    )


def test_another_op_says_what_to_install():
    with pytest.raises(InputError, match=r"box_iou_rotated.*tools/install_with_ops.sh"):
        ops.box_iou_rotated(torch.ones(1, 5), torch.ones(1, 5))
