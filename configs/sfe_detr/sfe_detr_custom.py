"""SFE-DETR for a set of your own, as a labelling tool exported it."""

_base_ = ["../_base_/sfe_detr.py", "../_base_/coco_format.py"]
