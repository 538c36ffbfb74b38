import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsemote import InputError
from sparsemote.data.together import of_quantity, side_by_side, together

TIMES = pd.date_range("2024-05-01", periods=40, freq="10min", tz="UTC", name="time")
WARM = pd.DataFrame(np.arange(120.0).reshape(40, 3), TIMES, ["north", "south", "east"])
DAMP = 1000 + WARM


@given(
    order=st.permutations(list(WARM.columns)),
    spell=st.sampled_from([str, str.upper, "rh_{}".format, "{} (RH)".format]),
    late_s=st.integers(0, 100),
    zone=st.sampled_from(["UTC", "Europe/Paris"]),
)
def test_another_order_spelling_clock_or_zone_gives_the_same_tables(order, spell, late_s, zone):
    damp = DAMP[order].rename(columns=spell).shift(late_s, freq="s").tz_convert(zone)
    found = together({"temperature": WARM, "humidity": damp})
    for table, expected in zip(found.values(), (WARM, DAMP), strict=True):
        assert list(table.columns) == list(WARM.columns)
        assert np.array_equal(table, expected)


def test_only_the_time_that_all_cover_is_used(caplog):
    found = together({"temperature": WARM[:30], "humidity": DAMP[5:]})
    assert "only the rows from 2024-05-01 00:50" in caplog.text
    assert np.array_equal(found["humidity"], DAMP[5:30])


def test_a_node_may_lack_a_quantity(caplog):
    found = together({"temperature": WARM.drop(columns="south"), "humidity": DAMP})
    assert "has no temperature" in caplog.text
    assert found["temperature"]["south"].isna().all()
    assert np.array_equal(found["humidity"]["south"], DAMP["south"])


@pytest.mark.parametrize(
    ("damp", "words"),
    [
        (DAMP.set_axis(["a", "b", "c"], axis=1), "not of the same nodes"),
        (DAMP.tz_localize(None), "humidity has dates without a zone"),
        (DAMP.reset_index(drop=True), "humidity has plain numbers"),
        (DAMP.shift(100, freq="10min"), "share no time"),
    ],
)
def test_logs_that_do_not_belong_together_are_refused(damp, words):
    with pytest.raises(InputError, match=words):
        together({"temperature": WARM, "humidity": damp})


def test_side_by_side_a_row_has_each_nodes_quantities_in_turn():
    both = side_by_side({"temperature": WARM, "humidity": DAMP})
    assert both.iloc[0].tolist() == [0, 1000, 1, 1001, 2, 1002]
    assert of_quantity(both, 1).equals(DAMP)
