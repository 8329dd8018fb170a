"""WIDER FACE, SCUT-HEAD, and a user's own COCO or VOC set, read as they were saved."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS

from mmir_plugin.data.annotations import scut_head, wider
from mmir_plugin.data.annotations.checks import check_classes, check_images
from mmir_plugin.data.annotations.coco import read_coco
from mmir_plugin.data.annotations.records import AnnotatedImage
from mmir_plugin.data.annotations.voc import VocFolder
from mmir_plugin.data.lists import hold_out
from mmir_plugin.engine.transforms import with_our_reader
from mmir_plugin.errors import InputError


class _CheckedDataset(BaseDetDataset):
    """Every file is checked when the dataset is built, and images without boxes are kept.

    A pipeline may name `LoadImageFromFile`, but our reader does the reading, as in prediction.

    Args:
        val_share: Cuts this share from the images. In `test_mode` it is all that is left.
    """

    def __init__(
        self,
        data_root: str,
        *,
        skip_unknown_classes: bool = False,
        val_share: float = 0.0,
        pipeline: Sequence[Any] = (),
        **arguments: Any,
    ) -> None:
        self.skip_unknown_classes, self.val_share = skip_unknown_classes, val_share
        root = str(Path(data_root).expanduser())
        super().__init__(data_root=root, pipeline=with_our_reader(pipeline), **arguments)

    def read_annotations(self) -> list[AnnotatedImage]:
        """Also fills in the metainfo's classes, where the config leaves them to the files."""
        raise NotImplementedError

    def load_data_list(self) -> list[dict]:
        if isinstance(name := self._metainfo.get("classes"), str):  # ("face") for ("face",)
            self._metainfo["classes"] = (name,)
        images = self.read_annotations()
        if not images:
            raise InputError(f"This split of {self.data_root} has no images: check its list")
        if self.val_share:
            kept, held = hold_out((str(image.path) for image in images), self.val_share)
            wanted = set(held if self.test_mode else kept)
            images = [image for image in images if str(image.path) in wanted]
        classes = self._metainfo["classes"]
        images = check_classes(images, classes, skip_unknown=self.skip_unknown_classes)
        return [_data_info(image, classes) for image in check_images(images)]


@DATASETS.register_module()
class MMIRWiderFaceDataset(_CheckedDataset):
    """`skip_missing_images` lets the complete annotations serve a part of the images."""

    METAINFO: ClassVar[dict] = dict(classes=(wider.CLASS,), palette=[(0, 255, 0)])

    def __init__(
        self,
        data_root: str,
        split: str = "train",
        *,
        skip_missing_images: bool = False,
        **arguments: Any,
    ) -> None:
        self.split, self.skip_missing_images = split, skip_missing_images
        super().__init__(data_root, **arguments)

    def read_annotations(self) -> list[AnnotatedImage]:
        root = Path(self.data_root)
        return wider.read_wider(root, self.split, skip_missing=self.skip_missing_images)


@DATASETS.register_module()
class SCUTHeadDataset(_CheckedDataset):
    """Both parts. See `read_scut_head` for the arguments."""

    METAINFO: ClassVar[dict] = dict(classes=(scut_head.CLASS,), palette=[(0, 255, 0)])

    def __init__(
        self, data_root: str, split: str = "train", partition: str = "published", **arguments: Any
    ) -> None:
        self.split, self.partition = split, partition
        super().__init__(data_root, **arguments)

    def read_annotations(self) -> list[AnnotatedImage]:
        return scut_head.read_scut_head(Path(self.data_root), self.split, self.partition)


@DATASETS.register_module()
class MMIRCocoDataset(_CheckedDataset):
    """The metainfo's `cat_ids` gives each class's category id in the file."""

    classes_from_files = True

    def __init__(
        self, data_root: str, ann_file: str, data_prefix: dict | None = None, **arguments: Any
    ) -> None:
        prefix = data_prefix or dict(img="")
        if "img" not in prefix:
            raise InputError(f"data_prefix must be dict(img=FOLDER), not {prefix}")
        super().__init__(data_root, ann_file=str(ann_file), data_prefix=prefix, **arguments)

    def read_annotations(self) -> list[AnnotatedImage]:
        images, ids = read_coco(Path(self.ann_file), Path(self.data_prefix["img"]))
        classes = self._metainfo.setdefault("classes", tuple(ids))
        # A class that this file lacks can still be predicted, so it too needs an id.
        spare = (number for number in count(1) if number not in ids.values())
        self._metainfo["cat_ids"] = [ids[name] if name in ids else next(spare) for name in classes]
        return images


@DATASETS.register_module()
class MMIRVocDataset(_CheckedDataset):
    """`split` names a list in `ImageSets/Main`. See `VocFolder` for `one_based`."""

    classes_from_files = True

    def __init__(
        self, data_root: str, split: str = "train", *, one_based: bool = True, **arguments: Any
    ) -> None:
        self.split, self.one_based = split, one_based
        super().__init__(data_root, **arguments)

    def read_annotations(self) -> list[AnnotatedImage]:
        folder = VocFolder(Path(self.data_root), one_based=self.one_based)
        images = folder.read(folder.ids(self.split))
        if "classes" not in self._metainfo:
            self._metainfo["classes"] = tuple(folder.class_names())
        return images


def _data_info(image: AnnotatedImage, classes: Sequence[str]) -> dict:
    assert image.size is not None  # checking has measured it
    height, width = image.size
    instances = [
        dict(
            bbox=list(box.corners), bbox_label=classes.index(box.name), ignore_flag=int(box.ignored)
        )
        for box in image.boxes
    ]
    return dict(
        img_id=image.id, img_path=str(image.path), height=height, width=width, instances=instances
    )
