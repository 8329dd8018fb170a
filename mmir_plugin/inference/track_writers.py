"""Everything that `mmir track` writes, as it goes."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

from mmir_plugin.data.media.draw import draw_tracks
from mmir_plugin.data.media.video import RATE_IF_UNSTATED, VideoWriter, frame_rate, is_video
from mmir_plugin.data.results.folder import append_line
from mmir_plugin.inference.clips import Clip
from mmir_plugin.inference.lines import Lines
from mmir_plugin.inference.results import Detection, TrackedFrame

TRACKS, SUMMARIES, OVERLAYS = "tracks", "tracks.jsonl", "overlays"
_TRAIL = 25  # frames


class TrackOutputs(Lines):
    """`tracks` counts those that have ended."""

    def __init__(
        self, root: Path, inputs: Iterable[str | Path], *, overlays: bool, overwrite: bool
    ) -> None:
        self.tracks = 0
        names = {"summaries": SUMMARIES, "mot": TRACKS} | ({OVERLAYS: OVERLAYS} if overlays else {})
        super().__init__(root, names, inputs, overwrite=overwrite, kind="track")

    def _begin(self) -> None:
        super()._begin()
        self._summaries = self._folder.reserve(SUMMARIES)
        self._summaries.touch()

    @contextmanager
    def of_clip(self, clip: Clip) -> Iterator[None]:
        """Holds that clip's files open, and ends its tracks when it ends."""
        self._clip, self._last = clip, -1
        self._open: dict[int, dict[str, Any]] = {}
        self._trails: dict[int, deque[tuple[float, float]]] = {}
        with ExitStack() as self._files:
            self._files.callback(self._end_tracks, keep=set())
            yield

    def write(self, frame: TrackedFrame) -> None:
        self._open_for(Path(frame.source) if self._clip.files else None)
        if self._last < 0:
            self._open_files()
        fields: dict[str, Any] = {"clip": self._clip.name, **frame.record()}
        if not self._clip.files and frame.frame > self._last + 1:
            fields["dropped"] = frame.frame - self._last - 1
        self._last = frame.frame
        for target in frame.detections:
            self._add(frame, target)
        self._end_tracks(keep=frame.open_tracks)
        self._mot.flush()
        if OVERLAYS in self._names:
            picture = draw_tracks(frame.image, frame.detections, self._trails)
            steady = float(frame.frame / RATE_IF_UNSTATED)
            self._video.write(picture, steady if frame.time is None else frame.time)
            fields["overlay"] = self._video_name
        self._write_line(frame.source, frame.frame, frame.time, fields)

    def _open_files(self) -> None:
        name, files = self._clip.name, self._clip.files
        mot = self._folder.reserve(f"{TRACKS}/{name}.txt")
        self._mot = self._files.enter_context(mot.open("w", encoding="ascii"))
        if OVERLAYS in self._names:
            self._video_name = f"{OVERLAYS}/{name}.mp4"
            rate: Fraction = (
                frame_rate(files[0]) if files and is_video(files[0]) else RATE_IF_UNSTATED
            )
            writer = VideoWriter(self._folder.reserve(self._video_name), rate, live=not files)
            self._video = self._files.enter_context(closing(writer))

    def _add(self, frame: TrackedFrame, target: Detection) -> None:
        x1, y1, x2, y2 = target.box
        self._mot.write(
            f"{frame.frame + 1},{target.track},{x1:g},{y1:g},{x2 - x1:g},{y2 - y1:g},"
            f"{target.score:.4f},-1,-1,-1\n"
        )
        x, y = target.get("centroid") or ((x1 + x2) / 2, (y1 + y2) / 2)
        self._trails.setdefault(target.track, deque(maxlen=_TRAIL)).append((x, y))
        now = {"frame": frame.frame, "time": frame.time, "place": [round(x, 2), round(y, 2)]}
        first = dict(label=target.label, first=now, last=now, frames=0, best_score=0.0)
        summary = self._open.setdefault(target.track, first)
        summary.update(last=now, best_score=max(summary["best_score"], target.score))
        summary["frames"] += 1

    def _end_tracks(self, keep: set[int]) -> None:
        for track in sorted(self._open.keys() - keep):
            summary = self._open.pop(track)
            append_line(self._summaries, {"clip": self._clip.name, "track": track, **summary})
            del self._trails[track]
            self.tracks += 1
