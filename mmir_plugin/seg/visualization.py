"""Pictures of test results in which targets of a few pixels can be seen."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS
from mmseg.structures import SegDataSample

from mmir_plugin.data.draw import draw_targets
from mmir_plugin.data.images import read_image
from mmir_plugin.data.intensity import scale_intensity
from mmir_plugin.data.resize import resize_image
from mmir_plugin.metrics.irstd import verdicts
from mmir_plugin.report.pictures import COLOURS
from mmir_plugin.seg.metric import frame_id, probability_and_truth, save_for_frame


@HOOKS.register_module()
class IRSTDVisualizationHook(Hook):
    """Rings found targets in blue, missed ones in yellow and false alarms in red.

    The pictures go to `test_out_dir` if there is one, and else to the runner's visualizer.
    """

    def __init__(
        self,
        draw: bool = False,
        show: bool = False,
        wait_time: float = 0.0,
        test_out_dir: str | None = None,
    ) -> None:
        self.draw, self.show, self.wait_time = draw, show, wait_time
        self.test_out_dir = test_out_dir

    def after_test_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: Any = None,
        outputs: Sequence[SegDataSample] = (),
    ) -> None:
        for output in outputs if self.draw else ():
            sample = output.to_dict()
            probability, truth = probability_and_truth(sample)
            image = scale_intensity(read_image(sample["img_path"]))
            image = resize_image(image, sample["ori_shape"])
            boxes = verdicts(probability > sample.get("threshold", 0.5), truth)
            picture = draw_targets(image, dict(zip(COLOURS.values(), boxes, strict=True)))
            name = frame_id(sample)
            if self.show:
                runner.visualizer.show(picture, win_name=name, wait_time=self.wait_time)
            if self.test_out_dir:
                save_for_frame(Path(self.test_out_dir), sample, picture)
            else:
                runner.visualizer.add_image(name.replace("/", "_"), picture)
