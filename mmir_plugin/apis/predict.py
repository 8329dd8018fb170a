"""Runs a model over files. Reading, the network and writing overlap, a frame apart."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mmir_plugin.apis.coco_ids import CocoIds
from mmir_plugin.apis.model import Model
from mmir_plugin.apis.outputs import MASKS, OVERLAYS, PROBABILITIES, Failure, Frame, Outputs
from mmir_plugin.apis.prediction import Prediction
from mmir_plugin.data.frames import Input, find_inputs, intact, is_sequence, read_past_damage
from mmir_plugin.data.output_folder import output_root
from mmir_plugin.errors import InputError, listing

logger = logging.getLogger(__name__)

_TOO_LARGE_TO_READ = "there is not enough memory to read it"
_TOO_LARGE_TO_RUN = "there is not enough memory for it. Give a smaller --tile, such as 512"


def predict(
    model: Model,
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    probabilities: bool = False,
    overlays: bool = True,
    coco: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes results for images, folders and videos to `out`.

    Returns the counts of 'frames', 'detections', 'saturated' frames and 'failed' ones, and the
    path of each output. A file that cannot be read is reported, and stops nothing.

    Args:
        probabilities: Whether to write an infrared model's probability maps too.
        coco: A COCO annotation file, with whose ids to write `detections.json`.
        overwrite: Whether to replace other inputs' results. Those of the same inputs always are.
    """
    # Whatever can be refused is refused before the last run's results are removed.
    out, folders = Path(out), _folders(model, probabilities, overlays)
    given = [Path(inputs)] if isinstance(inputs, str | Path) else list(map(Path, inputs))
    _check_not_results(given, out)
    found = find_inputs(given)
    sources = chain([next(found)], found)
    paths = (source.path for source in find_inputs(given, quiet=True))
    ids = CocoIds(Path(coco), paths, model.card.classes) if coco else None
    streams = model.expect(given, in_parallel=True)

    try:
        with Outputs(out, folders, ids, given, overwrite=overwrite) as outputs:
            counts = _run(model, sources, outputs, streams)
    except OSError as error:
        raise InputError(
            f"The results cannot be written to {out}: {error.strerror or error}. "
            "Make room there, or choose another --out."
        ) from error

    if counts["saturated"]:
        logger.warning(
            "%d of %d images filled the detector's queries, so some objects may be missing. Their "
            'lines say "saturated". Raise --queries, or give a smaller --tile.',
            *(counts["saturated"], counts["frames"]),
        )
    return counts | outputs.paths()


def _folders(model: Model, probabilities: bool, overlays: bool) -> list[str]:
    masks = model.card.task == "segmentation"
    if probabilities and not masks:
        raise InputError("A detector has no probability maps: leave out --probabilities")
    wanted = {MASKS: masks, PROBABILITIES: probabilities, OVERLAYS: overlays}
    return [folder for folder in wanted if wanted[folder]]


def _check_not_results(inputs: Sequence[Path], out: Path) -> None:
    if results := [path for path in inputs if output_root(path) == out.resolve()]:
        raise InputError(
            f"These inputs are the last run's results in {out}, which this run would replace. "
            f"Leave them out, or choose another --out:{listing(results, 5)}"
        )


def _run(model: Model, sources: Iterable[Input], outputs: Outputs, streams: int) -> dict[str, Any]:
    counts = {"frames": 0, "detections": 0, "saturated": 0, "failed": 0}
    with (
        closing(_ahead(_read(model, sources))) as items,
        closing(_in_order(partial(_find, model), items, streams)) as outcomes,
        _behind() as later,
    ):
        for outcome in tqdm(outcomes, "Predicting", unit=" frames", disable=None):
            if isinstance(outcome, Failure):
                logger.error("%s", outcome.message)
                later(outputs.write_failure, outcome)
                counts["failed"] += 1
            else:
                frame, prediction = outcome
                later(outputs.write, frame, prediction)
                counts["frames"] += 1
                counts["detections"] += len(prediction.detections)
                counts["saturated"] += bool(prediction.saturated)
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
            for pixels in read_past_damage(source.path):
                # One frame that cannot be decoded or scaled leaves the rest of its sequence usable.
                try:
                    yield Frame(source, index, in_sequence, model.prepare(intact(pixels)))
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
