"""Turns other people's checkpoints into ours."""

from pathlib import Path

import mmir_plugin
from mmir_plugin.apis.configs import load_config
from mmir_plugin.data import card
from mmir_plugin.data.files import written_whole
from mmir_plugin.errors import InputError


def convert(source: Path, out: Path) -> str:
    """Writes `out`, and returns the name of the shipped config that it fits."""
    if out.exists():
        raise InputError(f"{out} exists already. Remove it, or choose another name.")
    name = "mdafnet/mdafnet_irstd1k.py"
    config = load_config(mmir_plugin.config_path(name))

    import torch
    from mmengine.registry import DATASETS, MODELS

    from mmir_plugin.engine.card import card_for
    from mmir_plugin.nn.mdafnet.release import from_release, is_release
    from mmir_plugin.nn.weights import read_checkpoint, require_fit, weights_in

    theirs = weights_in(read_checkpoint(source))
    if not is_release(theirs):
        raise InputError(f"{source} is not a checkpoint of the MDAFNet authors' model.")
    weights = from_release(theirs)
    require_fit(weights, MODELS.build(config.model).state_dict())
    dataset_meta = DATASETS.get("mmseg.IRSTDDataset").METAINFO
    meta = {
        "cfg": config.pretty_text,
        "dataset_meta": dataset_meta,
        card.KEY: card_for(config, dataset_meta["classes"]).to_json(),
    }
    with written_whole(out) as scratch:
        torch.save({"meta": meta, "state_dict": weights}, scratch)
    return name
