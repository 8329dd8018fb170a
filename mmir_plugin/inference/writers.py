"""Everything that `mmir predict` writes."""

import io
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from mmir_plugin.data.media.draw import draw_detections
from mmir_plugin.data.media.video import VideoWriter, frame_rate, is_video
from mmir_plugin.data.results.coco import coco_results
from mmir_plugin.inference.coco_ids import CocoIds
from mmir_plugin.inference.inputs import Input
from mmir_plugin.inference.labelling import Labeller
from mmir_plugin.inference.lines import Lines
from mmir_plugin.inference.results import Detection, Prediction
from mmir_plugin.metrics.boxes import corners_to_sizes
from mmir_plugin.metrics.irstd import encode_probability

COCO_RESULTS = "detections.json"
MASKS, PROBABILITIES, OVERLAYS, LABELLED = "masks", "probabilities", "overlays", "labelled"

_SHOWN_BY_TOOLS = (".png", ".jpg", ".jpeg", ".bmp")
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


class Outputs(Lines):
    """Writes frames' results in the order given.

    Args:
        folders: Those of `MASKS`, `PROBABILITIES`, `OVERLAYS` and `LABELLED` that are wanted.
    """

    def __init__(
        self,
        root: Path,
        folders: list[str],
        coco: CocoIds | None,
        inputs: Sequence[Path],
        *,
        overwrite: bool,
        labeller: Labeller | None = None,
    ) -> None:
        self._labeller = labeller
        self._coco, self._video_name = coco, ""
        names = {folder: folder for folder in folders} | ({"coco": COCO_RESULTS} if coco else {})
        super().__init__(root, names, inputs, overwrite=overwrite)

    def _begin(self) -> None:
        super()._begin()
        if self._coco:
            self._add_coco = self.enter_context(coco_results(self._folder.reserve(COCO_RESULTS)))
        self._open_video = self.enter_context(ExitStack())
        for name, content in self._labeller.description().items() if self._labeller else ():
            self._folder.write(f"{LABELLED}/{name}", content)

    def write(self, frame: Frame, prediction: Prediction) -> None:
        """The line comes last, so every file that it names is there."""
        self._open_for(frame.source.path)
        files = {}
        if MASKS in self._names and prediction.mask is not None:
            files["mask"] = self._save(MASKS, frame, prediction.mask * np.uint8(255), "png")
        if PROBABILITIES in self._names and prediction.probability is not None:
            levels = encode_probability(prediction.probability)
            files["probability"] = self._save(PROBABILITIES, frame, levels, "png")
        if OVERLAYS in self._names:
            files["overlay"] = self._overlay(frame, prediction)
        if self._labeller:
            files["labels"] = self._label(self._labeller, frame, prediction)
        self._write_coco(frame.source.path, prediction.detections)
        self._write_line(frame.source.path, frame.index, frame.time, prediction.record() | files)

    def _save(self, folder: str, frame: Frame, pixels: np.ndarray, suffix: str) -> str:
        name, encoded = f"{folder}/{frame.name}.{suffix}", io.BytesIO()
        Image.fromarray(pixels).save(encoded, **_ENCODINGS[suffix])
        self._folder.write(name, encoded.getvalue())
        return name

    def _label(self, labeller: Labeller, frame: Frame, prediction: Prediction) -> str:
        """With a copy of the frame, so that the folder is a data set."""
        folder, source = f"{LABELLED}/images", frame.source.path
        if frame.name.casefold() == "classes":  # the name of YOLO's own list
            frame = replace(frame, source=frame.source._replace(name=f"{frame.name}~frame"))
        if (
            frame.in_sequence
            or source.suffix.lower() not in _SHOWN_BY_TOOLS
            or frame.image.dtype != np.uint8
        ):
            grey = frame.image[..., 0] if frame.image.strides[2] == 0 else frame.image
            picture = self._save(folder, frame, grey.round().astype(np.uint8), "png")
        else:
            self._folder.write(
                picture := f"{folder}/{frame.name}{source.suffix}", source.read_bytes()
            )
        name, content = labeller.labels(frame.name, PurePosixPath(picture).name, prediction)
        self._folder.write(name := f"{LABELLED}/{name}", content)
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
