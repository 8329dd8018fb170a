"""How an infrared model fares on other cameras' frames, and on frames that hold no target.

    python benchmarks/robustness.py MODEL data/IRSTD-1k [--split val --val-share 0.1]

Every frame goes through `load_model`, with its default scaling and threshold.
"""

import argparse
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np

from mmir_plugin.apis.model import load_model
from mmir_plugin.data.irstd import find_samples
from mmir_plugin.data.irstd.masks import read_mask
from mmir_plugin.data.media.images import read_image, to_three_channels
from mmir_plugin.metrics.irstd import score_frame, summarize

CROP = 256
FLAT_SIZE = (512, 640)
random = np.random.default_rng(0)


def eight_bit(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 255).astype(np.uint8)


def raw_counts(grey: np.ndarray) -> np.ndarray:
    """As a 14-bit sensor reads: a high pedestal, 12 counts a grey level, and its own noise."""
    return random.normal(7000 + 12 * grey, 4).round().astype(np.uint16)


COPIES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as they are": eight_bit,
    "16-bit raw counts": raw_counts,
    "dimmed to half": lambda grey: eight_bit(grey / 2),
    "noise of 5 grey levels": lambda grey: eight_bit(random.normal(grey, 5)),
}


def target_free_crops(frames: list[tuple[np.ndarray, np.ndarray]]) -> Iterator[np.ndarray]:
    for grey, mask in frames:
        for top, left in product(*(range(0, side - CROP + 1, CROP) for side in grey.shape)):
            window = np.s_[top : top + CROP, left : left + CROP]
            if not mask[window].any():
                yield eight_bit(grey[window])


def flat_frames(count: int, stripes: bool, hot: str | None) -> Iterator[np.ndarray]:
    for _ in range(count):
        noise = random.uniform(2, 20)
        frame = random.normal(random.uniform(3000, 12000), noise, FLAT_SIZE)
        if stripes:
            frame += random.normal(0, noise, FLAT_SIZE[1])
        places = random.choice(frame.size, 20, replace=False)
        if hot == "stuck":
            frame.flat[places] = 2**14 - 1
        elif hot == "warm":
            frame.flat[places] += noise * random.uniform(10, 100, len(places))
        yield frame.round().astype(np.uint16)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("data_root", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--val-share", type=float, default=0.0)
    parser.add_argument("--flat", type=int, default=20, help="flat frames of each kind")
    arguments = parser.parse_args()

    model = load_model(arguments.model, fast=True)
    frames = []
    for sample in find_samples(arguments.data_root, arguments.split, val_share=arguments.val_share):
        grey = to_three_channels(read_image(sample.image)).mean(2)
        assert sample.mask
        frames.append((grey, read_mask(sample.mask, grey.shape)))

    print(f"| {len(frames)} frames | IoU | Pd | Fa |\n|---|---|---|---|")
    for name, copy in COPIES.items():
        counts = [
            score_frame(np.asarray(model.predict(copy(grey)).mask), mask) for grey, mask in frames
        ]
        scores = summarize(counts, protocol="native", threshold=model.threshold, input_size="")
        print(f"| {name} | {scores['IoU']:.1f} | {scores['Pd']:.1f} | {scores['Fa']:.1f} |")

    empty = {
        f"{CROP} x {CROP} crops with no labelled target": target_free_crops(frames),
        "flat, with noise": flat_frames(arguments.flat, False, None),
        "and stripes": flat_frames(arguments.flat, True, None),
        "and 20 pixels stuck at full scale": flat_frames(arguments.flat, True, "stuck"),
        "or 20 pixels 10 to 100 sigma high": flat_frames(arguments.flat, True, "warm"),
    }
    print("\n| No target | Frames | False alarms | Per frame |\n|---|---|---|---|")
    for name, pictures in empty.items():
        alarms = [len(model.predict(picture).detections) for picture in pictures]
        print(f"| {name} | {len(alarms)} | {sum(alarms)} | {np.mean(alarms):.3f} |", flush=True)


if __name__ == "__main__":
    main()
