"""A model's score on real data by the plain path, by the fast one, and through an export.

    python benchmarks/same_answers.py MODEL --data-root data/IRSTD-1k
    python benchmarks/same_answers.py MODEL --data-root data/SCUT-HEAD --export model.onnx

The exit status is 1 if IoU or mAP50 is more than 0.2 from the plain path's.
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from mmir_plugin import load_model, predict
from mmir_plugin.apis.score_boxes import score_boxes
from mmir_plugin.apis.score_irstd import score_irstd
from mmir_plugin.data.annotations.formats import Source, read_labels
from mmir_plugin.data.irstd import find_samples

TOLERANCE = 0.2
FIGURES = ("IoU", "nIoU", "Pd", "Fa", "mAP50", "AP", "AP-s")


def score(path: str, options: argparse.Namespace, **how: bool) -> dict[str, float]:
    model = load_model(path, device=options.device, **how)  # type: ignore[arg-type]
    root, split = options.data_root, options.split
    rules = dict(partition=options.partition, one_based=not options.zero_based)
    with TemporaryDirectory() as out:
        if model.card.kind.gives_masks:
            files = [sample.image for sample in find_samples(root, split)]
            predict(model, files, out, overlays=False)
            return score_irstd(Path(out, "masks"), root, split)
        model.threshold = 0.001
        files = [image.path for image in read_labels(Source(root, split, **rules)).images]
        predict(model, files, out, overlays=False)
        return score_boxes(Path(out, "results.jsonl"), root, split, **rules)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model")
    parser.add_argument("--data-root", type=Path, required=True)
    parser.add_argument("--split", default="test")
    parser.add_argument("--partition", default="published", help="of SCUT-HEAD")
    parser.add_argument("--zero-based", action="store_true", help="of a VOC set")
    parser.add_argument("--export", help="the model's .onnx file")
    parser.add_argument("--device")
    options = parser.parse_args()

    paths = {"plain": (options.model, "plain"), "fast": (options.model, "fast")}
    paths |= {"export": (options.export, "plain")} if options.export else {}
    headlines = []
    for name, (path, how) in paths.items():
        start = time.perf_counter()
        scores = score(path, options, **{how: True})
        figures = {figure: scores[figure] for figure in FIGURES if figure in scores}
        cells = "  ".join(f"{figure} {value:.3f}" for figure, value in figures.items())
        print(f"{name:8}{time.perf_counter() - start:6.1f} s  {cells}", flush=True)
        headlines.append(figures[headline := next(iter(figures))])
    gap = max(abs(value - headlines[0]) for value in headlines)
    print(f"{headline} differs by {gap:.3f}")
    if gap > TOLERANCE:
        sys.exit(1)


if __name__ == "__main__":
    main()
