"""Small data sets on disk, for the tests of readers and datasets."""

import json
import zlib

import numpy as np
from PIL import Image


def write_image(path, size=(40, 60), **options):
    """Noise that depends on the file's name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(zlib.crc32(path.name.encode()))
    Image.fromarray(rng.integers(256, size=(*size, 3), dtype=np.uint8)).save(path, **options)
    return path


def write_voc(root, objects, lists, size=(40, 60)):
    """`objects` maps each id to rows of (name, xmin, ymin, xmax, ymax, difficult)."""
    for folder in ("Annotations", "ImageSets/Main"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for image_id, rows in objects.items():
        write_image(root / "JPEGImages" / f"{image_id}.jpg")
        items = "".join(
            f"<object><name>{name}</name><difficult>{difficult}</difficult><bndbox><xmin>{x1}</xmin>"
            f"<ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
            for name, x1, y1, x2, y2, difficult in rows
        )
        stated = f"<size><height>{size[0]}</height><width>{size[1]}</width></size>"
        text = f"<annotation>{stated}{items}</annotation>"
        (root / "Annotations" / f"{image_id}.xml").write_text(text, "utf-8")
    for split, ids in lists.items():
        (root / "ImageSets/Main" / f"{split}.txt").write_text("\n".join(ids))
    return root


def write_coco(root, **sections):
    content = dict(
        images=[dict(id=n, file_name=f"{n}.png", height=40, width=60) for n in (42, 7)],
        categories=[dict(id=9, name="hat"), dict(id=1, name="face")],
        annotations=[
            dict(id=1, image_id=42, category_id=9, bbox=[1.5, 2, 10, 20], area=200, iscrowd=0),
            dict(id=2, image_id=42, category_id=1, bbox=[30, 5, 20, 30], area=600, iscrowd=1),
        ],
    )
    for number in (42, 7):
        write_image(root / "images" / f"{number}.png")
    (root / "set.json").write_text(json.dumps(content | sections))
    return root / "set.json"
