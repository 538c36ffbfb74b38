"""Several quantities on the air."""

import numpy as np
import pytest

import sparsemote
from sparsemote import InputError
from tests.support.traces import packets

SMALL = {"network.nodes": 6, "signal.history": 60, "rounds": 30}
EIGHT = {name: {"sensor": "adc", "resolution": 0.01} for name in "abcdefgh"}
TWO = {"temperature": {}, "humidity": {}}


def run(quantities, selection, backend="python", **changes):
    changes = SMALL | {"quantities": quantities, "selection": selection} | changes
    return sparsemote.run("lora-thirty", backend=backend, changes=changes)


def test_a_second_quantity_adds_three_bytes_and_under_a_tenth_of_the_charge():
    one, two = (run(names, {"policy": "round-robin", "count": 2}) for names in ({"temperature": {}}, TWO))
    assert [set(each.frames["bytes"]) for each in (one, two)] == [{17, 21}, {17, 24}]
    assert one.summary["mah_a_day"] < two.summary["mah_a_day"] < 1.1 * one.summary["mah_a_day"]


def test_bands_of_eight_quantities_outlast_deep_sleep_and_loss():
    results = run(EIGHT, {"tolerance": {"b": 1.5, "g": 2}, "alarm_above": {"h": 21}}, **{"channel.loss": 0.1})
    misses = (results.estimates - results.truth).abs().where(results.lapsed == 0)
    assert misses["b"].max(axis=None) <= 1.5 < misses["g"].max(axis=None) <= 2 < misses["a"].max(axis=None)
    assert np.array_equal(results.estimates["h"] > 21.005, results.truth["h"] > 21.005)
    assert 0.2 < results.reported.mean(axis=None) < 0.8
    assert results.lapsed.mean(axis=None) < 0.05


def test_micropython_sends_the_same_bytes(micropython):
    selection = {"tolerance": {"humidity": 3}, "alarm_below": {"temperature": 16}}
    own, real = (run(TWO, selection, backend, rounds=8) for backend in ("python", "micropython"))
    assert packets(own.trace) == packets(real.trace)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"protocol.exchange": "flood"}, "several quantities need the tracker"),
        ({"selection.tolerance.pressure": 1}, "selection.tolerance names .*pressure"),
        ({"quantities.humidity.tolerance": 1}, "did you mean selection.tolerance.humidity"),
        ({"quantities.humidity.readings": "logs.csv"}, 'needs signal.kind = "field"'),
        ({"signal": {"kind": "field"}}, "quantities.temperature.readings is missing"),
    ],
)
def test_a_scenario_says_what_is_wrong_with_its_quantities(changes, words):
    with pytest.raises(InputError, match=words):
        sparsemote.run("lora-thirty", changes={"quantities": TWO} | changes)


def test_orders_must_fit_the_modems_packets():
    with pytest.raises(InputError, match="take 145 bytes, but a packet of the nm3 holds 64"):
        sparsemote.run("sea-twelve", changes={"quantities": EIGHT, "selection": {"tolerance": 1}})


@pytest.mark.parametrize("exchange", ["star", "direct"])
def test_a_quantity_that_no_sensor_gives_does_not_keep_every_node_awake(exchange):
    changes = {"signal.history": 0, "rounds": 60, "protocol.exchange": exchange, "channel.region": "eu869"}
    changes["board.sensor"] = lambda node, round_, value: value if value < 32 else None  # humidity lies above that
    results = run(TWO, {"policy": "sdp", "count": 2}, **changes)
    assert results.estimates["humidity"].isna().all(axis=None)
    assert results.selected[-10:].sum(axis=1).tolist() == [2] * 10
