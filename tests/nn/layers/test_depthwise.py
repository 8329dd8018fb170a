import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from mmir_plugin.nn.layers.depthwise import depthwise


def plainly(x, kernel, dilation):
    return F.conv2d(x, kernel, padding="same", dilation=dilation, groups=len(kernel))


def output_and_gradients(convolve, x, kernel, dilation, upstream):
    output = convolve(x, kernel, dilation)
    return output, *torch.autograd.grad(output, (x, kernel), upstream.to(output.dtype))


@pytest.mark.parametrize("shape", [(1, 3, 9, 12), (3, 4, 2, 5), (2, 1, 1, 1)])
@pytest.mark.parametrize(("size", "dilation"), [((5, 21), 1), ((7, 3), 1), ((3, 3), 3)])
def test_it_is_pytorchs_convolution_in_both_directions(shape, size, dilation):
    x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    kernel = torch.randn(shape[1], 1, *size, dtype=torch.float64, requires_grad=True)
    case = x, kernel, dilation, torch.randn(shape)
    assert_close(output_and_gradients(depthwise, *case), output_and_gradients(plainly, *case))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_under_autocast_a_sum_over_a_whole_map_keeps_its_precision(dtype):
    x = torch.rand(2, 16, 40, 40, dtype=dtype, requires_grad=True)
    kernel, upstream = torch.rand(16, 1, 5, 5, requires_grad=True), torch.rand(x.shape)
    found = output_and_gradients(
        torch.autocast("cpu", torch.bfloat16)(depthwise), x, kernel, 1, upstream
    )
    assert [tensor.dtype for tensor in found] == [torch.bfloat16, dtype, torch.float32]
    expected = output_and_gradients(plainly, x.float(), kernel, 1, upstream)
    assert_close(found, expected, rtol=0.02, atol=0, check_dtype=False)
