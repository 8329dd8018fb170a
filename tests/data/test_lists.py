from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.data.lists import hold_out, read_list
from mmir_plugin.errors import InputError


@given(
    ids=st.lists(st.from_regex(r"[a-z帧#][a-z0-9 ./]{0,6}[a-z]", fullmatch=True)),
    end=st.sampled_from(["\n", "\r\n", "\r", " \n\n\t"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    last_end=st.booleans(),
)
def test_lists_read_the_same_however_saved(tmp_path_factory, ids, end, encoding, last_end):
    path = tmp_path_factory.getbasetemp() / "ids.txt"
    path.write_bytes((end.join(ids) + end * last_end).encode(encoding))
    assert read_list(path) == [name for name in ids if not name.startswith("# ")]


def test_a_list_in_another_encoding_is_named(tmp_path):
    (tmp_path / "a.txt").write_bytes("é".encode("latin-1"))
    with pytest.raises(InputError, match=r"a\.txt is not UTF-8"):
        read_list(tmp_path / "a.txt")


@given(st.integers(2, 900), st.floats(0.001, 0.999), st.randoms(use_true_random=True))
def test_hold_out_takes_the_share_in_a_few_runs_whatever_the_order(count, share, random):
    ids = [f"frame{index}" for index in range(count)]
    kept, held = hold_out(random.sample(ids, count), share)
    assert (kept, held) == hold_out(ids, share)
    assert sorted(kept + held) == sorted(ids)
    assert kept and held and abs(len(held) - share * count) < 1
    assert sum(is_held for is_held, _ in groupby(ids, set(held).__contains__)) <= 5


def test_hold_out_spreads_its_blocks():
    held = hold_out(map(str, range(1000)), 0.2)[1]
    assert held == [str(index) for index in range(1000) if index % 200 >= 160]


@pytest.mark.parametrize(("ids", "share"), [("ab", 1), ("ab", -0.1), ("a", 0.5)])
def test_hold_out_refuses_the_impossible(ids, share):
    with pytest.raises(InputError):
        hold_out(ids, share)
