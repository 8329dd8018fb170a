"""The whole job in miniature, on drawn scenes: train, test on unseen scenes, draw the results."""

from pathlib import Path
from typing import Any

import mmir_plugin
from mmir_plugin.apis import runs
from mmir_plugin.apis.configs import load_config
from mmir_plugin.data.synthetic import write_infrared_scenes


def infrared_demo(out: Path) -> dict[str, Any]:
    path = mmir_plugin.config_path("mdafnet/short/demo.py")
    scenes = out / "scenes"
    write_infrared_scenes(scenes, train=96, test=16, size=96, seed=0)
    config = load_config(path, {"work_dir": str(out)}, scenes)
    checkpoint = runs.train(config.copy()) / f"epoch_{config.train_cfg.max_epochs}.pth"
    scores = runs.test(config, checkpoint, out=out / "predictions", show_dir=out / "pictures")
    return {**scores, "checkpoint": str(checkpoint), "pictures": str(out / "pictures")}
