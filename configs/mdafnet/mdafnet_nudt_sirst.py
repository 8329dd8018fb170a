_base_ = "mdafnet_irstd1k.py"

data_root = "data/NUDT-SIRST"
train_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
