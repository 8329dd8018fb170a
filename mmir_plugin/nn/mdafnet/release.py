"""Renames the weights of the MDAFNet authors' released model (ML202010/MDAFNet) to ours."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

_EDGES = "neck.0.edges."

# Applied in order, each to the result of those before it.
_RENAMES = (
    (r"^conv_init", "backbone.stem"),
    (r"^encoder_(\d)", r"backbone.stages.\1"),
    (r"^middle_layer", "backbone.stages.4"),
    (r"^decoder_(\d)", r"decode_head.stages.\1"),
    (r"^output_(\d)", r"decode_head.sides.\1"),
    (r"^final", "decode_head.final"),
    (r"(stages\.\d\.\d)\.conv1", r"\1.first.conv"),
    (r"(stages\.\d\.\d)\.bn1", r"\1.first.norm"),
    (r"(stages\.\d\.\d)\.conv2", r"\1.second.conv"),
    (r"(stages\.\d\.\d)\.bn2", r"\1.second.norm"),
    (r"\.ca\.fc1", ".channel_gate.0"),
    (r"\.ca\.fc2", ".channel_gate.2"),
    (r"\.sa\.conv1", ".spatial_gate"),
    (r"^edge_branch\.init_conv", "neck.0.stem"),
    (r"^edge_branch\.down1", "neck.0.downs.0"),
    (r"^edge_branch\.down2", "neck.0.downs.1"),
    (r"^edge_branch\.down3", "neck.0.downs.2"),
    (r"^edge_branch\.meem0\.in_conv", _EDGES + "project"),
    (r"^edge_branch\.meem0\.mid_conv", _EDGES + "scales"),
    (r"^edge_branch\.meem0\.edge_enhance\.(\d)\.out_conv", _EDGES + r"differentials.\1"),
    (r"^edge_branch\.meem0\.out_conv", _EDGES + "combine"),
    (r"^edge_branch\.meem0\.ca\.", _EDGES),
    (r"convblock\.(depthwise|pointwise)", r"\1.conv"),
    (r"convblock\.bn1", "depthwise.norm"),
    (r"convblock\.bn2", "pointwise.norm"),
    (r"channel_attention\.fc", "channel_gate"),
    (r"spatial_attention\.conv", "spatial_gate"),
    (r"^edge_fusion_enc_(\d)\.edge_proj", r"neck.0.projections.\1"),
    (r"^edge_fusion_enc_(\d)", r"neck.0.fusions.\1"),
    (r"^hwfe(\d)\.(alpha|beta)", r"neck.1.blocks.\1.residual.\2"),
    (r"^hwfe(\d)\.fsa", r"neck.1.blocks.\1.modulation"),
    (r"^hwfe(\d)", r"neck.1.blocks.\1.perception"),
    (r"perception\.conv1", "perception.reduce"),
    (r"perception\.conv2", "perception.expand"),
    *((rf"basic_block\.conv{layer + 1}", f"inner.layers.{layer}") for layer in range(6)),
    (r"\.bn\.", ".norm."),
    (r"modulation\.hori", "modulation.row"),
    (r"modulation\.vert", "modulation.column"),
    (r"modulation\.beta", "modulation.input_gain"),
    (r"modulation\.gamma", "modulation.output_gain"),
)
_PAIRS = r"(shortcut|0\.stem|project|combine|reduce|expand|(?:downs|scales|differentials|projections)\.\d)"  # noqa: E501
_SCALARS = ("alpha", "beta", "gamma")


def is_release(weights: Mapping[str, Tensor]) -> bool:
    return "conv_init.weight" in weights


def from_release(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    renamed = {_rename(key): value for key, value in weights.items() if "dwt." not in key}
    # The release keeps a blend's scalars apart; ours are one vector.
    for owner in [key.removesuffix("alpha") for key in renamed if key.endswith(".alpha")]:
        scalars = [renamed.pop(owner + name) for name in _SCALARS if owner + name in renamed]
        renamed[owner + "weights"] = torch.stack([scalar.reshape(()) for scalar in scalars])
    return renamed


def _rename(key: str) -> str:
    for pattern, replacement in _RENAMES:
        key = re.sub(pattern, replacement, key)
    return re.sub(_PAIRS + r"\.1\.", r"\1.norm.", re.sub(_PAIRS + r"\.0\.", r"\1.conv.", key))
