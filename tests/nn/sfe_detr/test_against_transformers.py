import pytest
import torch
from torch.testing import assert_close
from transformers.loss.loss_rt_detr import RTDetrHungarianMatcher, RTDetrLoss

from mmir_plugin.nn.layers.fuse import deployed
from mmir_plugin.nn.sfe_detr.backbone import MMIRResNet18
from mmir_plugin.nn.sfe_detr.boxes import UNASSIGNED, Predictions, Targets
from mmir_plugin.nn.sfe_detr.criterion import Assignment, detection_losses
from mmir_plugin.nn.sfe_detr.decoder import SFEDETRDecoder
from mmir_plugin.nn.sfe_detr.head import SFEDETRHead
from mmir_plugin.nn.sfe_detr.huggingface import from_huggingface
from mmir_plugin.nn.sfe_detr.matching import match
from mmir_plugin.nn.sfe_detr.neck import MMIRHybridEncoder
from mmir_plugin.nn.sfe_detr.network import SFEDETR
from tests.nn.sfe_detr.transformers_rtdetr import their_config, their_model

CLASSES, QUERIES = 3, 30


@pytest.fixture(scope="module")
def models():
    theirs = their_model(num_labels=CLASSES, num_queries=QUERIES)
    ours = SFEDETR(
        MMIRResNet18(out_indices=(1, 2, 3)),
        SFEDETRDecoder(num_queries=QUERIES),
        SFEDETRHead(CLASSES),
        MMIRHybridEncoder(),
    )
    ours.load_state_dict(from_huggingface(theirs.state_dict()))
    return theirs, ours.eval()


def random_boxes(*shape):
    return torch.cat([0.2 + 0.6 * torch.rand(*shape, 2), 0.05 + 0.3 * torch.rand(*shape, 2)], -1)


def truth(counts):
    boxes = [random_boxes(count) for count in counts]
    labels = [torch.randint(CLASSES, (count,)) for count in counts]
    theirs = [dict(boxes=b, class_labels=c) for b, c in zip(boxes, labels, strict=True)]
    return theirs, Targets.padded(boxes, labels)


def total(losses, kind, denoising):
    return sum(x for name, x in losses.items() if kind in name and ("_dn_" in name) == denoising)


# At 448 pixels, the outermost anchors are too near the edge to be used.
@pytest.mark.parametrize("shape", [(2, 3, 128, 128), (1, 3, 96, 448)])
@torch.no_grad()
def test_logits_and_boxes(models, shape):
    theirs, ours = models
    images = torch.rand(shape)
    expected = theirs(images)
    assert expected.pred_boxes.std(1).min() > 0.01
    for network in (ours, deployed(ours)):
        assert_close(network(images), (expected.logits, expected.pred_boxes), atol=1e-4, rtol=0)


@torch.no_grad()
def test_every_token_as_a_query_the_unusable_ones_too(models, monkeypatch):
    theirs, ours = models
    monkeypatch.setattr(theirs.config, "num_queries", 4 * 56 + 2 * 28 + 14)
    monkeypatch.setattr(ours.decoder, "num_queries", 1000)
    images = torch.rand(1, 3, 32, 448)
    expected, found = theirs(images), ours(images)
    # Sorted, since near ties may be ranked either way.
    for tensor, reference in zip(found, (expected.logits, expected.pred_boxes), strict=True):
        assert_close(tensor.sort(1).values, reference.sort(1).values, atol=1e-4, rtol=0)


@torch.no_grad()
def test_the_loss_of_a_batch_of_images(models):
    theirs, ours = models
    images, (labels, targets) = torch.rand(2, 3, 128, 128), truth([5, 2])
    expected = theirs(images, labels=labels).loss_dict
    # They make no denoising queries in eval mode, so this also shows that ours leak nothing.
    predictions = ours.training_outputs(images, targets, 20).ordinary
    matched = Assignment(predictions, match(predictions, targets, [5, 2]), torch.tensor(7.0))
    found = detection_losses(matched, matched, targets)[0] * torch.tensor([1, 5, 2])
    reference = [total(expected, kind, False) for kind in ("vfl", "bbox", "giou")]
    assert_close(found, torch.stack(reference), atol=0, rtol=1e-4)


@pytest.mark.parametrize("counts", [[4, 0, 9], [QUERIES + 20, 1]])
def test_matching(counts):
    labels, targets = truth(counts)
    shape = (2, len(counts), QUERIES)
    predictions = Predictions(2 * torch.randn(*shape, CLASSES), random_boxes(*shape))
    expected, matcher = torch.full(shape, UNASSIGNED), RTDetrHungarianMatcher(their_config())
    for stage, (logits, boxes) in enumerate(zip(*predictions, strict=True)):
        for image, pairs in enumerate(matcher(dict(logits=logits, pred_boxes=boxes), labels)):
            expected[stage, image, pairs[0]] = pairs[1]
    assert torch.equal(match(predictions, targets, counts), expected)


def test_losses_and_their_gradients_with_denoising():
    labels, targets = truth([3, 3])
    logits = torch.randn(2, 2, 12, CLASSES, requires_grad=True)
    boxes = random_boxes(2, 2, 12).requires_grad_()
    # The second stage serves as two denoising groups of three positives and three negatives.
    positives = torch.tensor([0, 1, 2, 6, 7, 8])
    sources = torch.tensor([0, 1, 2, *[UNASSIGNED] * 3] * 2).expand(2, -1)
    outputs = dict(
        logits=logits[0],
        pred_boxes=boxes[0],
        dn_auxiliary_outputs=[dict(logits=logits[1], pred_boxes=boxes[1])],
        denoising_meta_values=dict(dn_positive_idx=[positives] * 2, dn_num_group=2),
    )
    theirs = RTDetrLoss(their_config(num_labels=CLASSES))(outputs, labels)
    kinds = [(kind, noisy) for noisy in (False, True) for kind in ("vfl", "bbox", "giou")]
    expected = torch.stack([total(theirs, *kind) for kind in kinds])

    ordinary, denoised = Predictions(logits[:1], boxes[:1]), Predictions(logits[1:], boxes[1:])
    found = detection_losses(
        Assignment(ordinary, match(ordinary, targets, [3, 3]), torch.tensor(6.0)),
        Assignment(denoised, sources, torch.tensor(12.0)),
        targets,
    )
    found = (found * torch.tensor([1, 5, 2])).flatten()
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(x.sum(), (logits, boxes)) for x in (found, expected)))
