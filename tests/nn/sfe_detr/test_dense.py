import math

import pytest
import torch
from torchvision.ops import box_convert, generalized_box_iou

from mmir_plugin.nn.sfe_detr.boxes import Targets
from mmir_plugin.nn.sfe_detr.dense import dense_losses

HEIGHT, WIDTH, CLASSES = 5, 8, 2
OBJECTS = [
    [(0.33, 0.52, 0.6, 0.2, 1), (0.45, 0.5, 0.1, 0.1, 1), (0.99, 0.02, 0.02, 0.04, 0)],
    [],
    [(1.0, 1.0, 0.1, 0.9, 0)],
]


def targets(images):
    rows = [torch.tensor(image, dtype=torch.double).reshape(-1, 5) for image in images]
    return Targets.padded([row[:, :4] for row in rows], [row[:, 4] for row in rows])


def bells(x, y, width, height):
    column, row = min(int(x * WIDTH), WIDTH - 1), min(int(y * HEIGHT), HEIGHT - 1)
    across, down = max(width * WIDTH / 6, 0.5), max(height * HEIGHT / 6, 0.5)
    return {
        (r, c): math.exp(-(((c - column) / across) ** 2 + ((r - row) / down) ** 2) / 2)
        for r in range(max(row - 1, 0), min(row + 2, HEIGHT))
        for c in range(max(column - 1, 0), min(column + 2, WIDTH))
    }


def plain_losses(outputs, excused=()):
    focal = giou = 0
    for output, objects in zip(outputs, OBJECTS, strict=True):
        heat = torch.zeros(CLASSES, HEIGHT, WIDTH).double()
        for *box, label in objects:
            around = bells(*box)
            for (r, c), bell in around.items():
                heat[label, r, c] = max(heat[label, r, c], bell)
                dx, dy, dw, dh = output[CLASSES:, r, c].tolist()
                centre = [(c + 0.5 + dx) / WIDTH, (r + 0.5 + dy) / HEIGHT]
                pair = [[*centre, 2 * math.exp(dw) / WIDTH, 2 * math.exp(dh) / HEIGHT], box]
                corners = box_convert(torch.tensor(pair).double(), "cxcywh", "xyxy")
                miss = 1 - generalized_box_iou(corners, corners)[0, 1]
                giou += miss * bell / sum(around.values())
        p = output[:CLASSES].sigmoid()
        negative = -((1 - heat) ** 4) * p**2 * (1 - p).log()
        for r, c in excused:
            negative[:, r, c] = 0
        focal += torch.where(heat == 1, -((1 - p) ** 2) * p.log(), negative).sum()
    return torch.stack([focal, giou])


@pytest.mark.parametrize("ignoring", [False, True])
def test_the_losses_are_those_of_a_loop_over_objects_and_cells(ignoring):
    torch.manual_seed(0)
    outputs = torch.randn(len(OBJECTS), CLASSES + 4, HEIGHT, WIDTH).double()
    regions = targets([[(0.375, 0.5, 0.25, 0.2, 0)]] * 3) if ignoring else None
    expected = plain_losses(outputs, [(2, 2), (2, 3)] if ignoring else ())
    found = dense_losses(outputs, targets(OBJECTS), regions)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)
