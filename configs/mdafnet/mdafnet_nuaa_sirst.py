_base_ = "mdafnet_irstd1k.py"

data_root = "data/NUAA-SIRST"
train_dataloader = dict(dataset=dict(data_root=data_root, usual_lists="idx_427"))
test_dataloader = dict(dataset=dict(data_root=data_root, usual_lists="idx_427"))
