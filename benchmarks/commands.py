"""Seconds and peak memory of whole commands, each in a new process, on small and large inputs.

    python benchmarks/commands.py MODEL [--frames 64] [--only WORD]

The inputs are drawn, and the cache starts empty, in a temporary folder.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import mmir_command  # noqa: F401  # keeps the toolboxes out, whose memory a child would count
from mmir_plugin.data.media.images import read_image, to_three_channels
from mmir_plugin.data.media.video import VideoWriter
from mmir_plugin.data.synthetic import write_infrared_scenes
from mmir_plugin.zoo.shipped import model_path

MMIR = str(Path(sys.executable).with_name("mmir"))


def draw(root: Path, frames: int) -> None:
    write_infrared_scenes(root, train=1, test=1, size=512, seed=0)
    scene = read_image(root / "images/test_0000.png")
    for folder in ("folder", "sizes"):
        (root / folder).mkdir()
    with closing(VideoWriter(root / "video.mp4", Fraction(25))) as video:
        for index in range(frames):
            frame = np.roll(scene, index, axis=1)
            video.write(to_three_channels(frame))
            Image.fromarray(frame).save(root / f"folder/{index}.png")
            odd = np.tile(frame, (2, 2))[: 380 + index * 37 % 260, : 380 + index * 61 % 260]
            Image.fromarray(odd).save(root / f"sizes/{index}.png")
    Image.fromarray(np.tile(scene, (6, 8))).save(root / "large.png")
    for index in range(16 * frames):
        for name in ("images", "masks"):
            os.link(root / name / "test_0000.png", root / name / f"{index}.png")
    for count in (frames // 4, 16 * frames):
        (root / f"{count}.txt").write_text("\n".join(map(str, range(count))))


def commands(model: str, frames: int) -> dict[str, list[str]]:
    def predict(*arguments: str) -> list[str]:
        return [MMIR, "predict", *arguments, "--out", "out", "--overwrite"]

    def report(count: int) -> list[str]:
        options = ["--data-root", ".", "--split", f"{count}.txt", "--report", f"report{count}"]
        return [MMIR, "score", "irstd", "masks", *options]

    load = f"import mmir_plugin; mmir_plugin.load_model({model!r})"
    return {
        "load_model, with the import": [sys.executable, "-c", load],
        "predict one image": predict(model, "folder/0.png"),
        f"predict {frames} files, cache cold": predict(model, "folder"),
        f"predict {frames} files, cache warm": predict(model, "folder"),
        f"predict a video of {frames}": predict(model, "video.mp4"),
        f"predict {frames} sizes": predict(model, "sizes"),
        "predict 4096x3072 in tiles": predict(model, "large.png"),
        "export": [MMIR, "export", model, "model.onnx"],
        "export: predict one image": predict("model.onnx", "folder/0.png"),
        f"export: predict {frames} files": predict("model.onnx", "folder"),
        f"report on {frames // 4} masks": report(frames // 4),
        f"report on {16 * frames} masks": report(16 * frames),
    }


def measure(name: str, command: list[str], root: Path) -> None:
    settings = os.environ | {"MMIR_CACHE": str(root / "cache")}
    start = time.perf_counter()
    with (root / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=root, env=settings, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"{name} failed:\n{(root / 'log').read_text()}")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"| {name} | {wall:.1f} | {cpu:.1f} | {usage.ru_maxrss / 1024:.0f} |", flush=True)


parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("model")
parser.add_argument("--frames", type=int, default=64)
parser.add_argument("--only", default="", help="the rows that hold this word")
options = parser.parse_args()

with TemporaryDirectory() as folder:
    draw(Path(folder), options.frames)
    print("| Command | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|")
    for name, command in commands(str(model_path(options.model).resolve()), options.frames).items():
        if options.only in name:
            measure(name, command, Path(folder))
