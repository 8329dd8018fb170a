"""Time and peak memory of `predict` for ten times as many frames, from a folder and a video.

The network is a stand-in that only compares each pixel with a level, so that the time is that of
reading, decoding the network's output and writing.

    python benchmarks/predict_scaling.py [FRAMES]
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import numpy as np

from mmir_plugin.apis.model import Model
from mmir_plugin.apis.predict import predict
from mmir_plugin.data.card import Card
from mmir_plugin.data.images import read_image, to_three_channels
from mmir_plugin.data.synthetic import write_infrared_scenes
from mmir_plugin.data.video import VideoWriter


class BrightestPixels:
    card = Card("segmentation", None, ["target"], [0] * 3, [1] * 3, None, None, 0.5)

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        return (images[:, :1] - images.max() + 0.5,)


def write_inputs(root: Path, frames: int) -> list[Path]:
    write_infrared_scenes(root, train=1, test=1, size=512, seed=0)
    scene = root / "images/test_0000.png"
    folder, video = root / "folder", root / "video.mp4"
    folder.mkdir()
    picture = to_three_channels(read_image(scene))
    with closing(VideoWriter(video, Fraction(25))) as writer:
        for index in range(frames):
            os.link(scene, folder / f"{index}.png")
            writer.write(picture)
    return [folder, video]


def measure(source: Path) -> None:
    start, start_cpu = time.perf_counter(), time.process_time()
    frames = predict(Model(BrightestPixels()), [source], source.parent / "out")["frames"]
    wall, cpu = time.perf_counter() - start, time.process_time() - start_cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{source.stem:8}{frames:6} frames {wall:7.2f} s {cpu:7.2f} CPU s {peak:6.0f} MB")


if __name__ == "__main__":
    fewest = int(sys.argv[1]) if sys.argv[1:] else 100
    for count in (fewest, 10 * fewest):
        with tempfile.TemporaryDirectory() as scratch:
            for path in write_inputs(Path(scratch), count):
                # A process for each run gives each its own peak.
                process = multiprocessing.get_context("fork").Process(target=measure, args=[path])
                process.start()
                process.join()
