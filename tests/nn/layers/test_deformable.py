import torch
from mmcv.ops import MultiScaleDeformableAttention
from torch.testing import assert_close

from mmir_plugin.nn.layers.deformable import DeformableAttention


def test_it_starts_and_computes_as_mmcvs_does():
    ours = DeformableAttention(32, num_heads=8, num_levels=2, num_points=3)
    theirs = MultiScaleDeformableAttention(32, 8, 2, 3, dropout=0, batch_first=True)
    assert_close(ours.offsets.bias, theirs.sampling_offsets.bias)

    for layer in (ours.offsets, ours.weights):
        layer.reset_parameters()
    theirs.sampling_offsets, theirs.attention_weights = ours.offsets, ours.weights
    theirs.value_proj, theirs.output_proj = ours.value, ours.output
    queries, boxes, tokens = torch.randn(2, 7, 32), torch.rand(2, 7, 4), torch.randn(2, 30, 32)
    for leaf in (queries, boxes, tokens):
        leaf.requires_grad_()
    shapes = [(4, 6), (2, 3)]
    expected = theirs(
        queries,
        value=tokens,
        identity=0,
        reference_points=boxes[:, :, None].expand(-1, -1, 2, -1),
        spatial_shapes=torch.tensor(shapes),
    )
    with torch.no_grad():
        assert_close(ours(queries, boxes, tokens, shapes), expected)

    # Training samples another way. Some of these points lie outside their maps.
    found, upstream = ours(queries, boxes, tokens, shapes), torch.randn_like(expected)
    assert_close(found, expected)
    leaves = [queries, boxes, tokens, *ours.parameters()]
    gradients = (torch.autograd.grad(y, leaves, upstream) for y in (found, expected))
    assert_close(*gradients, atol=1e-4, rtol=1e-4)
