"""The model card: what it takes to rebuild and feed a trained network, as JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from mmir_plugin.errors import InputError
from mmir_plugin.zoo.tasks import TASKS, Task

FORMAT = 1
KEY = "mmir_card"  # where checkpoints and exports keep the card

_OPTIONAL = ("view", "checksum")
_POSITIVE = msgspec.Meta(gt=0)
_PAIR, _TRIPLE = (msgspec.Meta(min_length=length, max_length=length) for length in (2, 3))


@dataclass(frozen=True)
class Card:
    """
    Attributes:
        task: `'segmentation'` or `'detection'`.
        network: The parts and their arguments, or `None` if some part is not ours.
        mean, std: Per RGB channel, applied to values in 0..255.
        size: The input's height and width, or `None` for each image's own.
        value_range: The values that map to 0 and 255, or `None` for the automatic rule.
        foreign_steps: The test pipeline's steps that the fields above cannot describe.
        view: The side of an infrared model's tiles, or `None` for the usual one.
        checksum: The CRC-32 of a safetensors file's tensors, in the order of their names.
    """

    task: Literal["segmentation", "detection"]
    network: dict[str, Any] | None
    classes: list[str]
    mean: Annotated[list[float], _TRIPLE]
    std: Annotated[list[Annotated[float, _POSITIVE]], _TRIPLE]
    size: Annotated[list[Annotated[int, _POSITIVE]], _PAIR] | None
    value_range: Annotated[list[float], _PAIR] | None
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)]
    foreign_steps: list[str] = field(default_factory=list)
    view: Annotated[int, msgspec.Meta(ge=32)] | None = None
    checksum: int | None = None

    @property
    def kind(self) -> Task:
        return TASKS[self.task]

    @property
    def fixed_size(self) -> list[int] | None:
        """The one input size of an export, or `None` if it takes any."""
        return None if self.kind.gives_masks else self.size

    def to_json(self) -> str:
        fields = {
            name: x for name, x in asdict(self).items() if name not in _OPTIONAL or x is not None
        }
        return json.dumps({"format": FORMAT, **fields})

    @classmethod
    def from_json(cls, text: str, source: Path | str = "The checkpoint") -> Card:
        """Checks every field, since anyone may have written it."""
        try:
            fields = msgspec.json.decode(text, type=dict)
            if (version := fields["format"]) == FORMAT:
                return msgspec.convert(fields, cls)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{source}: The model card is damaged: {error}") from error
        raise InputError(
            f"{source}: The model card has format {version}. Upgrade mmir_plugin to read it."
        )
