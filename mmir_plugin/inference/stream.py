"""Reading, the network and writing overlap, a frame apart."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

from tqdm import tqdm

from mmir_plugin.errors import InputError
from mmir_plugin.inference.inputs import Input, intact, is_sequence, read_past_damage
from mmir_plugin.inference.model import Model
from mmir_plugin.inference.overlap import ahead, behind, in_order
from mmir_plugin.inference.results import Failure, Prediction
from mmir_plugin.inference.writers import Frame, Outputs

logger = logging.getLogger(__name__)

_NAMED_FAILURES = 3  # of one cause
_TOO_LARGE_TO_READ = "there is not enough memory to read it"
TOO_LARGE_TO_RUN = "there is not enough memory for it. Give a smaller --tile, such as 512"


def run(model: Model, sources: Iterable[Input], outputs: Outputs, streams: int) -> dict[str, Any]:
    """Finds and writes every frame's results, `streams` frames at once, and returns the counts."""
    counts = {"frames": 0, "detections": 0, "saturated": 0, "failed": 0}
    with (
        closing(Complaints()) as complaints,
        closing(ahead(_read(model, sources))) as items,
        closing(in_order(partial(_find, model), items, streams)) as outcomes,
        behind() as later,
    ):
        for outcome in tqdm(outcomes, "Predicting", unit=" frames", disable=None):
            if isinstance(outcome, Failure):
                complaints.add(outcome)
                later(outputs.write_failure, outcome)
                counts["failed"] += 1
            else:
                frame, prediction = outcome
                later(outputs.write, frame, prediction)
                counts["frames"] += 1
                counts["detections"] += len(prediction.detections)
                counts["saturated"] += bool(prediction.saturated)
    model.advise()
    return counts


class Complaints:
    """Logs the first few failures of each cause, and on closing, how many more there were."""

    def __init__(self) -> None:
        self._causes: Counter[str] = Counter()

    def add(self, failure: Failure) -> None:
        self._causes[cause := failure.message.replace(failure.source, "FILE")] += 1
        if self._causes[cause] <= _NAMED_FAILURES:
            logger.error("%s", failure.message)

    def close(self) -> None:
        for cause, count in self._causes.items():
            if count > _NAMED_FAILURES:
                logger.error("And %d more times: %s", count - _NAMED_FAILURES, cause)


def _find(model: Model, item: Frame | Failure) -> tuple[Frame, Prediction] | Failure:
    if isinstance(item, Failure):
        return item
    try:
        return item, model.find(item.image)
    except InputError as error:
        return Failure.of(item.source.path, item.index, error)
    except MemoryError:
        return Failure.of(item.source.path, item.index, TOO_LARGE_TO_RUN)


def _read(model: Model, sources: Iterable[Input]) -> Iterator[Frame | Failure]:
    for source in sources:
        index, in_sequence = 0, is_sequence(source.path)
        try:
            for pixels, time in read_past_damage(source.path):
                # One frame that cannot be decoded or scaled leaves the rest of its sequence usable.
                try:
                    yield Frame(source, index, in_sequence, model.prepare(intact(pixels)), time)
                except InputError as error:
                    yield Failure.of(source.path, index, error)
                index += 1
        except InputError as error:
            yield Failure.of(source.path, index, error)
        except MemoryError:
            yield Failure.of(source.path, index, _TOO_LARGE_TO_READ)
