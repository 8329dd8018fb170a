"""The model card: what it takes to rebuild and feed a trained network, as JSON."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from mmir_plugin.errors import InputError

FORMAT = 1
KEY = "mmir_card"  # where checkpoints and exports keep the card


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
    """

    task: str
    network: dict[str, Any] | None
    classes: list[str]
    mean: list[float]
    std: list[float]
    size: list[int] | None
    value_range: list[float] | None
    threshold: float
    foreign_steps: list[str] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> Card:
        try:
            fields = json.loads(text)
            version = fields.pop("format")
            if version == FORMAT:
                return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"The model card is damaged: {error}") from error
        raise InputError(f"The model card has format {version}. Upgrade mmir_plugin to read it.")
