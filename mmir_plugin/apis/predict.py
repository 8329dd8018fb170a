"""Runs a model over files, and writes its results."""

import logging
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from mmir_plugin.errors import InputError
from mmir_plugin.inference import stream
from mmir_plugin.inference.coco_ids import CocoIds
from mmir_plugin.inference.inputs import find_inputs
from mmir_plugin.inference.labelling import Labeller
from mmir_plugin.inference.lines import check_not_results, writing_to
from mmir_plugin.inference.model import Model
from mmir_plugin.inference.writers import LABELLED, MASKS, OVERLAYS, PROBABILITIES, Outputs

logger = logging.getLogger(__name__)


def predict(
    model: Model,
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    probabilities: bool = False,
    overlays: bool = True,
    coco: str | Path | None = None,
    labels: str | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes results for images, folders and videos to `out`.

    Returns the counts of 'frames', 'detections', 'saturated' frames and 'failed' ones, and the
    path of each output. A file that cannot be read is reported, and stops nothing.

    Args:
        probabilities: Whether to write an infrared model's probability maps too.
        coco: A COCO annotation file, with whose ids to write `detections.json`.
        labels: 'yolo' or 'labelme', to write the frames and their results as a set to correct.
        overwrite: Whether to replace other inputs' results. Those of the same inputs always are.
    """
    # Whatever can be refused is refused before the last run's results are removed.
    out, folders = Path(out), _folders(model, probabilities, overlays)
    classes = model.card.classes[-1:] if model.card.kind.gives_masks else model.card.classes
    labeller = Labeller(labels, classes) if labels else None
    folders += [LABELLED] if labeller else []
    given = [Path(inputs)] if isinstance(inputs, str | Path) else list(map(Path, inputs))
    check_not_results(given, out)
    found = find_inputs(given)
    sources = chain([next(found)], found)
    paths = (source.path for source in find_inputs(given, quiet=True))
    ids = CocoIds(Path(coco), paths, model.card.classes) if coco else None
    streams = model.expect(given, in_parallel=True)

    with (
        writing_to(out),
        Outputs(out, folders, ids, given, overwrite=overwrite, labeller=labeller) as outputs,
    ):
        counts = stream.run(model, sources, outputs, streams)
    outputs.require_new()
    if counts["saturated"]:
        logger.warning(
            "%d of %d images filled the detector's queries, so some objects may be missing. Their "
            'lines say "saturated". Raise --queries, or give a smaller --tile.',
            *(counts["saturated"], counts["frames"]),
        )
    return counts | outputs.paths()


def _folders(model: Model, probabilities: bool, overlays: bool) -> list[str]:
    masks = model.card.kind.gives_masks
    if probabilities and not masks:
        raise InputError("A detector has no probability maps: leave out --probabilities")
    wanted = {MASKS: masks, PROBABILITIES: probabilities, OVERLAYS: overlays}
    return [folder for folder in wanted if wanted[folder]]
