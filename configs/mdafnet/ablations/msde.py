# Table II's Baseline+MSDE, width 4 of Table III, and row 5 of Table IV.
_base_ = "../mdafnet_irstd1k.py"

model = dict(neck=[_base_.msde])
