import multiprocessing

import pytest

from mmir_plugin.bench.training import Epoch, bench_training, compare
from mmir_plugin.errors import InputError

PLAIN = [Epoch(9, [4, 4]), Epoch(8, [3, 1]), Epoch(10, [1, 1])]
IN_ONE_PROCESS = {"train_dataloader.num_workers": 0}


def test_the_first_epoch_is_start_up_and_the_others_are_timed():
    figures = compare([Epoch(63, [4, 4.4]), Epoch(2, [2, 2]), Epoch(4, [1, 1])], PLAIN)
    assert figures["seconds_a_step"] == 1.5
    assert figures["times_plain"] == 3
    assert figures["start_up_seconds"] == 60
    assert figures["difference"] == pytest.approx(0.05)
    assert figures["agrees"]


def test_a_run_whose_loss_stops_falling_disagrees():
    assert not compare([*PLAIN[:2], Epoch(10, [2, 2])], PLAIN)["agrees"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (dict(model_name="epoch_3.pth"), "not for epoch_3.pth"),
        (dict(model_name="mdafnet", steps=2), "at least 3"),
        (dict(model_name="mdafnet", paths=["quick"]), "no-compiler"),
        (dict(model_name="mdafnet", batch_size=0), "batch size"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(arguments, message):
    with pytest.raises(InputError, match=message):
        bench_training(**arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "size"),
    [
        ("mdafnet", {"train_dataloader.dataset.pipeline.2.size": 32}),
        ("sfe-detr", {"train_dataloader.dataset.pipeline.3.size": (96, 96)}),
    ],
)
def test_in_float32_the_tuned_run_follows_the_plain_one(model, size, capfd):
    options = IN_ONE_PROCESS | size
    result = bench_training(model, steps=3, batch_size=2, paths=["neither"], options=options)
    plain, tuned = result["paths"]["plain"], result["paths"]["neither"]
    assert tuned["first_loss"] == pytest.approx(plain["first_loss"], rel=0.02)
    assert tuned["times_plain"] == pytest.approx(plain["seconds_a_step"] / tuned["seconds_a_step"])
    assert not multiprocessing.active_children()
    assert not capfd.readouterr().out  # where --json prints


@pytest.mark.slow
def test_a_runs_own_error_comes_back():
    options = IN_ONE_PROCESS | {"model.bbox_head.num_classes": 2}
    with pytest.raises(InputError, match="num_classes=1"):
        bench_training("rtdetr-r18", steps=3, batch_size=1, options=options)
    assert not multiprocessing.active_children()
