"""Random detections, and WIDER FACE's ground truth files, for the tests of the scores."""

import numpy as np
from scipy.io import savemat

from mmir_plugin.metrics.boxes import ImageBoxes


def random_images(seed, count=4, classes=3, ignored_share=0.0):
    """Boxes of all of COCO's sizes, with near misses, repeats, wrong labels and tied scores."""
    rng = np.random.default_rng(seed)
    images = []
    for index in range(count):
        objects = rng.integers(index == 0, 9)
        corners = rng.integers(0, 100, (objects, 2))
        sizes = rng.choice([10, 50, 110], (objects, 1)) + rng.integers(0, 12, (objects, 2))
        truth = np.hstack([corners, corners + sizes]).astype(float)
        labels = rng.integers(0, classes, objects)
        source = rng.integers(0, max(objects, 1), rng.integers(2, 14) if objects else 0)
        jitter = (rng.uniform(-0.25, 0.25, (len(source), 4)) * np.tile(sizes[source], 2)).round()
        boxes = np.vstack([truth[source] + jitter, [[300, 300, 320, 330]]])
        guesses = np.r_[(labels[source] + (rng.random(len(source)) < 0.2)) % classes, labels[:1], 0]
        scores = rng.integers(1, 64, len(boxes)) / 64
        ignored = rng.random(objects) < ignored_share
        images.append(ImageBoxes(boxes, scores, guesses[: len(boxes)], truth, labels, ignored))
    return images


def write_wider_truth(folder, truth):
    """`truth` maps an image's name to its faces (x, y, w, h) and three 1-based keep lists."""

    def cells(items):
        column = np.empty((len(items), 1), dtype=object)
        for index, item in enumerate(items):
            column[index, 0] = item
        return column

    def one_event(items):
        return cells([cells(items)])

    folder.mkdir(parents=True)
    faces = one_event([np.array(entry[0]) for entry in truth.values()])
    names = one_event(list(truth))
    savemat(folder / "wider_face_val.mat", {"file_list": names, "face_bbx_list": faces})
    for index, subset in enumerate(["easy", "medium", "hard"], start=1):
        keeps = [np.array(entry[index], np.uint8).reshape(-1, 1) for entry in truth.values()]
        savemat(folder / f"wider_{subset}_val.mat", {"gt_list": one_event(keeps)})
    return folder
