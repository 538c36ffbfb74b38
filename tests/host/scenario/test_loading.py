import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsemote import InputError
from sparsemote.scenario.loading import known_keys, load_scenario, parse_changes
from sparsemote.scenario.schema import Scenario

VALUES = st.integers(-(2**62), 2**62) | st.floats(allow_nan=False, allow_infinity=False) | st.booleans()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"chanel.loss": 0.1}, "chanel is not a scenario key; did you mean channel"),
        ({"selection.polcy": "sdp"}, "selection.polcy is not a scenario key; did you mean selection.policy"),
        ({"protocol.loss": 0.1}, "did you mean channel.loss"),
        ({"signal.train": 0.5}, 'does not apply to signal.kind = "sparse"'),
        ({"signal.kind": "feild"}, "signal.kind must be"),
        ({"channel.loss": 30}, "channel.loss = 30: it should be less than or equal to 1"),
        ({"channel.loss": float("nan")}, "finite"),
        ({"rounds": 10**9}, "rounds = 1000000000"),
        ({"protocol.exchange": "flod"}, "'flood'"),
        ({"selection.policy": "random"}, "needs selection.count"),
        ({"protocol.solver": "prior"}, "needs a field"),
        ({"seed.x": 1}, "not a table"),
        ({"version": 99}, "version = 99"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        load_scenario("paper-six", changes)


def test_paths_follow_the_file_and_changed_ones_the_caller(tmp_path):
    text = '\ufeff[signal]\r\nkind = "field"\r\nreadings = "data/r.csv"\r\n'
    (tmp_path / "s.toml").write_bytes(text.encode())
    scenario = load_scenario(tmp_path / "s.toml", {"network.positions": "n.csv"})
    assert (scenario.signal.readings, scenario.network.positions) == (tmp_path / "data/r.csv", Path.cwd() / "n.csv")


def test_files_that_are_not_scenarios(tmp_path):
    with pytest.raises(InputError, match=r"neither a scenario file nor a bundled name .*paper-six"):
        load_scenario("paper-6")
    (tmp_path / "s.toml").write_text("seed = 1\nrounds: 3\n")
    with pytest.raises(InputError, match="line 2"):
        load_scenario(tmp_path / "s.toml")


@given(VALUES | st.lists(VALUES, max_size=3) | st.sampled_from(["round-robin", "a=b", "data/r.csv"]))
def test_a_change_means_what_was_typed(value):
    assert parse_changes([f"a.b={json.dumps(value)}"]) == {"a.b": value}
    assert parse_changes([f"a.b = {value if isinstance(value, str) else json.dumps(value)}"]) == {"a.b": value}


@given(st.dictionaries(st.sampled_from(known_keys()) | st.text(max_size=5), VALUES | st.text(max_size=5), max_size=3))
def test_any_change_is_taken_or_refused_cleanly(changes):
    try:
        outcome = load_scenario("demo", changes)
    except InputError as error:
        outcome = str(error)
    assert isinstance(outcome, Scenario) or outcome.startswith(("demo: ", *changes))


def test_set_reaches_into_a_quantity_whose_name_has_a_dot():
    changes = {"quantities.soil.5cm.sensor": "ds18b20", "quantities.soil.5cm.probes.1": "28ff641e0f000034"}
    scenario = load_scenario("lora-thirty", changes | {"selection.tolerance.soil.5cm": 0.5})
    assert list(scenario.quantities["soil.5cm"].probes) == ["1"]
    assert [(each.name, each.tolerance) for each in scenario.measured] == [("soil.5cm", 0.5)]
