"""The weights of `transformers`' RT-DETR-R18 under our names."""

import re
from collections.abc import Callable, Mapping

import torch
from torch import Tensor

_Replacement = str | Callable[[re.Match[str]], str]

# Applied in order, each to the result of the one before. Both of transformers' spellings occur:
# that of the published files, and that of version 5's modules.
_RENAMES: list[tuple[str, _Replacement]] = [
    (r"^model\.", ""),
    (r"\.convolution\.", ".conv."),
    (r"\.normalization\.", ".norm."),
    (r"\.mlp\.fc", ".fc"),
    (r"\.o_proj\.", ".out_proj."),
    (r"(_input_proj\.\d)\.0\.", r"\1.conv."),
    (r"(_input_proj\.\d)\.1\.", r"\1.norm."),
    # Their perceptrons number the linear layers; ours number the activations too.
    (r"((?:_head|_embed\.\d+))\.layers\.(\d)", lambda m: f"{m[1]}.{2 * int(m[2])}"),
    # Backbone
    (r"^backbone\.model\.embedder\.embedder\.", "backbone.stem."),
    (r"^backbone\.model\.encoder\.stages\.(\d)\.layers\.", r"backbone.stages.\1."),
    (r"\.layer\.0\.", ".first."),
    (r"\.layer\.1\.", ".second."),
    (r"\.shortcut\.1\.", ".shortcut."),
    # Encoder layer
    (r"^encoder\.(?:encoder|aifi)\.0\.layers\.0\.", "neck.encoder."),
    (r"^neck\.encoder\.self_attn\.", "neck.encoder.attention."),
    (r"^neck\.encoder\.self_attn_layer_norm", "neck.encoder.attention_norm"),
    (r"^neck\.encoder\.final_layer_norm", "neck.encoder.feedforward_norm"),
    (r"^neck\.encoder\.fc(\d)", lambda m: f"neck.encoder.feedforward.{2 * int(m[1]) - 2}"),
    # Neck: they number blocks in the order of use, we by level.
    (r"^encoder_input_proj\.(\d)", lambda m: f"neck.project{3 + int(m[1])}"),
    (r"^encoder\.lateral_convs\.(\d)", lambda m: f"neck.lateral{5 - int(m[1])}"),
    (r"^encoder\.fpn_blocks\.(\d)", lambda m: f"neck.top_down{4 - int(m[1])}"),
    (r"^encoder\.downsample_convs\.(\d)", lambda m: f"neck.halve{3 + int(m[1])}"),
    (r"^encoder\.pan_blocks\.(\d)", lambda m: f"neck.bottom_up{4 + int(m[1])}"),
    (r"\.bottlenecks\.(\d)\.conv(\d)", lambda m: f".units.{m[1]}.branches.{int(m[2]) - 1}"),
    (r"\.conv1\.", ".main."),
    (r"\.conv2\.", ".shortcut."),
    (r"\.conv3\.", ".out."),
    # Decoder
    (r"^decoder_input_proj\.", "decoder.projections."),
    (r"^enc_output\.", "decoder.selection."),
    (r"\.query_pos_head\.", ".position."),
    (r"\.self_attn\.", ".self_attention."),
    (r"\.encoder_attn\.sampling_offsets\.", ".cross_attention.offsets."),
    (r"\.encoder_attn\.attention_weights\.", ".cross_attention.weights."),
    (r"\.encoder_attn\.(value|output)_proj\.", r".cross_attention.\1."),
    (r"\.self_attn_layer_norm\.", ".norms.0."),
    (r"\.encoder_attn_layer_norm\.", ".norms.1."),
    (r"\.final_layer_norm\.", ".norms.2."),
    (r"\.fc(\d)", lambda m: f".feed_forward.{2 * int(m[1]) - 2}"),
    # Head. Files hold the layers' branches under the decoder, at the top, or in both places.
    (r"^denoising_class_embed\.", "bbox_head.label_embedding."),
    (r"^enc_score_head\.", "bbox_head.class_branches.0."),
    (r"^enc_bbox_head\.", "bbox_head.box_branches.0."),
    (r"^(?:decoder\.)?class_embed\.(\d+)", lambda m: f"bbox_head.class_branches.{int(m[1]) + 1}"),
    (r"^(?:decoder\.)?bbox_embed\.(\d+)", lambda m: f"bbox_head.box_branches.{int(m[1]) + 1}"),
]


def is_huggingface(weights: Mapping[str, Tensor]) -> bool:
    return "model.enc_score_head.weight" in weights


def from_huggingface(theirs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A state dict for our RT-DETR-R18. It reproduces theirs when BatchNorm's eps is 1e-5."""
    weights = {_rename(name): tensor for name, tensor in theirs.items()}
    for name in list(weights):
        if match := re.fullmatch(r"(.+)\.q_proj\.(weight|bias)", name):
            parts = [weights.pop(f"{match[1]}.{part}_proj.{match[2]}") for part in "qkv"]
            weights[f"{match[1]}.in_proj_{match[2]}"] = torch.cat(parts)
        elif name.endswith(".running_mean"):  # their frozen BatchNorm keeps no count
            weights.setdefault(name.replace("running_mean", "num_batches_tracked"), torch.tensor(0))
    return weights


def _rename(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return name
