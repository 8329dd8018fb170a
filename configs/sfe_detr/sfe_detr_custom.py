"""SFE-DETR for your own COCO-format set. Set `model.bbox_head.num_classes` to its class count."""

_base_ = ["../_base_/sfe_detr.py", "../_base_/coco_format.py"]
