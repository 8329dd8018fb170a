"""The short recipe on SCUT-HEAD, cut 70/10/20 as in the paper."""

_base_ = "../../_base_/fast_recipe.py"

data_root = "data/SCUT-HEAD"
source = dict(type="SCUTHeadDataset", data_root=data_root, partition="paper")

train_dataloader = dict(dataset=dict(source, split="train"))
val_dataloader = dict(dataset=dict(source, split="val"))
test_dataloader = dict(dataset=dict(source, split="test"))
val_evaluator = test_evaluator = dict(type="SFEDETRMetric")
train_cfg = dict(val_interval=2)
default_hooks = dict(checkpoint=dict(save_best="mAP50"))
