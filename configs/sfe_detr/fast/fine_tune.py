"""The fast recipe on a set of your own. Set `load_from` to the weights to start from."""

_base_ = "../../_base_/fast_recipe.py"

data_root = "data/my_set"
source = dict(type="MMIRBoxDataset", data_root=data_root, data_prefix=dict(img="images"))

train_dataloader = dict(
    batch_size=2,
    num_workers=1,
    sampler=dict(images=80),
    dataset=source,
)
val_dataloader = test_dataloader = dict(dataset=source)
val_evaluator = test_evaluator = dict(type="SFEDETRMetric")
train_cfg = dict(max_epochs=7)
auto_scale_lr = dict(base_batch_size=2)
