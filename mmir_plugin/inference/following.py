"""One clip's way through `track`: a steady scale, the network, then the tracker."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from mmir_plugin.data.intensity import SteadyScale
from mmir_plugin.errors import InputError, listing
from mmir_plugin.inference.clips import Clip, Shot, clip_of, find_clips
from mmir_plugin.inference.inputs import intact
from mmir_plugin.inference.overlap import ahead, in_order
from mmir_plugin.inference.results import Detection, Failure, Prediction, Target, TrackedFrame
from mmir_plugin.tracking.tracker import Tracker

if TYPE_CHECKING:
    from mmir_plugin.inference.model import Model

_ENDLESS = 2048  # frames, which is a long job at any size

_Prepared = tuple[Shot, np.ndarray]


def track_one(model: Model, source: Any, **options: Any) -> Iterator[TrackedFrame]:
    """Like calling a model, this stops at a frame that cannot be read."""
    if isinstance(source, str | PathLike | int):
        clip, *others = clips = find_clips([source], **options)
        if others:
            names = listing(clip.name for clip in clips)
            raise InputError(f"{source} holds several clips. Track them one at a time:{names}")
    elif isinstance(source, Iterable):
        clip = clip_of(source, **options)
    else:
        raise InputError(f"track takes a path, a URL or frames, not {type(source).__name__}")

    def frames() -> Generator[TrackedFrame]:
        streams = model.expect(clip.files, in_parallel=True)
        with closing(follow(model, clip, streams)) as outcomes:
            for outcome in outcomes:
                if isinstance(outcome, Failure):
                    raise InputError(outcome.message)
                yield outcome

    return frames()


def follow(model: Model, clip: Clip, streams: int) -> Generator[TrackedFrame | Failure]:
    """Files are read ahead, and searched `streams` at once. Any other frame is answered at once."""
    infrared = model.card.kind.gives_masks
    tracker = Tracker(model.card.classes[-1] if infrared else None, model.ignored)
    kind, last = Target if infrared else Detection, -1
    with ExitStack() as stages:
        items = stages.enter_context(closing(_prepared(model, clip)))
        if clip.files:
            items = stages.enter_context(closing(ahead(items)))
        searched = in_order(partial(_search, model), items, streams if clip.files else 1)
        for outcome in stages.enter_context(closing(searched)):
            if isinstance(outcome, Failure):
                yield outcome
                continue
            shot, image, found = outcome
            targets = tracker.update(image, found.detections, shot.number - last)
            last = shot.number
            yield TrackedFrame(
                found.width,
                found.height,
                list(map(kind, targets)),
                saturated=found.saturated,
                frame=shot.number,
                time=shot.time,
                source=shot.source,
                image=image,
                open_tracks=tracker.open_tracks(),
            )
    model.advise()


def _prepared(model: Model, clip: Clip) -> Generator[_Prepared | Failure]:
    scale, expected = SteadyScale(model.value_range, black_hot=model.black_hot), bool(clip.files)
    with closing(clip.shots()) as shots:
        for shot in shots:
            if not expected:
                # A camera's conversion is best waited for at the start. A program may stop soon.
                model.expect([shot.pixels] * (_ENDLESS if clip.name else 1))
                expected = bool(clip.name)
            try:
                yield shot, model.prepare(intact(shot.pixels), scale)
            except InputError as error:
                yield Failure.of(shot.source, shot.number, error)


def _search(
    model: Model, item: _Prepared | Failure
) -> tuple[Shot, np.ndarray, Prediction] | Failure:
    if isinstance(item, Failure):
        return item
    shot, image = item
    try:
        return shot, image, model.find(image)
    except InputError as error:
        return Failure.of(shot.source, shot.number, error)
