"""Runs the `mmir` command in this process, on models small enough to train in a second."""

import contextlib
import io
import json
from dataclasses import dataclass

from mmir_plugin import config_path
from mmir_plugin.cli import run

SMALL_MDAFNET = """
channels = [3, 8, 8, 16]
levels = dict(in_channels=channels, levels=[1, 2])
model = dict(
    backbone=dict(channels=channels[1:]),
    neck=[dict(type="MSDE", edge_source="image", **levels), dict(type="DAFE", **levels)],
    decode_head=dict(in_channels=channels[1:], warmup_share=0.25),
)
train_pipeline = _base_.train_pipeline
train_pipeline[2]["size"] = 32
train_dataloader = dict(
    batch_size=4, num_workers=0, persistent_workers=False, dataset=dict(pipeline=train_pipeline)
)
test_dataloader = dict(num_workers=0)
train_cfg = dict(max_epochs=2)
randomness = dict(seed=0)
"""


def write_config(path, base, text=""):
    """A user's config, outside the checkout, over a shipped one."""
    config_path(base)
    path.write_text(f"_base_ = __import__('mmir_plugin').config_path({base!r})\n{text}")
    return path


@dataclass
class Outcome:
    status: int
    out: str
    err: str


def mmir(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = run([str(argument) for argument in arguments])
    return Outcome(status, out.getvalue(), err.getvalue())


def mmir_json(*arguments):
    outcome = mmir(*arguments, "--json")
    assert outcome.status == 0, outcome.err[-2000:]
    return json.loads(outcome.out)


def mmir_error(*arguments):
    outcome = mmir(*arguments)
    assert outcome.status != 0
    assert "Traceback" not in outcome.err
    return outcome.err.partition("mmir: error: ")[2]


SMALL_DETECTOR = """
size = (64, 64)
model = dict(decoder=dict(num_queries=12, anchor_cells=0), bbox_head=dict(num_denoising=6))
train_pipeline, test_pipeline = _base_.train_pipeline, _base_.test_pipeline
for step in (train_pipeline[3], test_pipeline[2]):
    step.update(size=size)
train_dataloader = dict(
    batch_size=2, num_workers=0, persistent_workers=False, dataset=dict(pipeline=train_pipeline)
)
val_dataloader = test_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))
train_cfg = dict(max_epochs=1)
optim_wrapper = dict(optimizer=dict(lr=1e-6))
default_hooks = dict(logger=dict(interval=1))
randomness = dict(seed=0)
"""


def with_data(root, work_dir):
    """Config lines that say where the data is, for tools that have no --data-root."""
    return (
        f"work_dir = {str(work_dir)!r}\n"
        "for loader in (train_dataloader, test_dataloader):\n"
        f"    loader.setdefault('dataset', dict())['data_root'] = {str(root)!r}\n"
    )
