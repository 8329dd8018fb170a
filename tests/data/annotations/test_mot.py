import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmir_plugin.data.annotations.mot import read_mot
from mmir_plugin.errors import InputError

ROW = st.tuples(st.integers(1, 999), st.integers(-1, 9), *[st.floats(0, 4000)] * 4)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(ROW, max_size=4),
    comma=st.sampled_from([",", ", ", " ", "\t", ";"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n", ",\n"]),
    tail=st.sampled_from([[], [1, -1, -1, -1]]),
    header=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_every_usual_form_reads_alike(tmp_path, rows, comma, ending, tail, header, encoding):
    lines = [("Frame", "id", "x", "y", "w", "h")] * header + [(*row, *tail) for row in rows]
    text = "".join(comma.join(map(str, line)) + ending for line in lines)
    (path := tmp_path / "a.txt").write_bytes(text.encode(encoding))
    np.testing.assert_array_equal(
        read_mot(path)[:, :6], np.reshape(rows, (-1, 6)) - [1, 0, 0, 0, 0, 0]
    )


def test_a_row_marked_zero_is_to_be_ignored(tmp_path):
    (path := tmp_path / "a.txt").write_text("1,1,5,5,2,2,0,1,1\n1,2,9,9,2,2,1,1,1")
    assert read_mot(path)[:, 6].tolist() == [1, 0]


@pytest.mark.parametrize(
    "row",
    ["0,1,5,5,2,2", "1,1,5,5", "1,1,5,5,-2,2", "1,1,five,5,2,2", "1,1,nan,5,2,2", "1.5,1,1,1,1,1"],
)
def test_a_wrong_row_is_named(tmp_path, row):
    (path := tmp_path / "a.txt").write_text(f"1,1,5,5,2,2\n{row}")
    with pytest.raises(InputError, match=row):
        read_mot(path)
