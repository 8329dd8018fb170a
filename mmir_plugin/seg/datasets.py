"""Infrared frames and their masks, in any of the published layouts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from mmengine.logging import MMLogger
from mmseg.datasets import BaseSegDataset
from mmseg.registry import DATASETS
from torch import Tensor

from mmir_plugin.data.irstd import check_samples, find_samples
from mmir_plugin.engine.transforms import step_type, with_our_reader


@DATASETS.register_module()
class IRSTDDataset(BaseSegDataset):
    """Every file is checked when the dataset is built. See `find_samples` for the arguments.

    A pipeline may name mmseg's own loaders, but ours do the reading: those would flatten a
    16-bit frame and take a mask's 255 for "ignore". `usual_lists` is the default for `lists`,
    where the root has that folder.
    """

    METAINFO: ClassVar[dict] = dict(
        classes=("background", "target"), palette=[[0, 0, 0], [255, 0, 0]]
    )
    false_alarms: Tensor | None = None
    """Frames x places x (y, x, weight), which `FalseAlarmMiningHook` fills in for `AimedCrop`."""

    def __init__(
        self,
        data_root: str,
        split: str = "train",
        *,
        lists: str | None = None,
        usual_lists: str | None = None,
        val_share: float = 0.0,
        missing_masks: Any = "error",
        pipeline: Sequence[Any] = (),
        **arguments: Any,
    ) -> None:
        self.split = arguments.pop("ann_file", None) or split
        if usual_lists and Path(data_root, usual_lists).expanduser().is_dir():
            lists = lists or usual_lists
        self.lists, self.val_share, self.missing_masks = lists, val_share, missing_masks
        steps = [step for step in with_our_reader(pipeline) if step_type(step) != "LoadAnnotations"]
        super().__init__(data_root=str(data_root), pipeline=steps, **arguments)

    def load_data_list(self) -> list[dict]:
        log_file = MMLogger.get_current_instance().log_file
        samples = find_samples(
            Path(self.data_root),
            self.split,
            lists=self.lists,
            val_share=self.val_share,
            missing_masks=self.missing_masks,
            spare_dir=Path(log_file).parents[1] if log_file else None,  # the work folder
            may_split=not self.test_mode or bool(self.val_share),
        )
        check_samples(samples, for_training=not self.test_mode)
        return [
            dict(img_id=sample.id, img_path=str(sample.image), binary_mask_path=sample.mask)
            for sample in samples
        ]

    def prepare_data(self, index: int) -> Any:
        info = self.get_data_info(index)
        mined = {} if self.false_alarms is None else {"false_alarms": self.false_alarms[index]}
        packed = self.pipeline(info | mined)
        # Saved masks are named by id, which mmseg's packing step would drop.
        samples = packed.get("data_samples", []) if packed else []
        for sample in samples if isinstance(samples, list) else [samples]:
            sample.set_metainfo(dict(img_id=info["img_id"], seg_map_path=info["binary_mask_path"]))
        return packed
