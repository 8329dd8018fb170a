"""Opening checkpoints, from their card or from a config."""

import json
import pathlib

import numpy as np
import pytest
import torch
from mmengine.registry import MODELS

import mmir_plugin
from mmir_plugin.errors import InputError
from mmir_plugin.inference.load import open_network, open_runtime
from mmir_plugin.toolbox.configs import load_config
from mmir_plugin.zoo.card import KEY
from tests.deploy.cases import images, imported_by, untrained


def edited(checkpoint, folder, **fields):
    content = torch.load(checkpoint, weights_only=True)
    card = json.dumps(json.loads(content["meta"][KEY]) | fields)
    torch.save({"meta": {KEY: card}, "state_dict": content["state_dict"]}, folder / "edited.pth")
    return folder / "edited.pth"


@pytest.mark.parametrize("task", ["seg", "det"])
def test_every_way_of_opening_gives_the_registered_models_outputs(task, request):
    config, checkpoint = (request.getfixturevalue(f"{task}_{x}") for x in ("config", "checkpoint"))
    registered = MODELS.build(load_config(config).model).eval()
    registered.load_state_dict(torch.load(checkpoint, weights_only=True)["state_dict"])
    batch = images(2, 64, 64)
    with torch.no_grad():
        outputs = registered(torch.from_numpy(batch), mode="tensor")
    expected = [outputs] if task == "seg" else outputs

    cards = []
    for options in ({}, {"plain": True}, {"config": config}):
        runtime = open_runtime(checkpoint, device="cpu", **options)
        cards.append(runtime.card)
        for found, wanted in zip(runtime(batch), expected, strict=True):
            # Sorted, because near-ties may reorder the detector's queries.
            np.testing.assert_allclose(np.sort(found, 1), np.sort(wanted, 1), atol=1e-3)
    assert cards[0].to_json() == cards[2].to_json()


@pytest.mark.parametrize(
    ("example", "options"),
    [
        ("resnet_msde", ""),
        ("unet_msde_dafe", "model = dict(data_preprocessor=dict(bgr_to_rgb=False))"),
    ],
    ids=["two channels", "one channel, trained on BGR"],
)
def test_a_stock_segmentor_gives_mmsegs_own_probabilities(example, options, tmp_path):
    from mmseg.structures import SegDataSample

    from mmir_plugin.seg.metrics import target_probability

    model, config, checkpoint = untrained(tmp_path, f"examples/{example}.py", options)
    rgb = np.random.default_rng(0).integers(0, 256, (45, 70, 3), np.uint8)
    bgr = torch.from_numpy(rgb).permute(2, 0, 1).flip(0)
    sample = SegDataSample(metainfo=dict(ori_shape=(45, 70), img_shape=(45, 70)))
    with torch.no_grad():
        (result,) = model.test_step(dict(inputs=[bgr], data_samples=[sample]))
    found = mmir_plugin.load_model(checkpoint, config=config).predict(rgb).probability
    np.testing.assert_allclose(found, target_probability(result.seg_logits.data), atol=1e-4)


def test_a_stock_detector_is_sent_to_its_toolbox(det_checkpoint):
    with pytest.raises(InputError, match="RetinaNet with its toolbox"):
        open_runtime(det_checkpoint, config="examples/retinanet_isdnet_sfefpn.py")


def test_a_checkpoint_opens_without_openmmlab(seg_checkpoint):
    modules = imported_by(seg_checkpoint)
    assert "torch" in modules
    assert not modules & {"mmengine", "mmcv", "mmseg", "mmdet"}


def test_queries_change_the_outputs_and_the_card(det_checkpoint):
    runtime = open_runtime(det_checkpoint, queries=20)
    assert runtime(images(1, 64, 64))[1].shape == (1, 20, 4)
    assert runtime.card.network["decoder"]["num_queries"] == 20
    with pytest.raises(InputError, match="at least 1"):
        open_runtime(det_checkpoint, queries=0)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"network": None}, "Add --config"),
        ({"network": {"type": "os.system"}}, "names 'os.system'"),
        ({"network": {"type": "MDAFNet"}}, "does not build"),
        ({"format": 99}, "Upgrade"),
        ({"task": ["x"]}, r"damaged: .* at `\$\.task"),
        ({"std": [1, 0, 1]}, r"damaged: .* at `\$\.std"),
        ({"size": [64.5, 64]}, r"damaged: .* at `\$\.size"),
        ({"threshold": "high"}, r"damaged: .* at `\$\.threshold"),
    ],
)
def test_a_bad_card_is_named(fields, message, seg_checkpoint, tmp_path):
    with pytest.raises(InputError, match=message):
        open_runtime(edited(seg_checkpoint, tmp_path, **fields))


def test_bare_weights_need_a_config_and_must_fit_it(seg_checkpoint, seg_config, tmp_path):
    weights, path = torch.load(seg_checkpoint, weights_only=True)["state_dict"], tmp_path / "w.pth"
    torch.save(weights, path)
    with pytest.raises(InputError, match=r"no model card\. Add --config"):
        open_runtime(path)
    assert open_runtime(path, config=seg_config).card.task == "segmentation"

    del weights["backbone.stem.bias"]
    torch.save(weights, path)
    with pytest.raises(InputError, match=r"backbone\.stem\.bias: not in the checkpoint"):
        open_runtime(path, config=seg_config)


def test_nothing_in_the_file_is_run(seg_checkpoint, tmp_path):
    witness = tmp_path / "ran"

    class Touches:
        def __reduce__(self):
            return pathlib.Path.touch, (witness,)

    content = torch.load(seg_checkpoint, weights_only=True)
    content["meta"]["cfg"] = f"open({str(witness)!r}, 'w')"
    torch.save(content, tmp_path / "config.pth")
    open_runtime(tmp_path / "config.pth")
    torch.save(content | {"extra": Touches()}, tmp_path / "object.pth")
    with pytest.raises(InputError, match="could run code"):
        open_runtime(tmp_path / "object.pth")
    assert not witness.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"queries": 5}, "for the detector"),
        ({"runtime": "openvino"}, "mmir export"),
        ({"device": "gpu"}, "auto, cpu, cuda"),
        ({"device": "cuda:99"}, "--device cpu"),
    ],
)
def test_options_that_do_not_apply_are_refused(options, message, seg_checkpoint):
    with pytest.raises(InputError, match=message):
        open_runtime(seg_checkpoint, **options)


def test_a_missing_or_cut_off_file_is_named(seg_checkpoint, tmp_path):
    path = tmp_path / "half.pth"
    with pytest.raises(InputError, match="no model file"):
        open_runtime(path)
    path.write_bytes(seg_checkpoint.read_bytes()[:5000])
    with pytest.raises(InputError, match="cut off"):
        open_runtime(path)


def test_a_step_that_no_card_describes_stops_predict_and_export(
    seg_checkpoint, seg_config, tmp_path
):
    config = load_config(seg_config)
    config.test_dataloader.dataset.pipeline.insert(2, dict(type="CLAHE"))
    config.dump(tmp_path / "clahe.py")
    with pytest.raises(InputError, match=r"CLAHE.*ResizeFrame"):
        open_runtime(seg_checkpoint, config=tmp_path / "clahe.py")
    with pytest.raises(InputError, match=r"CLAHE.*ResizeFrame"):
        open_network(edited(seg_checkpoint, tmp_path, foreign_steps=["CLAHE"]))
