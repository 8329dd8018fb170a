"""SFE-DETR and its baseline, RT-DETR-R18."""
