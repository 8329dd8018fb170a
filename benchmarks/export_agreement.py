"""Compares a checkpoint's detections with its export's, in both runtimes, on your own images."""

import argparse

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mmir_plugin import load_model
from mmir_plugin.packages import installed


def rows(prediction):
    return np.reshape([[*x["box"], x["score"]] for x in prediction.detections], (-1, 5))


def compare(found, expected):
    ours, theirs = rows(found), rows(expected)
    first, second = linear_sum_assignment(cdist(ours, theirs))
    gaps = np.abs(ours[first] - theirs[second])
    line = f"{len(ours)} of {len(theirs)} detections, boxes within {gaps[:, :4].max(initial=0):.2g}"
    line += f" px, scores within {gaps[:, 4].max(initial=0):.1g}"
    if found.mask is not None:
        line += f", {np.sum(found.mask != expected.mask)} mask pixels differ"
    return line


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("checkpoint")
parser.add_argument("export")
parser.add_argument("images", nargs="+")
parser.add_argument("--threshold", type=float)
options = parser.parse_args()

source = load_model(options.checkpoint, plain=True, threshold=options.threshold)
references = source(options.images)
for runtime in filter(installed, ("onnxruntime", "openvino")):
    export = load_model(options.export, runtime=runtime, plain=True, threshold=options.threshold)
    for found, expected in zip(export(options.images), references, strict=True):
        print(f"{runtime} {found.width}x{found.height}: {compare(found, expected)}")
