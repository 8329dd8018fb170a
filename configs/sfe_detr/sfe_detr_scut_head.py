_base_ = ["../_base_/sfe_detr.py", "../_base_/scut_head.py"]
