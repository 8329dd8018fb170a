_base_ = ["../_base_/sfe_detr.py", "../_base_/widerface.py"]
