_base_ = "mdafnet_irstd1k.py"

data_root = "data/sirst_aug"
train_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
