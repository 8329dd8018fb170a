"""Scores the results of `track` or `predict` on clips, against MOTChallenge labels."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from mmir_plugin.data.annotations.mot import read_mot
from mmir_plugin.data.results.clips import Line, read_clips
from mmir_plugin.errors import InputError, listing
from mmir_plugin.metrics.video import Alarms, ClipScore, score_clip, summarize

logger = logging.getLogger(__name__)


def score_video(
    results: str | Path,
    labels: str | Path,
    *,
    report: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """The figures of `metrics.video.summarize` for all clips, and under 'clips' for each.

    `labels` is the folder in which `NAME.txt` labels the clip `NAME`.
    """
    results, labels = Path(results), Path(labels)
    if not results.is_file():
        raise InputError(f"There is no file at {results}. Give the results.jsonl of `mmir track`.")
    files = _label_files(labels)
    if not (clips := read_clips(results, files)):
        raise InputError(f"{results} is empty.")
    chosen = {name: files.get(name) or files.get(name.rpartition("/")[2], []) for name in clips}
    if unclear := [f"{name}.txt" for name, paths in chosen.items() if len(paths) != 1]:
        raise InputError(
            f"{labels} must hold exactly one of each of these. A clip with no target needs an "
            f"empty one:{listing(unclear)}"
        )
    used = Counter(paths[0] for paths in chosen.values())
    if shared := [name for name, paths in chosen.items() if used[paths[0]] > 1]:
        raise InputError(
            f"These clips need label files of their own, in folders like theirs:{listing(shared)}"
        )
    if unused := {path for paths in files.values() for path in paths} - set(used):
        logger.warning("Labels with no results, so not scored:%s", listing(sorted(unused), 5))

    every = (line for lines in clips.values() for line in lines.values())
    tracked = any(line.clip or any(x.track for x in line.detections or ()) for line in every)
    scores = {
        name: _score(name, lines, read_mot(chosen[name][0]), tracked)
        for name, lines in tqdm(clips.items(), "Scoring", unit=" clips", disable=None)
    }
    figures: dict[str, Any] = summarize(list(scores.values()))
    if report:
        from mmir_plugin.report.assess import assess_video
        from mmir_plugin.report.write import write_report

        run = assess_video(scores)
        page = write_report(str(results), run, report, [results, labels], overwrite=overwrite)
        figures["report"] = str(page)
    return figures | {"clips": {name: summarize([score]) for name, score in scores.items()}}


def _label_files(folder: Path) -> dict[str, list[Path]]:
    """By their path within the folder, and by their name alone."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that holds each clip's NAME.txt.")
    inner, stems = {}, defaultdict(list)
    for path in folder.rglob("[!.]*.txt", case_sensitive=False):
        inner[path.relative_to(folder).with_suffix("").as_posix()] = [path]
        stems[path.stem].append(path)
    return stems | inner


def _score(name: str, lines: Mapping[int, Line], labels: np.ndarray, tracked: bool) -> ClipScore:
    alarms = {
        frame: Alarms(
            np.reshape([found.place for found in line.detections], (-1, 2)),
            np.array([found.score for found in line.detections]),
            [found.track or 0 for found in line.detections] if tracked else None,
        )
        for frame, line in lines.items()
        if line.detections is not None
    }
    if absent := set(labels[:, 0].astype(int).tolist()) - alarms.keys():
        logger.warning("%s: %d labelled frames have no result, and are misses.", name, len(absent))
    timed = [(frame, line.time) for frame, line in sorted(lines.items()) if line.time is not None]
    seconds = math.nan
    if timed[1:]:
        (first, start), (last, end) = timed[0], timed[-1]
        seconds = (end - start) * (last - first + 1) / (last - first)
    return score_clip(alarms, labels, seconds)
