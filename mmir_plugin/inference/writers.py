"""Everything that `mmir predict` writes."""

import io
import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mmir_plugin.data.media.draw import draw_detections
from mmir_plugin.data.media.video import VideoWriter, frame_rate, is_video
from mmir_plugin.data.results.coco import coco_results
from mmir_plugin.data.results.folder import OutputFolder, append_line
from mmir_plugin.inference.coco_ids import CocoIds
from mmir_plugin.inference.inputs import Input
from mmir_plugin.inference.results import Detection, Prediction
from mmir_plugin.metrics.boxes import corners_to_sizes
from mmir_plugin.metrics.irstd import encode_probability

RESULTS, COCO_RESULTS = "results.jsonl", "detections.json"
MASKS, PROBABILITIES, OVERLAYS = "masks", "probabilities", "overlays"

_JPEG_MAX_SIDE = 65_500
_ENCODINGS: dict[str, dict[str, Any]] = {
    "png": {"format": "PNG", "compress_level": 1},
    "jpg": {"format": "JPEG", "quality": 90, "subsampling": 0},  # thin rings keep their colour
}


@dataclass(frozen=True)
class Frame:
    source: Input
    index: int
    in_sequence: bool
    image: np.ndarray
    time: float | None = None  # in a video

    @property
    def name(self) -> str:
        return f"{self.source.name}/{self.index:06d}" if self.in_sequence else self.source.name


@dataclass(frozen=True)
class Failure:
    source: Input
    index: int
    message: str


class Outputs(ExitStack):
    """Writes frames' results in the order given. Leaving the `with` block finishes the files.

    Args:
        folders: Those of `MASKS`, `PROBABILITIES` and `OVERLAYS` that are wanted.
        inputs, overwrite: As `OutputFolder` takes them.
    """

    def __init__(
        self,
        root: Path,
        folders: list[str],
        coco: CocoIds | None,
        inputs: Sequence[Path],
        *,
        overwrite: bool,
    ) -> None:
        super().__init__()
        self._names = [RESULTS, *folders, *([COCO_RESULTS] if coco else [])]
        folder = OutputFolder(root, self._names, inputs, overwrite=overwrite)
        self._folder, self._coco = self.enter_context(folder), coco
        self._failures: list[Failure] = []
        self._source: Path | None = None
        self._video_name = ""
        if not folder.earlier:
            self._begin()

    def _begin(self) -> None:
        """Where there are earlier results, this waits until there is a new one."""
        self._folder.begin()
        self._results = self._folder.reserve(RESULTS)
        self._results.touch()
        if self._coco:
            self._add_coco = self.enter_context(coco_results(self._folder.reserve(COCO_RESULTS)))
        self._open_video = self.enter_context(ExitStack())
        for failure in self._failures:
            self.write_failure(failure)

    def paths(self) -> dict[str, str]:
        """Where each kind of output is. Bytes that are no text are escaped, so that it prints."""
        root = Path(os.fsencode(self._folder.root).decode(errors="backslashreplace"))
        kinds = {RESULTS: "results", COCO_RESULTS: "coco"}
        return {kinds.get(name, name): str(root / name) for name in self._names}

    def write(self, frame: Frame, prediction: Prediction) -> None:
        """The line comes last, so every file that it names is there."""
        if not self._folder.begun:
            self._begin()
        if frame.source.path != self._source:
            self._source = frame.source.path
            self._folder.note_source(self._source)
        files = {}
        if MASKS in self._names and prediction.mask is not None:
            files["mask"] = self._save(MASKS, frame, prediction.mask * np.uint8(255), "png")
        if PROBABILITIES in self._names and prediction.probability is not None:
            levels = encode_probability(prediction.probability)
            files["probability"] = self._save(PROBABILITIES, frame, levels, "png")
        if OVERLAYS in self._names:
            files["overlay"] = self._overlay(frame, prediction)
        self._write_coco(frame.source.path, prediction.detections)
        timed = {} if frame.time is None else {"time": round(frame.time, 6)}
        self._write_line(frame, timed | prediction.record() | files)

    def write_failure(self, failure: Failure) -> None:
        if self._folder.begun:
            self._write_line(failure, {"error": failure.message})
        else:
            self._failures.append(failure)

    @property
    def kept_earlier(self) -> bool:
        return not self._folder.begun

    def _write_line(self, item: Frame | Failure, fields: dict[str, Any]) -> None:
        append_line(self._results, {"source": str(item.source.path), "frame": item.index, **fields})

    def _save(self, folder: str, frame: Frame, pixels: np.ndarray, suffix: str) -> str:
        name, encoded = f"{folder}/{frame.name}.{suffix}", io.BytesIO()
        Image.fromarray(pixels).save(encoded, **_ENCODINGS[suffix])
        self._folder.write(name, encoded.getvalue())
        return name

    def _overlay(self, frame: Frame, prediction: Prediction) -> str:
        infrared = prediction.mask is not None
        picture = draw_detections(frame.image, prediction.detections, infrared=infrared)
        if not is_video(frame.source.path):
            suffix = "jpg" if max(picture.shape) <= _JPEG_MAX_SIDE else "png"
            return self._save(OVERLAYS, frame, picture, suffix)
        name = f"{OVERLAYS}/{frame.source.name}.mp4"
        if name != self._video_name:
            self._open_video.close()
            self._video_name = name
            writer = VideoWriter(self._folder.reserve(name), frame_rate(frame.source.path))
            self._video = self._open_video.enter_context(closing(writer))
        self._video.write(picture, frame.time)
        return name

    def _write_coco(self, source: Path, detections: list[Detection]) -> None:
        if not self._coco or source not in self._coco.images:
            return
        corners = np.reshape([found.box for found in detections], (-1, 4))
        boxes = corners_to_sizes(corners).round(3).tolist()
        for found, box in zip(detections, boxes, strict=True):
            if category := self._coco.categories.get(found.label):
                self._add_coco(self._coco.images[source], *category, box, found.score)
