"""Infrared frames and their masks, boxes or points, in any layout that is read."""

import math
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmengine.logging import MMLogger
from mmseg.datasets import BaseSegDataset
from mmseg.registry import DATASETS
from torch import Tensor

from mmir_plugin.data.annotations.census import census
from mmir_plugin.data.irstd import check_samples, find_split
from mmir_plugin.engine.transforms import step_type, with_our_reader
from mmir_plugin.errors import InputError

_MOST_REPEATS = 100


@DATASETS.register_module()
class IRSTDDataset(BaseSegDataset):
    """Every file is checked when the dataset is built. See `find_split` for the arguments.

    A pipeline may name mmseg's own loaders, but ours do the reading: those would flatten a
    16-bit frame and take a mask's 255 for "ignore". `usual_lists` is the default for `lists`,
    where the root has that folder.

    `more_roots` are further sets to train on. Frames are repeated so that each set, the first
    included, gets its one of `shares`, which are equal by default.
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
        more_roots: Sequence[str] = (),
        shares: Sequence[float] | None = None,
        pipeline: Sequence[Any] = (),
        **arguments: Any,
    ) -> None:
        self.split = arguments.pop("ann_file", None) or split
        if usual_lists and Path(data_root, usual_lists).expanduser().is_dir():
            lists = lists or usual_lists
        self.lists, self.val_share, self.missing_masks = lists, val_share, missing_masks
        self.more_roots, self.shares = more_roots, shares or [1] * (1 + len(more_roots))
        if len(self.shares) != 1 + len(more_roots) or not all(
            0 < x < math.inf for x in self.shares
        ):
            raise InputError(f"Give a share above 0 for each of the {1 + len(more_roots)} sets.")
        steps = [step for step in with_our_reader(pipeline) if step_type(step) != "LoadAnnotations"]
        super().__init__(data_root=str(data_root), pipeline=steps, **arguments)

    def load_data_list(self) -> list[dict]:
        roots = [self.data_root, *self.more_roots]
        sets, found = zip(
            *(self._read(root, first=not n) for n, root in enumerate(roots)), strict=True
        )
        shares = np.divide(self.shares, sum(self.shares))
        total = max(len(own) / share for own, share in zip(sets, shares, strict=True))
        if total > _MOST_REPEATS * sum(map(len, sets)):
            raise InputError(f"The shares {self.shares} are too uneven for sets of these sizes.")
        if self.more_roots:
            found = tuple(
                f"{root}, {share:.0%}. {x}"
                for root, share, x in zip(roots, shares, found, strict=True)
            )
        self.census = "\n".join(found)
        return [
            info
            for own, share in zip(sets, shares, strict=True)
            for info in islice(cycle(own), round(total * share))
        ]

    def _read(self, root: str, *, first: bool) -> tuple[list[dict], str]:
        log_file = MMLogger.get_current_instance().log_file
        samples, format, parts = find_split(
            root,
            self.split,
            lists=self.lists if first else None,
            val_share=self.val_share if first else 0,
            missing_masks=self.missing_masks,
            spare_dir=Path(log_file).parents[1] if log_file else None,  # the work folder
            may_split=first and (not self.test_mode or bool(self.val_share)),
        )
        # A further set may be all clutter.
        targets = check_samples(samples, for_training=first and not self.test_mode)
        infos = [
            dict(
                img_id=sample.id,
                img_path=str(sample.image),
                binary_mask_path=sample.mask,
                marks=sample.marks,
                is_outlined=sample.is_outlined,
            )
            for sample in samples
        ]
        return infos, census(format, parts, targets)

    def prepare_data(self, index: int) -> Any:
        info = self.get_data_info(index)
        mined = {} if self.false_alarms is None else {"false_alarms": self.false_alarms[index]}
        packed = self.pipeline(info | mined)
        # Saved masks are named by id, which mmseg's packing step would drop.
        samples = packed.get("data_samples", []) if packed else []
        for sample in samples if isinstance(samples, list) else [samples]:
            sample.set_metainfo(dict(img_id=info["img_id"], seg_map_path=info["binary_mask_path"]))
            if not info["is_outlined"]:
                sample.set_metainfo(dict(marks=info["marks"]))
        return packed
