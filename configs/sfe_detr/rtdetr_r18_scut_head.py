_base_ = ["../_base_/rtdetr_r18.py", "../_base_/scut_head.py"]
