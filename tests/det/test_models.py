import subprocess
import sys

import pytest
import torch
import torch.distributed as dist
from mmengine import ConfigDict
from mmengine.registry import init_default_scope
from mmengine.structures import InstanceData
from torch._dynamo.utils import counters
from torch.testing import assert_close

import mmir_plugin  # noqa: F401  # before mmdet's models, which it lets import

# isort: split
from mmdet.registry import MODELS, TASK_UTILS
from mmdet.structures import DetDataSample

from mmir_plugin.errors import InputError
from mmir_plugin.nn.compiling import Compiler, compiling
from mmir_plugin.nn.sfe_detr.boxes import Predictions, Targets, to_corners
from mmir_plugin.nn.sfe_detr.matching import match

QUERIES = 20
SMALL = dict(
    type="SFEDETR",
    data_preprocessor=dict(type="DetDataPreprocessor", mean=[0, 0, 0], std=[255, 255, 255]),
    backbone=dict(type="MMIRResNet18", out_indices=(0, 1)),
    decoder=dict(
        type="SFEDETRDecoder",
        in_channels=[64, 128],
        channels=32,
        num_queries=QUERIES,
        anchor_cells=1,
    ),
    bbox_head=dict(type="SFEDETRHead", num_classes=2, channels=32, num_denoising=10),
)


FAST = dict(
    decoder=SMALL["decoder"] | dict(relative_steps=True),
    bbox_head=SMALL["bbox_head"] | dict(matchability=True),
    dense_head=dict(type="SFEDETRDenseHead", in_channels=64),
)
either_recipe = pytest.mark.parametrize("recipe", [{}, FAST], ids=["paper", "fast"])


def build(**changes):
    init_default_scope("mmdet")
    torch.manual_seed(0)
    return MODELS.build(ConfigDict(SMALL | changes))


def batch(*counts):
    samples = []
    for count in counts:
        low = 24 * torch.rand(count, 2)
        corners = torch.cat([low, low + 2 + 6 * torch.rand(count, 2)], 1)
        truth = InstanceData(bboxes=corners, labels=torch.randint(2, (count,)))
        samples.append(DetDataSample(gt_instances=truth))
    return torch.rand(len(counts), 3, 32, 48), samples


def backward(model, images, samples):
    loss = sum(model(images, samples, mode="loss").values())
    loss.backward()
    return loss


@either_recipe
@pytest.mark.parametrize("counts", [(0, 0), (3, 0), (5 * QUERIES, 1)])
def test_every_parameter_gets_a_finite_gradient(counts, recipe):
    model = build(**recipe)
    assert backward(model, *batch(*counts)).isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@either_recipe
def test_boxes_of_no_size_train(recipe):
    model, (images, samples) = build(**recipe), batch(2)
    samples[0].gt_instances.bboxes[:] = 0
    backward(model, images, samples)
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


EVERY_BLOCK = dict(
    backbone=dict(type="ISDNet"),
    neck=dict(type="SFEFPN", out_channels=32),
    decoder=SMALL["decoder"] | dict(in_channels=[32] * 3, num_layers=1),
    bbox_head=SMALL["bbox_head"] | dict(num_layers=1),
)


def step_in(compiler, model, counts):
    """The loss and the gradients."""
    torch.manual_seed(0)
    model.zero_grad()
    with compiling(compiler):
        loss = backward(model, *batch(*counts))
    return loss, torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


def test_a_step_is_two_unbroken_graphs_whatever_the_number_of_boxes():
    model, graphs = build(**EVERY_BLOCK).to(memory_format=torch.channels_last), []

    def record(graph, inputs):
        graphs.append(graph)
        return graph

    compiler = Compiler(backend=record, fullgraph=True)
    for counts in [(1, 2), (3, 0), (5, 5), (0, 0), (40, 2)]:
        found = step_in(compiler, model, counts)
    assert len(graphs) == 2
    assert_close(found, step_in(None, model, counts))


@pytest.mark.slow
def test_a_compiled_step_gives_the_plain_loss_and_gradients():
    model, compiler = build(norm_eval=True).train(), Compiler()
    expected = step_in(None, model, (3, 1))
    model.to(memory_format=torch.channels_last)
    torch._dynamo.reset()
    counters.clear()
    for _ in range(3):
        found = step_in(compiler, model, (3, 1))
    assert counters["stats"]["unique_graphs"] == 2
    assert_close(found, expected, atol=1e-3, rtol=1e-2)


def test_an_ignored_region_excuses_what_is_in_it_but_not_its_objects():
    model, (images, samples) = build(**FAST), batch(0, 0, 2)

    def losses(region):
        for sample in samples:
            boxes = torch.tensor([region])
            sample.ignored_instances = InstanceData(bboxes=boxes, labels=torch.tensor([0]))
        return model.loss(images[:2], samples[:2]), model.loss(images, samples)

    empty, peopled = losses([-99.0, -99, 99, 99])
    assert empty["loss_cls"] == empty["loss_dense"] == 0
    assert peopled["loss_cls"] > 0 and peopled["loss_dense"] > 0
    empty, _ = losses([0.0, 0, 1, 1])
    assert empty["loss_cls"] > 0 and empty["loss_dense"] > 0


@either_recipe
def test_nan_gives_a_nan_loss(recipe):
    images, samples = batch(3)
    assert backward(build(**recipe), images * torch.nan, samples).isnan()


def test_a_class_beyond_the_head_is_named():
    images, samples = batch(3)
    samples[0].gt_instances.labels[1] = 2
    with pytest.raises(InputError, match="num_classes is 2"):
        build().loss(images, samples)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_boxes_and_losses_stay_float32_under_autocast(dtype):
    model, (images, samples) = build(), batch(3)
    with torch.autocast("cpu", dtype):
        losses = model.loss(images, samples)
        found = model.eval().predict(images, samples)[0].pred_instances
        _, boxes = model(images, mode="tensor")
    for tensor in (*losses.values(), found.bboxes, found.scores, boxes):
        assert tensor.dtype == torch.float32 and tensor.isfinite().all()
    assert (boxes != boxes.to(dtype)).any()


@either_recipe
def test_it_learns_to_return_the_truth_in_the_original_images_pixels(recipe):
    model = build(**recipe)
    images, corners = torch.zeros(1, 3, 32, 48), torch.tensor([[20.0, 6, 32, 16]])
    images[..., 6:16, 20:32] = 1
    sample = DetDataSample(gt_instances=InstanceData(bboxes=corners, labels=torch.tensor([1])))
    sample.set_metainfo(dict(img_shape=(24, 40), ori_shape=(72, 80), scale_factor=(1 / 2, 1 / 3)))
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 120)
    for _ in range(120):
        optimizer.zero_grad()
        backward(model, images, [sample])
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        schedule.step()
    found = model.predict(images, [sample])[0].pred_instances
    assert found.labels[0] == 1
    assert_close(found.bboxes[0], torch.tensor([40.0, 18, 64, 48]), atol=1, rtol=0)


@pytest.mark.parametrize(
    ("rescale", "expected"),
    [
        (False, [[12.0, 8, 36, 16], [30, 20, 40, 24]]),
        (True, [[24.0, 24, 72, 48], [60, 60, 80, 72]]),
    ],
)
def test_boxes_leave_a_padded_batch_clipped_to_their_image(rescale, expected):
    model = build()
    boxes = torch.tensor([[[0.5, 0.375, 0.5, 0.25], [0.75, 0.75, 0.25, 0.25]]])
    model.detect = lambda images: (torch.tensor([[[2.0], [1.0]]]), boxes)
    meta = dict(img_shape=(24, 40), ori_shape=(72, 80), scale_factor=(1 / 2, 1 / 3))
    (sample,) = model.predict(torch.rand(1, 3, 32, 48), [DetDataSample(metainfo=meta)], rescale)
    assert_close(sample.pred_instances.bboxes, torch.tensor(expected))


@pytest.mark.parametrize(
    ("queries", "test_cfg", "expected"),
    [(50, None, 50), (50, dict(max_per_img=7), 7), (1000, dict(threshold=0.9), 8 * 12 + 4 * 6)],
)
def test_the_number_of_queries_changes_without_retraining(queries, test_cfg, expected):
    model = build(decoder=SMALL["decoder"] | dict(num_queries=queries), test_cfg=test_cfg)
    model.load_state_dict(build().state_dict())
    assert len(model.eval().predict(*batch(0))[0].pred_instances) == expected


def test_mmdets_tta_flips_boxes_back():
    model, image = build().eval(), torch.randint(256, (3, 32, 48))
    meta = dict(ori_shape=(32, 48), img_shape=(32, 48), scale_factor=(1, 1))
    sample = DetDataSample(metainfo=dict(meta, flip=False, flip_direction=None))
    plain = model.test_step(dict(inputs=[image], data_samples=[sample]))[0].pred_instances.bboxes
    flipped = DetDataSample(metainfo=dict(meta, flip=True, flip_direction="horizontal"))
    options = ConfigDict(nms=dict(type="nms", iou_threshold=0.99), max_per_img=100)
    tta = MODELS.build(dict(type="DetTTAModel", module=model, tta_cfg=options))
    (merged,) = tta.test_step(dict(inputs=[[image], [image]], data_samples=[[sample], [flipped]]))
    mirrored = torch.tensor([48, 0, 48, 0]) + plain[:, [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1])
    gaps = (torch.cat([plain, mirrored])[:, None] - merged.pred_instances.bboxes).abs().amax(-1)
    assert gaps.amin(1).max() < 1e-3


def test_the_matching_is_that_of_mmdets_assigner():
    costs = [
        dict(type="FocalLossCost", weight=2),
        dict(type="BBoxL1Cost", weight=5, box_format="xywh"),
        dict(type="IoUCost", iou_mode="giou", weight=2),
    ]
    init_default_scope("mmdet")
    assigner = TASK_UTILS.build(dict(type="HungarianAssigner", match_costs=costs))
    torch.manual_seed(0)
    logits, boxes = 2 * torch.randn(40, 3), torch.rand(40, 4)
    true_boxes, labels = torch.rand(25, 4), torch.randint(3, (25,))
    expected = assigner.assign(
        InstanceData(scores=logits, bboxes=100 * to_corners(boxes)),
        InstanceData(labels=labels, bboxes=100 * to_corners(true_boxes)),
        dict(img_shape=(100, 100)),
    )
    predictions = Predictions(logits[None, None], boxes[None, None])
    found = match(predictions, Targets.padded([true_boxes], [labels]), [25])
    assert torch.equal(found[0, 0], expected.gt_inds - 1)


def ordinary_gradient(model, images, samples):
    """Less the denoising loss, which is random."""
    model.zero_grad()
    losses = model(images, samples, mode="loss")
    (sum(losses.values()) - losses["loss_dn"]).backward()
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


def compare_with_one_process(rank, store):
    model, (images, samples) = build(norm_eval=True).train(), batch(5, 0)
    expected = ordinary_gradient(model, images, samples)
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
    parallel = torch.nn.parallel.DistributedDataParallel(model)
    for _ in range(2):  # DDP reports an unused parameter on the second step
        found = ordinary_gradient(parallel, images[rank, None], [samples[rank]])
        assert_close(found, expected, atol=1e-3, rtol=1e-3)
    dist.destroy_process_group()


@pytest.mark.slow
def test_two_processes_one_without_boxes_find_the_gradient_of_one(tmp_path):
    subprocess.run([sys.executable, __file__, (tmp_path / "store").as_uri()], check=True)


if __name__ == "__main__":
    torch.multiprocessing.spawn(compare_with_one_process, (sys.argv[1],), nprocs=2)
