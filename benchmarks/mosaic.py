"""Pd, time and peak memory of `mmir predict` on a mosaic of test frames, and on the frames singly.

    python benchmarks/mosaic.py MODEL data/IRSTD-1k [--size 8000 6000] [--tile 0 512 1024]

Each prediction runs in a process of its own. Linux only.
"""

import argparse
import os
import sys
import time
from itertools import cycle, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from mmir_plugin.apis.score_irstd import score_irstd
from mmir_plugin.data.irstd import find_samples
from mmir_plugin.data.irstd.masks import read_mask
from mmir_plugin.data.media.images import read_image, to_three_channels

FRAME = 512


def save(root: Path, name: str, image: np.ndarray, mask: np.ndarray) -> None:
    for folder, pixels in (("images", image), ("masks", mask)):
        (root / folder).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / folder / f"{name}.png", compress_level=1)
    with (root / "test.txt").open("a") as names:
        print(name, file=names)


def write_sets(data_root: Path, split: str, size: list[int], folder: Path) -> None:
    """The same pixels twice: `mosaic/`, and `frames/`, whose last row and column are cropped."""
    width, height = size
    image, mask = np.zeros((2, height, width), np.uint8)
    corners = product(range(0, height, FRAME), range(0, width, FRAME))
    for (top, left), sample in zip(corners, cycle(find_samples(data_root, split))):
        cell = np.s_[top : top + FRAME, left : left + FRAME]
        room = np.s_[: height - top, : width - left]
        image[cell] = to_three_channels(read_image(sample.image))[..., 0][room]
        assert sample.mask
        mask[cell] = 255 * read_mask(sample.mask)[room]
        save(folder / "frames", f"{top}_{left}", image[cell], mask[cell])
    save(folder / "mosaic", "mosaic", image, mask)


def measure(title: str, model: str, root: Path, *options: str) -> None:
    with TemporaryDirectory() as out:
        mmir = Path(sys.executable).with_name("mmir")
        command = [str(mmir), "predict", model, str(root / "images"), "--out", out, *options]
        start = time.perf_counter()
        quiet = [(os.POSIX_SPAWN_DUP2, 2, 1)]  # standard output is for the table
        _, status, usage = os.wait4(
            os.posix_spawn(mmir, command, os.environ, file_actions=quiet), 0
        )
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"mmir predict failed on the {title}")
        scores = score_irstd(Path(out, "masks"), root)
    figures = [scores["Pd"], scores["Fa"], scores["IoU"], seconds, usage.ru_maxrss / 2**20]
    print(f"| {title} |", " | ".join(f"{figure:.2f}" for figure in figures), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("data_root", type=Path)
    parser.add_argument("--size", type=int, nargs=2, default=(8000, 6000), metavar=("W", "H"))
    parser.add_argument("--split", default="test", help="choose a tile size on train, not test")
    parser.add_argument("--tile", nargs="+", help="sides to compare, in place of the default")
    arguments = parser.parse_args()

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_sets(arguments.data_root, arguments.split, arguments.size, folder)
        print("| Input | Pd | Fa | IoU | Seconds | Peak GiB |\n|---|---|---|---|---|---|")
        measure("frames, one by one", arguments.model, folder / "frames")
        if not arguments.tile:
            measure("mosaic", arguments.model, folder / "mosaic")
        for side in arguments.tile or ():
            measure(f"mosaic, tile {side}", arguments.model, folder / "mosaic", "--tile", side)


if __name__ == "__main__":
    main()
