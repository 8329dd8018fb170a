"""The whole job in miniature, on drawn scenes: train, test on unseen scenes, predict, track."""

from pathlib import Path
from typing import Any

from PIL import Image

import mmir_plugin
from mmir_plugin.apis import runs
from mmir_plugin.apis.model import load_model
from mmir_plugin.apis.predict import predict
from mmir_plugin.apis.score_video import score_video
from mmir_plugin.apis.track import track
from mmir_plugin.data.results.folder import staged
from mmir_plugin.data.synthetic import write_infrared_scenes
from mmir_plugin.data.synthetic_faces import write_face_scenes
from mmir_plugin.data.synthetic_video import write_clip
from mmir_plugin.packages import installed
from mmir_plugin.toolbox.configs import load_config

_DEMOS = {
    "mdafnet": ("mdafnet/short/demo.py", write_infrared_scenes),
    "sfe-detr": ("sfe_detr/short/demo.py", write_face_scenes),
}


def demo(model: str | None = None, out: Path | None = None) -> dict[str, Any]:
    model = model or ("sfe-detr" if installed("mmdet") and not installed("mmseg") else "mdafnet")
    out = out or Path("work_dirs/demo", model)
    config_name, write_scenes = _DEMOS[model]
    scenes, pictures = out / "drawn_scenes", out / "pictures"
    with staged(out, "scenes", [scenes.name], [], overwrite=True) as stage:
        write_scenes(stage / scenes.name, train=96, test=16, size=128, seed=0)

    config = load_config(mmir_plugin.config_path(config_name), {"work_dir": str(out)}, scenes)
    checkpoint = runs.train(config.copy()) / f"epoch_{config.train_cfg.max_epochs}.pth"
    scores = runs.test(
        config, checkpoint, out=out / "predictions", show_dir=pictures, overwrite=True
    )

    unseen = sorted((scenes / "images").glob("test_*"))
    predicted = predict(load_model(checkpoint), unseen, out / "predicted", overwrite=True)
    with staged(out, "overview", [], [], overwrite=True) as stage:
        _contact_sheet(sorted(Path(predicted["overlays"]).iterdir())[:8], stage / "overview.jpg")
    return {
        **scores,
        "checkpoint": str(checkpoint),
        "pictures": str(pictures),
        "results": predicted["results"],
        "overlays": predicted["overlays"],
        "overview": str(out / "overview.jpg"),
    } | (_follow_a_target(checkpoint, out) if model == "mdafnet" else {})


def _follow_a_target(checkpoint: Path, out: Path) -> dict[str, Any]:
    """With the model just trained: frame by frame, and then by tracking."""
    clips = out / "drawn_clip"
    with staged(out, "clip", [clips.name], [], overwrite=True) as stage:
        write_clip(stage / clips.name, "flight", frames=100, seed=0)
    clip, figures = clips / "flight.npy", {}
    searched = predict(
        load_model(checkpoint), clip, out / "searched", overlays=False, overwrite=True
    )
    tracked = track(load_model(checkpoint), clip, out / "tracked", overwrite=True, fps=25)
    for name, run in {"video, frame by frame": searched, "video, tracked": tracked}.items():
        scores = score_video(run["results"], clips)
        figures[name] = "Pd {Pd:.0f}, {false_alarms_per_frame:.2f} false alarms a frame".format(
            **scores
        )
    return figures | {"video": str(Path(tracked["overlays"], "flight.mp4"))}


def _contact_sheet(pictures: list[Path], out: Path, side: int = 256, columns: int = 4) -> None:
    sheet = Image.new("RGB", (columns * side, len(pictures) // columns * side), "white")
    for index, path in enumerate(pictures):
        with Image.open(path) as picture:
            tile = picture.resize((side - 4, side - 4), Image.Resampling.BICUBIC)
        sheet.paste(tile, (index % columns * side + 2, index // columns * side + 2))
    sheet.save(out, quality=88)
