"""WIDER FACE, SCUT-HEAD, and a user's own set, read as they were saved."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS

from mmir_plugin.data.annotations import scut_head, wider
from mmir_plugin.data.annotations.census import census
from mmir_plugin.data.annotations.checks import check_classes, check_images
from mmir_plugin.data.annotations.formats import Labels, Source, read_labels
from mmir_plugin.data.annotations.records import AnnotatedImage
from mmir_plugin.data.lists import hold_out
from mmir_plugin.engine.transforms import with_our_reader
from mmir_plugin.errors import InputError


@DATASETS.register_module()
class MMIRBoxDataset(BaseDetDataset):
    """Boxes in any format of `formats.FORMATS`, which is told from the files.

    Every file is checked when the dataset is built, and images without boxes are kept. A pipeline
    may name `LoadImageFromFile`, but our reader does the reading, as in prediction.

    Args:
        split: By default 'train', and 'test' in `test_mode`.
        ann_file: For a format with one file of labels. `data_prefix` then says where images are.
        partition, one_based, skip_missing_images: See `formats.Source`.
        val_share: Cuts this share from the images. In `test_mode` it is all that is left.
    """

    format: ClassVar[str | None] = None
    classes_from_files = True

    def __init__(
        self,
        data_root: str,
        split: str | None = None,
        partition: str = "published",
        *,
        ann_file: str = "",
        data_prefix: dict | None = None,
        one_based: bool = True,
        skip_missing_images: bool = False,
        skip_unknown_classes: bool = False,
        val_share: float = 0.0,
        pipeline: Sequence[Any] = (),
        **arguments: Any,
    ) -> None:
        root, prefix = Path(data_root).expanduser(), data_prefix or dict(img="")
        if "img" not in prefix:
            raise InputError(f"data_prefix must be dict(img=FOLDER), not {prefix}")
        testing = arguments.get("test_mode") and not val_share
        self.source = Source(
            root / ann_file,
            split or ("test" if testing else "train"),
            root / prefix["img"],
            partition,
            one_based,
            skip_missing_images,
            may_split=not testing,
        )
        self.skip_unknown_classes, self.val_share = skip_unknown_classes, val_share
        places = dict(data_root=str(root), ann_file=str(ann_file), data_prefix=prefix)
        super().__init__(pipeline=with_our_reader(pipeline), **places, **arguments)

    def load_data_list(self) -> list[dict]:
        labels = read_labels(self.source, self.format)
        if not (images := labels.images):
            raise InputError(f"This split of {self.data_root} has no images: check its list")
        if self.val_share:
            clips = {str(image.path): image.clip for image in images if image.clip}
            kept, held = hold_out((str(image.path) for image in images), self.val_share, clips)
            wanted = set(held if self.test_mode else kept)
            images = [image for image in images if str(image.path) in wanted]
        classes = self._settle_classes(labels)
        images = check_classes(images, classes, skip_unknown=self.skip_unknown_classes)
        images = check_images(images)
        self.objects = sum(not box.ignored for image in images for box in image.boxes)
        self.census = census(labels.format, labels.parts, (x for one in images for x in one.boxes))
        return [_data_info(image, classes) for image in images]

    def class_names(self) -> Sequence[str]:
        """Known from the labels alone, before any image is checked."""
        if (names := self._metainfo.get("classes")) and not isinstance(names, str):
            return names
        return self._settle_classes(read_labels(self.source, self.format))

    def _settle_classes(self, labels: Labels) -> Sequence[str]:
        """Fills in the metainfo's `classes`, unless the config has, and their `cat_ids`."""
        if isinstance(name := self._metainfo.get("classes"), str):  # ("face") for ("face",)
            self._metainfo["classes"] = (name,)
        elif name is None:
            self._metainfo["classes"] = tuple(labels.classes())
        classes = self._metainfo["classes"]
        if (ids := labels.category_ids) is not None:
            # A class that this file lacks can still be predicted, so it too needs an id.
            spare = (number for number in count(1) if number not in ids.values())
            self._metainfo["cat_ids"] = [ids[x] if x in ids else next(spare) for x in classes]
        return classes


@DATASETS.register_module()
class MMIRWiderFaceDataset(MMIRBoxDataset):
    METAINFO: ClassVar[dict] = dict(classes=(wider.CLASS,), palette=[(0, 255, 0)])
    format, classes_from_files = "wider", False


@DATASETS.register_module()
class SCUTHeadDataset(MMIRBoxDataset):
    METAINFO: ClassVar[dict] = dict(classes=(scut_head.CLASS,), palette=[(0, 255, 0)])
    format, classes_from_files = "scut-head", False


@DATASETS.register_module()
class MMIRCocoDataset(MMIRBoxDataset):
    format = "coco"

    def __init__(
        self, data_root: str, ann_file: str, data_prefix: dict | None = None, **arguments: Any
    ) -> None:
        super().__init__(data_root, ann_file=ann_file, data_prefix=data_prefix, **arguments)


@DATASETS.register_module()
class MMIRVocDataset(MMIRBoxDataset):
    format = "voc"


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
