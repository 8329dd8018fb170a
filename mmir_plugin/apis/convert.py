"""Turns other people's checkpoints into ours."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import mmir_plugin
from mmir_plugin.data.files import written_whole
from mmir_plugin.errors import InputError, listing
from mmir_plugin.packages import require
from mmir_plugin.toolbox.configs import load_config
from mmir_plugin.zoo import card

if TYPE_CHECKING:
    from torch import Tensor

_MDAFNET, _RTDETR = "mdafnet/mdafnet_irstd1k.py", "sfe_detr/rtdetr_r18_coco.py"
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
# Settings in transformers' config.json that change the network and leave no trace in its shapes.
_RTDETR_SETTINGS = {
    "model_type": "rt_detr",
    "activation_function": "silu",
    "encoder_activation_function": "gelu",
    "decoder_activation_function": "relu",
    "encoder_attention_heads": 8,
    "decoder_attention_heads": 8,
    "normalize_before": False,
    "positional_encoding_temperature": 10000,
    "batch_norm_eps": 1e-5,
    "layer_norm_eps": 1e-5,
}


class _Conversion(NamedTuple):
    weights: dict[str, Tensor]
    config: str
    options: dict[str, int]
    dataset_meta: dict[str, Any]


def convert(source: Path, out: Path) -> str:
    """Writes `out`, and returns the shipped config that it fits, with any `--cfg-options`.

    Args:
        source: The MDAFNet authors' checkpoint, or `transformers`' RT-DETR-R18 as a folder, a
            `.safetensors` file or a `.bin` file.
    """
    if out.exists():
        raise InputError(f"{out} exists already. Remove it, or choose another name.")
    require("mmengine")

    import torch
    from mmengine.registry import MODELS

    from mmir_plugin.engine.checkpoints.card import card_for
    from mmir_plugin.nn.weights import misfits

    weights, name, options, dataset_meta = _translate(_weight_file(source))
    config = load_config(mmir_plugin.config_path(name), options)
    if reasons := misfits(weights, MODELS.build(config.model).state_dict()):
        raise InputError(
            f"{source} is not the network of {name}, which is the only size that converts:"
            + listing((f"{tensor}: {why}" for tensor, why in reasons.items()), limit=8)
        )
    meta = {
        "cfg": config.pretty_text,
        "dataset_meta": dataset_meta,
        card.KEY: card_for(config, dataset_meta["classes"]).to_json(),
    }
    with written_whole(out) as scratch:
        torch.save({"meta": meta, "state_dict": weights}, scratch)
    flags = " ".join(f"{option}={value}" for option, value in options.items())
    return f"{name} --cfg-options {flags}" if options else name


def _weight_file(source: Path) -> Path:
    if not source.is_dir():
        return source
    for name in _WEIGHT_FILES:
        if (source / name).is_file():
            return source / name
    raise InputError(f"{source} holds no {' or '.join(_WEIGHT_FILES)}. Name the weights' file.")


def _translate(path: Path) -> _Conversion:
    from mmir_plugin.nn.mdafnet.release import from_release, is_release
    from mmir_plugin.nn.sfe_detr.huggingface import from_huggingface, is_huggingface
    from mmir_plugin.nn.weights import read_checkpoint, weights_in

    theirs = weights_in(read_checkpoint(path))
    if is_release(theirs):
        return _Conversion(from_release(theirs), _MDAFNET, {}, _metainfo("mmseg", "IRSTDDataset"))
    if is_huggingface(theirs):
        return _rtdetr(from_huggingface(theirs), _settings(path.with_name("config.json")))
    raise InputError(
        f"{path} is neither the MDAFNet authors' model nor transformers' RTDetrForObjectDetection."
    )


def _metainfo(toolbox: str, dataset: str) -> dict[str, Any]:
    from mmengine.registry import DATASETS

    require(toolbox)
    mmir_plugin.register()
    return DATASETS.get(f"{toolbox}.{dataset}").METAINFO


def _settings(path: Path) -> dict[str, Any]:
    """transformers' config.json, or nothing if the weights came alone."""
    if not path.is_file():
        return {}
    try:
        settings = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}. Download it again.") from error
    if differences := [
        f"{name} is {settings[name]!r}, not {ours!r}"
        for name, ours in _RTDETR_SETTINGS.items()
        if settings.get(name, ours) != ours
    ]:
        raise InputError(f"{path} is not RT-DETR-R18, which alone converts:{listing(differences)}")
    return settings


def _rtdetr(weights: dict[str, Tensor], settings: dict[str, Any]) -> _Conversion:
    num_classes = len(weights["bbox_head.class_branches.0.bias"])
    num_layers = len({name.split(".")[2] for name in weights if name.startswith("decoder.layers.")})
    found_and_shipped = {
        "model.bbox_head.num_classes": (num_classes, 80),
        "model.bbox_head.num_layers": (num_layers, 3),
        "model.decoder.num_layers": (num_layers, 3),
        "model.decoder.num_queries": (settings.get("num_queries", 300), 300),
    }
    options = {name: found for name, (found, ours) in found_and_shipped.items() if found != ours}

    coco, names = _metainfo("mmdet", "CocoDataset")["classes"], settings.get("id2label")
    if not names and num_classes == len(coco):
        classes = list(coco)
    else:
        classes = [(names or {}).get(str(label), f"class_{label}") for label in range(num_classes)]
    return _Conversion(weights, _RTDETR, options, {"classes": classes})
