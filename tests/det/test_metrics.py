import json

import pytest

pytest.importorskip("mmdet")

import mmengine
import torch
from mmdet.evaluation import DumpDetResults
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.evaluator import Evaluator
from mmengine.structures import InstanceData

from mmir_plugin.apis.score_boxes import score_boxes
from mmir_plugin.apis.score_wider import score_wider
from mmir_plugin.det.datasets import SCUTHeadDataset
from mmir_plugin.det.metrics import SFEDETRMetric, WiderFaceMetric
from mmir_plugin.errors import InputError
from mmir_plugin.metrics.boxes import corners_to_sizes
from mmir_plugin.metrics.detection import evaluate
from tests.detection_cases import random_images, write_wider_truth

IMAGES = random_images(3, ignored_share=0.2)


def samples(with_instances=False):
    for index, image in enumerate(IMAGES):
        sample = DetDataSample(metainfo=dict(img_id=index, img_path=f"images/event/{index}.jpg"))
        sample.pred_instances = InstanceData(
            bboxes=torch.tensor(image.boxes).float(),
            scores=torch.tensor(image.scores).bfloat16(),
            labels=torch.tensor(image.labels),
        )
        sample.gt_instances, sample.ignored_instances = (
            InstanceData(
                bboxes=HorizontalBoxes(torch.tensor(image.true_boxes[part])),
                labels=torch.tensor(image.true_labels[part]),
            )
            for part in (~image.ignored, image.ignored)
        )
        if with_instances:
            rows = zip(image.true_boxes, image.true_labels, image.ignored, strict=True)
            keys = "bbox", "bbox_label", "ignore_flag"
            sample.set_metainfo({"instances": [dict(zip(keys, row, strict=True)) for row in rows]})
        yield sample


def run(metrics, data):
    evaluator = Evaluator(metrics)
    evaluator.dataset_meta = {"cat_ids": [7, 8, 20]}
    return evaluator.offline_evaluate(list(data))


def write_truth(folder, extra=()):
    faces = {str(i): corners_to_sizes(image.true_boxes) for i, image in enumerate(IMAGES)}
    faces |= {name: [[0, 0, 9, 9]] for name in extra}
    truth = {name: (rows, *[range(1, len(rows) + 1)] * 3) for name, rows in faces.items()}
    return write_wider_truth(folder, truth)


def test_figures_and_files(tmp_path):
    metric = SFEDETRMetric(tmp_path)
    figures = run(metric, samples())
    assert figures == pytest.approx(evaluate(IMAGES).figures)
    assert {type(value) for value in figures.values()} == {int, float}
    assert len(metric.evaluation.matches) == len(metric.image_paths) == len(IMAGES)

    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores == {**figures, "pr_curve": metric.evaluation.curve}
    saved = json.loads((tmp_path / "detections.json").read_text())
    assert len(saved) == sum(len(image.boxes) for image in IMAGES)
    best = IMAGES[0].scores.argmax()
    assert saved[0]["bbox"] == corners_to_sizes(IMAGES[0].boxes)[best].tolist()
    assert saved[0]["category_id"] == [7, 8, 20][IMAGES[0].labels[best]]


@pytest.mark.parametrize("kind", [SFEDETRMetric, WiderFaceMetric])
def test_an_image_repeated_to_fill_the_last_rank_is_left_out(kind, tmp_path):
    metric = kind(ground_truth=write_truth(tmp_path / "gt")) if kind is WiderFaceMetric else kind()
    data = [sample.to_dict() for sample in samples()]
    metric.process(None, data)
    assert len(metric.results) == len(data)
    assert metric.evaluate(3) == pytest.approx(run(metric, data[:3]), nan_ok=True)


def test_a_dump_is_scored_if_it_kept_the_instances(tmp_path):
    path = str(tmp_path / "dump.pkl")
    live = run([DumpDetResults(path), SFEDETRMetric()], samples(with_instances=True))
    assert run(SFEDETRMetric(), mmengine.load(path)) == live == run(SFEDETRMetric(), samples())
    run(DumpDetResults(path), samples())
    with pytest.raises(InputError, match="Add 'instances' to the meta_keys"):
        run(SFEDETRMetric(), mmengine.load(path))


def test_diverged_detections_are_refused():
    sample = next(samples())
    sample.pred_instances.bboxes[0, 0] = torch.nan
    with pytest.raises(InputError, match="diverged"):
        run(SFEDETRMetric(), [sample])


@pytest.mark.parametrize(("extra", "coverage"), [([], "complete"), (["not run"], "partial")])
def test_the_submission_scores_as_the_run_did(tmp_path, extra, coverage):
    truth = write_truth(tmp_path / "eval_tools/ground_truth", extra)
    out = tmp_path / "out"
    figures = run([SFEDETRMetric(out), WiderFaceMetric(tmp_path, out)], samples())
    assert score_wider(out, truth, partial=True).items() <= figures.items()
    assert 0 < figures["hard"] < 100
    assert (figures["coverage"], figures["images_scored"]) == (coverage, 4)


@pytest.mark.parametrize("has_truth", [False, True], ids=["no .mat files", "the test set"])
def test_a_run_that_cannot_be_scored_still_writes_its_submission(tmp_path, has_truth, monkeypatch):
    warnings = []
    monkeypatch.setattr("mmir_plugin.det.metrics.logger.warning", lambda *a: warnings.append(a[0]))
    if has_truth:
        write_wider_truth(tmp_path / "ground_truth", {"other": ([[0, 0, 9, 9]], [1], [1], [1])})
    assert run(WiderFaceMetric(tmp_path, tmp_path), samples()) == {}
    assert len(list(tmp_path.glob("submission/event/*.txt"))) == 4
    assert ("validation set" if has_truth else "ground_truth=DIR") in warnings[0]
    run(WiderFaceMetric(tmp_path, tmp_path), list(samples())[:2])
    assert "earlier run" in warnings[-1]


def test_saved_detections_score_as_the_run_did_on_scut_head(faulty_heads, tmp_path):
    root = faulty_heads
    dataset = SCUTHeadDataset(root, "test")
    torch.manual_seed(0)
    data = [dataset.get_data_info(index) for index in range(len(dataset))]
    for sample in data:
        boxes = torch.tensor([item["bbox"] for item in sample["instances"]]).reshape(-1, 4)
        sample["pred_instances"] = dict(
            bboxes=boxes + 3 * torch.randn_like(boxes),
            scores=torch.rand(len(boxes)),
            labels=torch.zeros(len(boxes), dtype=int),
        )
    evaluator = Evaluator(SFEDETRMetric(tmp_path))
    evaluator.dataset_meta = dataset.metainfo
    figures = evaluator.offline_evaluate(data)
    assert 10 < figures["mAP50"] < 99
    again = score_boxes(tmp_path / "detections.json", root)
    assert {name: again[name] for name in figures} == pytest.approx(figures, nan_ok=True)
