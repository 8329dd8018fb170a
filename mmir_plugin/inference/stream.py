"""Reading, the network and writing overlap, a frame apart."""

import logging
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from tqdm import tqdm

from mmir_plugin.errors import InputError
from mmir_plugin.inference.inputs import Input, intact, is_sequence, read_past_damage
from mmir_plugin.inference.model import Model
from mmir_plugin.inference.results import Prediction
from mmir_plugin.inference.writers import Failure, Frame, Outputs

logger = logging.getLogger(__name__)

_NAMED_FAILURES = 3  # of one cause
_TOO_LARGE_TO_READ = "there is not enough memory to read it"
_TOO_LARGE_TO_RUN = "there is not enough memory for it. Give a smaller --tile, such as 512"


def run(model: Model, sources: Iterable[Input], outputs: Outputs, streams: int) -> dict[str, Any]:
    """Finds and writes every frame's results, `streams` frames at once, and returns the counts."""
    counts = {"frames": 0, "detections": 0, "saturated": 0, "failed": 0}
    causes: Counter[str] = Counter()
    with (
        closing(_ahead(_read(model, sources))) as items,
        closing(_in_order(partial(_find, model), items, streams)) as outcomes,
        _behind() as later,
    ):
        for outcome in tqdm(outcomes, "Predicting", unit=" frames", disable=None):
            if isinstance(outcome, Failure):
                causes[cause := outcome.message.replace(str(outcome.source.path), "FILE")] += 1
                if causes[cause] <= _NAMED_FAILURES:
                    logger.error("%s", outcome.message)
                later(outputs.write_failure, outcome)
                counts["failed"] += 1
            else:
                frame, prediction = outcome
                later(outputs.write, frame, prediction)
                counts["frames"] += 1
                counts["detections"] += len(prediction.detections)
                counts["saturated"] += bool(prediction.saturated)
    for cause, count in causes.items():
        if count > _NAMED_FAILURES:
            logger.error("And %d more times: %s", count - _NAMED_FAILURES, cause)
    model.advise()
    return counts


def _find(model: Model, item: Frame | Failure) -> tuple[Frame, Prediction] | Failure:
    if isinstance(item, Failure):
        return item
    try:
        return item, model.find(item.image)
    except InputError as error:
        return _failure(item.source, item.index, error)
    except MemoryError:
        return _failure(item.source, item.index, _TOO_LARGE_TO_RUN)


def _read(model: Model, sources: Iterable[Input]) -> Iterator[Frame | Failure]:
    for source in sources:
        index, in_sequence = 0, is_sequence(source.path)
        try:
            for pixels, time in read_past_damage(source.path):
                # One frame that cannot be decoded or scaled leaves the rest of its sequence usable.
                try:
                    yield Frame(source, index, in_sequence, model.prepare(intact(pixels)), time)
                except InputError as error:
                    yield _failure(source, index, error)
                index += 1
        except InputError as error:
            yield _failure(source, index, error)
        except MemoryError:
            yield _failure(source, index, _TOO_LARGE_TO_READ)


def _failure(source: Input, index: int, cause: InputError | str) -> Failure:
    message = str(cause)
    named = message if str(source.path) in message else f"{source.path}: {message}"
    return Failure(source, index, named)


def _ahead(items: Iterator[Frame | Failure]) -> Generator[Frame | Failure]:
    """The same items, each fetched in a thread while the one before is in use."""
    with ThreadPoolExecutor(1, "reader") as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


def _in_order(call: Callable, items: Iterable, threads: int) -> Generator[Any]:
    """`map`, with so many calls running at once and as many waiting. One runs in this thread."""
    if threads == 1:
        yield from map(call, items)
        return
    pool = ThreadPoolExecutor(threads, "finder")
    try:
        yield from pool.map(call, items, buffersize=2 * threads - 1)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _behind() -> Iterator[Callable[..., None]]:
    """Yields a function that starts a call in a thread, once the call before has succeeded."""
    running: list[Future] = []

    def finish() -> None:
        if running:
            running.pop().result()

    def start(call: Callable[..., None], *arguments: Any) -> None:
        finish()
        running.append(writer.submit(call, *arguments))

    with ThreadPoolExecutor(1, "writer") as writer:
        yield start
        finish()
