"""Training and testing the detector as a user does, through the command."""

import json
import shutil

import numpy as np
import pytest
import torch
from mmdet.apis import init_detector

from mmir_plugin import config_path
from mmir_plugin.inference.load import open_runtime
from mmir_plugin.nn import parts
from mmir_plugin.zoo.card import KEY, Card
from tests.helpers import SMALL_DETECTOR, mmir, mmir_error, mmir_json, write_config


def scores(folder):
    return [entry["score"] for entry in json.loads((folder / "detections.json").read_text())]


def test_the_deployed_form_gives_the_plain_forms_scores_and_score_agrees(
    det_config, det_checkpoint, faces, tmp_path
):
    tested = mmir_json("test", det_config, det_checkpoint, "--out", tmp_path / "fused")
    mmir_json("test", det_config, det_checkpoint, "--out", tmp_path / "plain", "--plain")
    np.testing.assert_allclose(scores(tmp_path / "fused"), scores(tmp_path / "plain"), atol=1e-5)
    results = tmp_path / "fused/detections.json"
    scored = mmir_json("score", "boxes", results, "--annotations", faces / "test.json")
    assert {name: scored[name] for name in tested} == tested


def test_queries_can_be_raised_at_test_time(det_config, det_checkpoint, tmp_path):
    options = ("--cfg-options", "model.decoder.num_queries=40")
    mmir_json("test", det_config, det_checkpoint, "--out", tmp_path, *options)
    assert len(scores(tmp_path)) == 3 * 40


def test_tta_of_a_mirrored_set_is_the_mirrored_tta(det_config, det_checkpoint, faces, tmp_path):
    from PIL import Image, ImageOps

    mirrored = shutil.copytree(faces, tmp_path / "mirrored")
    for path in (mirrored / "images").iterdir():
        ImageOps.mirror(Image.open(path)).save(path)
    centres = []
    for root in (faces, mirrored):
        options = ("--tta", "--data-root", root, "--out", tmp_path, "--show-dir", tmp_path / "show")
        mmir_json("test", det_config, det_checkpoint, *options, "--overwrite")
        boxes = [entry["bbox"] for entry in json.loads((tmp_path / "detections.json").read_text())]
        centres.append(np.array([x + width / 2 for x, _, width, _ in boxes]))
    np.testing.assert_allclose(np.sort(centres[0]), np.sort(96 - centres[1]), atol=0.05)
    assert len(list((tmp_path / "show").glob("[!.]*"))) == 3


def test_classes_are_numbered_as_in_training_whatever_the_test_file_lists(
    det_config, det_checkpoint, faces, tmp_path
):
    root = shutil.copytree(faces, tmp_path / "faces")
    labels = json.loads((root / "test.json").read_text())
    labels["categories"].insert(0, {"id": 0, "name": "a class with no boxes"})
    (root / "test.json").write_text(json.dumps(labels))
    expected = mmir_json("test", det_config, det_checkpoint)
    assert mmir_json("test", det_config, det_checkpoint, "--data-root", root) == expected


def test_batchnorms_eps_comes_with_the_weights(det_config, det_checkpoint, faces, tmp_path):
    other = tmp_path / "other.py"
    other.write_text(f"_base_ = {str(det_config)!r}\nmodel = dict(neck=dict(norm_cfg=dict(eps=9)))")
    for name, config in dict(right=det_config, other=other).items():
        mmir_json("test", config, det_checkpoint, "--out", tmp_path / name)
    assert scores(tmp_path / "other") == scores(tmp_path / "right")

    images = np.random.default_rng(0).random((1, 3, 64, 64), np.float32)
    expected = open_runtime(det_checkpoint, plain=True)(images)[0]
    found = open_runtime(det_checkpoint, config=other, plain=True)(images)[0]
    np.testing.assert_allclose(np.sort(found, 1), np.sort(expected, 1), atol=1e-5)

    mmir_json(
        "train", other, "--work-dir", tmp_path, "--cfg-options", f"load_from={det_checkpoint}"
    )
    assert open_runtime(tmp_path / "epoch_1.pth").card.network["neck"]["norm_cfg"]["eps"] == 1e-3


def test_the_card_rebuilds_the_network(det_config, det_checkpoint):
    checkpoint = torch.load(det_checkpoint, weights_only=True)
    card = Card.from_json(checkpoint["meta"][KEY])
    network = parts.build(card.network).eval()
    network.load_state_dict(checkpoint["state_dict"])
    model = init_detector(str(det_config), str(det_checkpoint), device="cpu")
    image = torch.rand(1, 3, 64, 96).contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close(network(image), model(image, mode="tensor"))
    assert (card.classes, card.size, card.std) == (["face"], [64, 64], [255, 255, 255])


def test_fine_tuning_across_blocks_and_classes(det_checkpoint, faces, tmp_path):
    root = shutil.copytree(faces, tmp_path / "two_classes")
    labels = json.loads((root / "train.json").read_text())
    labels["categories"].append({"id": 9, "name": "mask"})
    labels["annotations"][0]["category_id"] = 9
    (root / "train.json").write_text(json.dumps(labels))
    config = write_config(tmp_path / "base.py", "sfe_detr/rtdetr_r18_coco.py", SMALL_DETECTOR)
    run = ("train", config, "--data-root", root, "--work-dir", tmp_path, "--amp", "--cfg-options")
    run += (f"load_from={det_checkpoint}", "default_hooks.checkpoint.save_optimizer=False")

    outcome = mmir(*run)
    assert outcome.status == 0
    assert "class_branches.0.bias: [1] in the checkpoint, [2] in the model" in outcome.out
    name = next(key for key in weights(det_checkpoint) if key.startswith("decoder."))
    tuned, start = weights(tmp_path / "epoch_1.pth")[name], weights(det_checkpoint)[name]
    torch.testing.assert_close(tuned, start, atol=1e-4, rtol=0)
    assert "does not fit" in mmir_error("test", config, det_checkpoint, "--data-root", root)


def weights(path):
    return torch.load(path, weights_only=True, mmap=True)["state_dict"]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["sfe_detr", "rtdetr_r18"])
@pytest.mark.parametrize(
    ("name", "data", "images"),
    [("scut_head", "faulty_heads", 10), ("widerface", "wider_faces", 40)],
)
def test_train_resume_and_test_on_the_published_files(request, tmp_path, model, name, data, images):
    text = SMALL_DETECTOR + "train_dataloader['batch_size'] = 8\n"
    text += f"for x in (train_dataloader, test_dataloader): x['dataset']['indices'] = {images}\n"
    config = write_config(tmp_path / "small.py", f"sfe_detr/{model}_{name}.py", text)
    common = ("--data-root", request.getfixturevalue(data), "--work-dir", tmp_path)
    mmir_json("train", config, *common)
    resumed = mmir("train", config, *common, "--resume", "--cfg-options", "train_cfg.max_epochs=2")
    assert resumed.status == 0 and "resumed epoch: 1" in resumed.out
    figures = mmir_json("test", config, tmp_path / "epoch_2.pth", *common)
    assert figures["images"] == images


@pytest.mark.slow
@pytest.mark.parametrize("model", ["sfe_detr", "rtdetr_r18"])
def test_eight_real_images_can_be_fitted(real_data, tmp_path, model):
    config = config_path(f"sfe_detr/short/fit_{model}.py")
    common = ("--data-root", real_data("SCUT-HEAD", "SCUT-HEAD-640"), "--work-dir", tmp_path)
    mmir_json("train", config, *common, "--seed", 0, "--amp")
    assert mmir_json("test", config, tmp_path / "epoch_150.pth", *common)["mAP50"] > 90


def test_training_on_no_boxes_is_refused(det_config, faces, tmp_path):
    labels = shutil.copytree(faces, tmp_path / "faces") / "train.json"
    labels.write_text(json.dumps(json.loads(labels.read_text()) | {"annotations": []}))
    options = ("--data-root", labels.parent, "--work-dir", tmp_path / "run")
    assert "nothing to learn" in mmir_error("train", det_config, *options)
