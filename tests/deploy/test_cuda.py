import numpy as np
import pytest
import torch

from mmir_plugin.deploy.cuda import MOST_GRAPHS, STEADY_CALLS, CudaGraphRuntime
from mmir_plugin.deploy.verify import difference
from mmir_plugin.inference.load import open_runtime
from tests.deploy.cases import images

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.mark.parametrize("task", ["seg", "det"])
def test_a_replayed_graph_computes_on_its_new_input(task, request):
    checkpoint = request.getfixturevalue(f"{task}_checkpoint")
    runtime, batch = open_runtime(checkpoint, device="cuda", fast=True), images(2, 64, 64)
    eager = runtime(batch)
    for _ in range(STEADY_CALLS):
        runtime(-batch)
    assert len(runtime.recordings) == 1
    assert difference(runtime(batch), eager) < 5e-3
    plain = open_runtime(checkpoint, device="cpu", plain=True)(batch)
    np.testing.assert_allclose(np.sort(eager[0], 1), np.sort(plain[0], 1), atol=0.05, rtol=0.05)


def test_graphs_are_few_and_only_on_request(seg_checkpoint):
    assert not isinstance(open_runtime(seg_checkpoint, device="cuda"), CudaGraphRuntime)
    runtime = open_runtime(seg_checkpoint, device="cuda", fast=True)
    for width in range(40, 42 + MOST_GRAPHS):
        for _ in range(STEADY_CALLS):
            assert runtime(images(1, 40, width))[0].shape == (1, 1, 40, width)
    assert len(runtime.recordings) == MOST_GRAPHS
