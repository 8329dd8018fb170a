"""Scores one set of detections three ways: frame by frame, with ByteTrack, and with `track`.

    mmir predict mdafnet-irstd1k clips/ --out found --no-overlays
    python benchmarks/video.py found/results.jsonl clips/

The saved detections stand in for the network, so the time is that of everything else in `track`.
"""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
import supervision
from trackers import ByteTrackTracker

from mmir_plugin import Model, Prediction, Target, track
from mmir_plugin.apis.score_video import score_video
from mmir_plugin.zoo.card import Card

FIGURES = (
    "Pd",
    "false_alarms_per_frame",
    "false_tracks_per_minute",
    "frames_to_first_alarm",
    "track_breaks",
)

Line = dict[str, Any]


class Replay(Model):
    def __init__(self, lines: list[Line]) -> None:
        card = Card("segmentation", None, ["target"], [0.0] * 3, [1.0] * 3, None, None, 0.5)
        runtime: Any = SimpleNamespace(card=card)
        super().__init__(runtime)
        self.lines = iter(lines)

    def find(self, image: np.ndarray) -> Prediction:
        line = next(self.lines)
        return Prediction(line["width"], line["height"], list(map(Target, line["detections"])))


def byte_track(lines: list[Line], margin: int) -> Iterator[Line]:
    """With its own defaults. `margin` pads each box, so that small ones overlap more."""
    tracker = ByteTrackTracker()
    for line in lines:
        found = line["detections"]
        boxes = np.reshape([x["box"] for x in found], (-1, 4)) + margin * np.array([-1.0, -1, 1, 1])
        scores, order = np.array([x["score"] for x in found]), np.arange(len(found))
        linked = tracker.update(supervision.Detections(boxes, confidence=scores, data={"n": order}))
        pairs = zip(linked.data.get("n", ()), np.asarray(linked.tracker_id), strict=True)
        kept = [found[n] | {"track": int(track) + 1} for n, track in pairs if track >= 0]
        yield line | {"detections": kept}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path)
    parser.add_argument("labels", type=Path)
    arguments = parser.parse_args()
    clips = defaultdict(list)
    for line in map(json.loads, arguments.results.read_text("utf-8").splitlines()):
        clips[line["source"]].append(line)
    lines = [line for clip in clips.values() for line in clip]

    with TemporaryDirectory() as folder:
        runs = {"frame by frame": arguments.results}
        for margin, name in ((0, "ByteTrack"), (4, "ByteTrack, boxes padded by 4")):
            linked = (line for clip in clips.values() for line in byte_track(clip, margin))
            runs[name] = Path(folder, f"{margin}.jsonl")
            runs[name].write_text("\n".join(map(json.dumps, linked)), "utf-8")
        start = time.perf_counter()
        runs["track"] = track(Replay(lines), clips, Path(folder, "out"), overlays=False)["results"]
        milliseconds = 1000 * (time.perf_counter() - start) / len(lines)

        print(f"| {len(clips)} clips, {len(lines)} frames | {' | '.join(FIGURES)} |")
        for name, results in runs.items():
            scores = score_video(results, arguments.labels)
            print(f"| {name} | " + " | ".join(f"{scores[x]:.3f}" for x in FIGURES) + " |")
    print(f"track takes {milliseconds:.1f} ms a frame besides the network.")


if __name__ == "__main__":
    main()
