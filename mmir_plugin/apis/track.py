"""Follows targets through clips, and writes what it finds."""

import logging
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mmir_plugin.inference.clips import Clip, find_clips
from mmir_plugin.inference.lines import check_not_results, writing_to
from mmir_plugin.inference.model import Model
from mmir_plugin.inference.overlap import behind
from mmir_plugin.inference.results import Failure
from mmir_plugin.inference.stream import Complaints
from mmir_plugin.inference.track_writers import TrackOutputs
from mmir_plugin.packages import require

logger = logging.getLogger(__name__)

Source = str | Path | int


def track(
    model: Model,
    sources: Source | Iterable[Source],
    out: str | Path,
    *,
    overlays: bool = True,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Writes the confirmed targets of each clip to `out`. The options are those of `find_clips`.

    Returns the counts of 'clips', 'frames', 'tracks', 'detections', and of frames 'dropped' and
    'failed', and the path of each output. Ctrl-C is the usual end of a live source.
    """
    require("cv2", purpose="Tracking")
    out = Path(out)
    given = [sources] if isinstance(sources, str | PathLike | int) else list(sources)
    clips = find_clips(given, **options)
    live = not clips[0].files
    # What a live source showed cannot be had again, so no two runs count as of the same input.
    inputs = (
        [Path(f"/{clips[0].name} at {datetime.now()}")] if live else [Path(str(x)) for x in given]
    )
    check_not_results(inputs, out)
    streams = model.expect([path for clip in clips for path in clip.files], in_parallel=True)

    counts = dict.fromkeys(("frames", "detections", "dropped", "failed"), 0)
    with (
        writing_to(out),
        TrackOutputs(out, inputs, overlays=overlays, overwrite=overwrite) as outputs,
        closing(Complaints()) as complaints,
        tqdm(desc="Tracking", unit=" frames", disable=None) as progress,
    ):
        try:
            for clip in clips:
                _run(model, clip, streams, outputs, counts, complaints, progress)
        except KeyboardInterrupt:
            if not live:
                raise
    outputs.require_new()
    if counts["dropped"]:
        logger.warning("%d frames were dropped, to keep up with the source.", counts["dropped"])
    return {"clips": len(clips), "tracks": outputs.tracks} | counts | outputs.paths()


def _run(
    model: Model,
    clip: Clip,
    streams: int,
    outputs: TrackOutputs,
    counts: dict[str, int],
    complaints: Complaints,
    progress: tqdm,
) -> None:
    from mmir_plugin.inference.following import follow

    with (
        outputs.of_clip(clip),
        closing(follow(model, clip, streams)) as outcomes,
        behind() as later,
    ):
        for outcome in outcomes:
            progress.update()
            if isinstance(outcome, Failure):
                complaints.add(outcome)
                later(outputs.write_failure, replace(outcome, clip=clip.name))
                counts["failed"] += 1
                continue
            later(outputs.write, outcome)
            counts["frames"] += 1
            counts["detections"] += len(outcome.detections)
            if not clip.files:
                counts["dropped"] = outcome.frame + 1 - counts["frames"] - counts["failed"]
                progress.set_postfix(dropped=counts["dropped"], refresh=False)
