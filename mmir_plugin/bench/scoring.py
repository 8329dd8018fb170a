"""Times `mmir score irstd` beside the loop over `regionprops` that the field's papers run."""

import shutil
from collections.abc import Iterable
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from mmir_plugin.apis.score_irstd import score_irstd
from mmir_plugin.bench.timing import Job, median_seconds
from mmir_plugin.data.synthetic import write_infrared_scenes
from mmir_plugin.metrics.irstd import MATCH_DISTANCE, score_frame, summarize
from mmir_plugin.packages import require

_SCENES, _SIZE = 4, 512
_FIGURES = ("IoU", "Pd", "Fa")

Pairs = Iterable[tuple[np.ndarray, np.ndarray]]


def bench_scoring(*, frames: int = 200, rounds: int = 5) -> dict[str, Any]:
    """On PNG files, and again on masks in memory, since decoding is the same work for both."""
    require("skimage", purpose="The plain loop")
    with TemporaryDirectory() as scratch:
        root = Path(scratch)
        names = _draw(root, frames)

        def read() -> Pairs:
            return ((_read(root / "found" / name), _read(root / "masks" / name)) for name in names)

        pairs = list(read())
        jobs: dict[str, Job] = {
            "plain, files": lambda: _plain_loop(read()),
            "ours, files": lambda: score_irstd(root / "found", root),
            "plain, in memory": lambda: _plain_loop(pairs),
            "ours, in memory": lambda: _ours(pairs),
        }
        seconds = median_seconds(jobs, rounds)
        scores = {name: job() for name, job in jobs.items()}
    paths = {
        name: {
            "milliseconds": 1e3 * taken / frames,
            "times_plain": seconds[name.replace("ours", "plain")] / taken,
            "agrees": all(np.isclose(scores[name][f], scores["plain, files"][f]) for f in _FIGURES),
        }
        for name, taken in seconds.items()
    }
    failed = not all(figures["agrees"] for figures in paths.values())
    return {"frames": frames, "input_size": f"{_SIZE}x{_SIZE}", "paths": paths, "failed": failed}


def _draw(root: Path, frames: int) -> list[str]:
    """A test split, and predictions that are a little off and have one false alarm each."""
    write_infrared_scenes(root, train=_SCENES, test=0, size=_SIZE, seed=0)
    (root / "found").mkdir()
    names = [f"test_{index}.png" for index in range(frames)]
    scenes = [path.name for path in sorted((root / "images").iterdir())]
    for index, (name, scene) in enumerate(zip(names, cycle(scenes))):
        for folder in ("images", "masks"):
            shutil.copy(root / folder / scene, root / folder / name)
        found = np.roll(_read(root / "masks" / name), index % 5, axis=1)
        found[index % _SIZE, 100:103] = True
        Image.fromarray(found * np.uint8(255)).save(root / "found" / name)
    (root / "test.txt").write_text("\n".join(Path(name).stem for name in names), "utf-8")
    return names


def _read(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.asarray(image) > 127


def _ours(pairs: Pairs) -> dict[str, Any]:
    frames = [score_frame(found, truth) for found, truth in pairs]
    return summarize(frames, protocol="native", threshold=0.5, input_size="native")


def _plain_loop(pairs: Pairs) -> dict[str, float]:
    from skimage.measure import label, regionprops

    shared = union = targets = detected = false_pixels = pixels = 0
    for found, truth in pairs:
        shared += int((found & truth).sum())
        union += int((found | truth).sum())
        pixels += truth.size
        blobs = regionprops(label(found, connectivity=2))
        for target in regionprops(label(truth, connectivity=2)):
            targets += 1
            for index, blob in enumerate(blobs):
                if np.linalg.norm(np.subtract(blob.centroid, target.centroid)) < MATCH_DISTANCE:
                    detected += 1
                    del blobs[index]
                    break
        false_pixels += sum(blob.area for blob in blobs)
    return {
        "IoU": 100 * shared / union,
        "Pd": 100 * detected / targets,
        "Fa": 1e6 * false_pixels / pixels,
    }
