from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.engine import sampler
from mmir_plugin.engine.sampler import MMIREpochSampler


def epoch(number, size, images):
    drawn = MMIREpochSampler(range(size), images, seed=0)
    drawn.set_epoch(number)
    assert len(drawn) == len(list(drawn))
    return list(drawn)


@given(st.integers(1, 30), st.integers(1, 70))
def test_epochs_have_their_length_and_no_image_comes_again_before_all_have(size, images):
    epochs = [epoch(number, size, images) for number in range(size)]
    assert {len(one) for one in epochs} == {images}
    order = [index for one in epochs for index in one]
    for start in range(0, len(order), size):
        assert sorted(order[start : start + size]) == list(range(size))


def test_each_round_has_another_order():
    assert epoch(0, 20, 20) != epoch(1, 20, 20)


def test_processes_share_an_epoch_equally(monkeypatch):
    whole, shares = epoch(3, 50, 12), []
    for rank in range(3):
        monkeypatch.setattr(sampler, "get_dist_info", lambda rank=rank: (rank, 3))
        shares.append(epoch(3, 50, 10))
    assert [len(share) for share in shares] == [4] * 3
    assert sorted(index for share in shares for index in share) == sorted(whole)
