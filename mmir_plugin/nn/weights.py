"""Reading weight files safely, and comparing them with a network."""

import pickle
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from mmir_plugin.data.files import require_content
from mmir_plugin.errors import InputError, listing
from mmir_plugin.zoo.card import KEY, Card
from mmir_plugin.zoo.shipped import PACKED, model_path

TRAINING_ONLY = "dense_head."
_MAY_BE_ABSENT = ("num_batches_tracked", "box_rules")


def read_checkpoint(path: str | Path, map_location: Any = "cpu") -> dict[str, Any]:
    """A checkpoint, packed weights or a shipped model, read so that the file cannot run code."""
    path = model_path(path)
    if not path.is_file():
        raise InputError(f"There is no checkpoint at {path}.")
    if path.suffix.lower() == PACKED:
        return _read_packed(path)
    require_content(path)
    if zipfile.is_zipfile(path) and not is_whole(path):
        raise InputError(f"{path} is damaged: its checksums are wrong. Copy or download it again.")
    try:
        checkpoint = torch.load(path, map_location=map_location, weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is not a checkpoint, or holds objects that could run code when loaded. "
            "If you trust it, save its state_dict alone and use that."
        ) from error
    except (RuntimeError, EOFError, OSError, KeyError, IndexError, ValueError) as error:
        raise InputError(f"{path} is cut off or is not a PyTorch checkpoint.") from error
    if not isinstance(checkpoint, dict):
        raise InputError(f"{path} holds a {type(checkpoint).__name__}, not a checkpoint.")
    return checkpoint


def pack(weights: Mapping[str, Tensor], card: Card) -> bytes:
    """Weights and card in safetensors. Kernels, which are nearly all of it, are in float16.

    So is a vector that loses nothing by it.
    """

    def stored(tensor: Tensor) -> Tensor:
        half = tensor.half()
        fits = (half.isfinite() if tensor.ndim > 1 else half == tensor).all()
        return (half if fits and tensor.is_floating_point() else tensor.clone()).contiguous()

    tensors = {name: stored(tensor) for name, tensor in weights.items()}
    # Inside the card, since several entries would be saved in an order that varies.
    return safetensors.torch.save(
        tensors, {KEY: replace(card, checksum=_checksum(tensors)).to_json()}
    )


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy(), checksum)
    return checksum


def _read_packed(path: Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            text = (file.metadata() or {}).get(KEY)
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is cut off or is not a safetensors file.") from error
    meta = {}
    if text:
        card = Card.from_json(text, path)
        if card.checksum is not None and card.checksum != _checksum(weights):
            raise InputError(f"{path} is damaged: its checksum is wrong. Copy or export it again.")
        text = replace(card, checksum=None).to_json()
        meta = {KEY: text, "dataset_meta": {"classes": card.classes}}
    widened = {name: x.float() if x.is_floating_point() else x for name, x in weights.items()}
    return {"meta": meta, "state_dict": widened}


def is_whole(path: Path) -> bool:
    """Whether every record of the checkpoint matches its checksum."""
    try:
        with zipfile.ZipFile(path) as archive:
            unsummed = not any(record.CRC for record in archive.infolist())  # an option of torch's
            return unsummed or archive.testzip() is None
    except zipfile.BadZipFile, OSError:
        return False


def weights_in(checkpoint: Mapping[str, Any]) -> dict[str, Tensor]:
    """The state dict, whether bare or wrapped, less the prefix that parallel wrappers add."""
    weights = checkpoint.get("state_dict", checkpoint.get("net", checkpoint))
    if not isinstance(weights, Mapping) or not all(isinstance(name, str) for name in weights):
        raise InputError("The checkpoint's state_dict is not a dict of tensors by name.")
    return {
        name.removeprefix("module."): value
        for name, value in weights.items()
        if isinstance(value, Tensor)
    }


def meta_in(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    meta = checkpoint.get("meta")
    return meta if isinstance(meta, dict) else {}


def load_weights(network: nn.Module, checkpoint: Mapping[str, Any]) -> None:
    weights = weights_in(checkpoint)
    require_fit(weights, network.state_dict())
    network.load_state_dict(weights, strict=False)  # `require_fit` knows what may differ


def misfits(weights: Mapping[str, Tensor], expected: Mapping[str, Tensor]) -> dict[str, str]:
    """Why each tensor that cannot be loaded into `expected` cannot."""
    reasons = {name: "not in the model" for name in weights if name not in expected}
    for name, tensor in expected.items():
        if name not in weights:
            reasons[name] = "not in the checkpoint"
        elif (shape := weights[name].shape) != tensor.shape:
            reasons[name] = f"{list(shape)} in the checkpoint, {list(tensor.shape)} in the model"
    return {name: why for name, why in reasons.items() if not name.endswith(_MAY_BE_ABSENT)}


def completed(weights: Mapping[str, Tensor], own: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A fitting checkpoint with exactly a model's names, as a strict loader wants it."""

    def absent(name: str) -> Tensor:
        return torch.zeros_like(own[name]) if name.endswith(_MAY_BE_ABSENT) else own[name]

    return {name: weights[name] if name in weights else absent(name) for name in own}


def require_fit(weights: Mapping[str, Tensor], expected: Mapping[str, Tensor]) -> None:
    needed = misfits(weights, expected).items()
    if reasons := {name: why for name, why in needed if TRAINING_ONLY not in name}:
        raise InputError(
            "The checkpoint does not fit the model. Use the config that it was trained with, or "
            "fine-tune from it with `mmir train CONFIG --cfg-options load_from=CHECKPOINT`:"
            + listing((f"{name}: {why}" for name, why in reasons.items()), limit=8)
        )
