"""A node's band, against the line that its module's docstring describes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsemote_node.exchange.band import LONGEST_REACH, NO_LIMIT, NO_TOLERANCE, Band
from sparsemote_node.link.words import LARGEST_READING, NO_READING

READINGS = st.integers(-LARGEST_READING, LARGEST_READING)
RISES = st.lists(st.sampled_from([-127, 0, 127]) | st.integers(-127, 127), min_size=4, max_size=4)
REACHES = st.sampled_from([0, 1, LONGEST_REACH]) | st.integers(0, LONGEST_REACH)


def band_of(start, reach, rises=(0, 0, 0, 0), turn=0, limits=(NO_LIMIT, NO_LIMIT)):
    band = Band()
    band.take_terms(bytearray().join(word.to_bytes(3, "little", signed=True) for word in (reach, turn, *limits)), 0)
    band.begin(start, b"" if reach == NO_TOLERANCE else np.array(rises, np.int8).tobytes())
    return band


def looks(band, readings):
    return [band.pass_turns(1) or band.look(reading) for reading in readings]


@given(READINGS, REACHES, RISES, st.integers(1, 40))
def test_the_forecast_is_a_broken_line_in_small_integers(start, reach, rises, age):
    centre = band_of(start, reach, rises).centre(age)
    line = start + np.interp(age, [0, 1, 3, 7, 19], np.cumsum([0, *rises])) * reach / 8
    assert abs(centre - line) <= 0.5 + reach / 64
    assert abs(centre - start) * 64 + 32 < 2**30


@pytest.mark.parametrize(("rises", "centre", "leeway"), [((0, 0, 0, 0), 1000, 640), ((8, 0, 0, 0), 1640, 630)])
def test_the_band_ends_at_its_reach_and_a_little_sooner_on_a_slope(rises, centre, leeway):
    readings = [centre + leeway, centre - leeway, centre + leeway + 1, centre - leeway - 1]
    assert looks(band_of(1000, 640, rises), readings) == [True, True, False, False]


def test_an_angle_goes_the_short_way_round():
    assert looks(band_of(3595, 10, turn=3600), [5, 6, -15, -16, 7195]) == [True, False, True, False, True]


def test_a_limit_is_crossed_either_way():
    assert looks(band_of(5, NO_TOLERANCE, limits=(0, 10)), [0, 9, -1, 10]) == [True, True, False, False]
    assert looks(band_of(-3, NO_TOLERANCE, limits=(0, 10)), [-900, -1, 0]) == [True, True, False]
    assert looks(band_of(10, 5, limits=(NO_LIMIT, 10)), [15, 9]) == [True, False]


def test_a_sensor_fails_at_its_second_miss_and_is_reported_when_it_is_back():
    assert looks(band_of(7, 5), [NO_READING, 7, NO_READING, NO_READING]) == [True, True, True, False]
    assert looks(band_of(NO_READING, 5), [NO_READING] * 3 + [7]) == [True, True, True, False]


@given(READINGS, REACHES, RISES, st.lists(READINGS | st.integers(-50, 50), max_size=30))
def test_a_band_that_is_saved_after_each_look_is_the_same_band(start, reach, rises, readings):
    kept, saved, trends = band_of(start, reach, rises), band_of(start, reach, rises), [bytearray(3), bytearray(3)]
    for reading in readings:
        state, saved = saved.save(), Band()
        saved.restore(b"x" + state, 1)
        assert looks(kept, [reading]) == looks(saved, [reading])
    assert kept.write_trend(trends[0], 0) == saved.write_trend(trends[1], 0) == 3
    assert trends[0] == trends[1]


def test_the_trend_of_a_ramp():
    """A running mean with a weight of w lags a ramp by (1 - w) / w rounds, and the trend is taken before it moves."""
    band, trend = band_of(0, 160), bytearray(3)
    looks(band, range(-20, -4000, -20))
    band.write_trend(trend, 0)
    assert np.frombuffer(trend, np.int8).tolist() == pytest.approx([-2, -8, -32], abs=1)
