"""`sink --emulate`."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import sparsemote
from sparsemote import InputError, live_sink
from sparsemote.live.fleet import load_fleet
from sparsemote.live.history import tracker_history
from sparsemote.live.state import State
from sparsemote.network.secret import network_key
from sparsemote.service import emulated
from tests.support.live_field import read_back


@pytest.mark.parametrize(
    ("scenario", "changes"),
    [
        ("demo", {"network.nodes": 12, "selection.count": 4}),
        ("lora-thirty", {}),
        ("field-five", {}),
        ("sea-twelve", {}),
    ],
)
def test_the_readings_are_those_of_the_emulated_field(tmp_path, monkeypatch, scenario, changes):
    monkeypatch.chdir(tmp_path)
    live_sink(scenario, emulate=True, rounds=2, changes=changes)
    live_sink(scenario, emulate=True, rounds=2, changes=changes)
    assert [path.name for path in tmp_path.iterdir()] == ["results"]  # and no key
    readings, estimates = (
        read_back(tmp_path / f"results/{scenario}-emulated/{n}.csv") for n in ("readings", "estimates")
    )
    truth = sparsemote.run(scenario, changes=changes | {"rounds": 4}).truth.to_numpy()
    assert readings.notna().any(axis=1).all()
    assert np.nanmax(np.abs(readings.to_numpy() - truth)) < 0.04  # half a step
    assert np.sqrt(np.nanmean(np.square(estimates.to_numpy() - truth))) < 1
    assert len(set(np.diff(readings.index))) == 1


def test_unless_it_is_given_rounds_it_waits_between_them_and_says_so(tmp_path, monkeypatch):
    waits, said = [], []

    def sleep(wait_s):
        waits.append(wait_s)
        if len(waits) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(emulated.time, "sleep", sleep)
    live_sink("desk-three", out=tmp_path, emulate=True, rounds=2)
    assert not waits
    overview = live_sink(
        "desk-three", out=tmp_path, emulate=True, changes={"rounds": 4}, watch=lambda _, news: said.append(news)
    )
    assert (overview.rounds, overview.number) == (5, 7)
    assert ("every 3 s" in said[0], "begins again" in said[3]) == (True, True)


def test_the_sink_is_lost_and_comes_back_as_the_faults_say(tmp_path):
    faults = [{"kind": "sink-loss", "from_round": 2, "until_round": 5}, {"kind": "sink-loss", "from_round": 9}]
    live_sink("desk-three", out=tmp_path, emulate=True, rounds=50, changes={"faults": faults})
    readings = read_back(tmp_path / "readings.csv")
    assert ((readings.index - readings.index[0]) // 10_000).tolist() == [0, 1, 5, 6, 7, 8]
    assert readings.iloc[-1].notna().any()


def test_emulated_rounds_and_real_ones_never_share_a_folder(field, tmp_path):
    field.kill_sink()
    before = {path: path.read_bytes() for path in field.folder.iterdir()}
    with pytest.raises(InputError, match="takes no emulated"):
        live_sink("field-five", out=field.folder, emulate=True, rounds=1)
    assert {path: path.read_bytes() for path in field.folder.iterdir()} == before
    live_sink("field-five", out=tmp_path / "emulated", emulate=True, rounds=1)
    network_key(tmp_path / "key", create=True)
    with pytest.raises(InputError, match="holds emulated rounds"):
        live_sink("field-five", "loop://", tmp_path / "emulated", key=tmp_path / "key")


@pytest.mark.parametrize(
    ("scenario", "options", "words"),
    [
        ("demo", {}, "either --port"),
        ("demo", {"emulate": True, "port": "loop://"}, "either --port"),
        ("demo", {"emulate": True, "key": "key"}, "no key"),
        ("demo", {"emulate": True, "rounds": 0}, "at least 1"),
        ("paper-six", {"emulate": True}, "has no sink"),
    ],
)
def test_what_cannot_be_done_is_named(tmp_path, scenario, options, words):
    with pytest.raises(InputError, match=words):
        live_sink(scenario, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


TWO = {"quantities.temperature": {}, "quantities.humidity": {}, "signal.history": 48}


def test_each_quantity_has_its_tables_which_outlast_a_change_of_nodes(tmp_path):
    truth = sparsemote.run("desk-three", changes=TWO | {"rounds": 4}).quantities
    live_sink("desk-three", out=tmp_path, emulate=True, rounds=4, changes=TWO)
    tables = {path.stem: read_back(path) for path in tmp_path.glob("*-*.csv")}
    assert sorted(tables) == [f"{table}-{name}" for table in ("estimates", "readings", "std") for name in sorted(truth)]
    for name, result in truth.items():
        assert np.nanmax(np.abs(tables[f"readings-{name}"].to_numpy() - result.truth.to_numpy())) < 0.01
    overview = live_sink(
        "desk-three", out=tmp_path, emulate=True, rounds=2, changes=TWO | {"network.nodes": 4, "network.exclude": [1]}
    )
    for stem, before in tables.items():
        after = read_back(tmp_path / f"{stem}.csv")
        assert (list(after.columns), after[:4][before.columns].equals(before)) == (["2", "3", "4", "1"], True)
    last = read_back(tmp_path / "estimates-humidity.csv").iloc[-1]
    assert overview.quantities["humidity"].estimates["3"][0] == pytest.approx(last["3"])
    for others in ({}, dict(reversed(TWO.items()))):
        with pytest.raises(InputError, match="holds the tables of 'temperature', 'humidity'"):
            live_sink("desk-three", out=tmp_path, emulate=True, rounds=1, changes=others)


def test_the_terminal_names_the_quantity_of_an_alarm_which_outlasts_a_restart(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    keys = ["quantities.temperature={}", "quantities.humidity={}", "selection.alarm_below={humidity=999}"]
    line = "sink desk-three --emulate --rounds 2 " + " ".join(f"--set {key}" for key in keys)
    status, printed = command(line)
    assert (status, printed.count("for humidity, which is below 999"), printed.count("ALARM, ")) == (0, 3, 3)
    assert "2 emulated rounds were added to results" in printed
    assert command(line)[1].count("last read") == 3


def test_the_last_node_of_the_list_can_leave_and_come_back(tmp_path):
    for nodes in (3, 2, 3):
        live_sink("desk-three", out=tmp_path, emulate=True, rounds=1, changes={"network.nodes": nodes})
    assert read_back(tmp_path / "readings.csv")["3"].notna().tolist() == [True, False, True]


def test_a_plans_logs_are_replayed_again_and_again_and_teach_a_real_sink_too(tmp_path):
    times, rng = pd.date_range("2024-03-01", periods=60, freq="h", name="time"), np.random.default_rng(0)
    logs = pd.DataFrame(20 + rng.normal(size=(60, 1)).cumsum(axis=0) + rng.normal(0, 0.1, (60, 4)), times).add_prefix(
        "n"
    )
    logs.round(2).to_csv(tmp_path / "temperature.csv")
    (90 - 2 * logs).round(2).to_csv(tmp_path / "humidity.csv")
    (scenario := tmp_path / "vines.toml").write_text(
        'rounds = 3\nsignal = { kind = "field", train = 0.9 }\nprotocol = { exchange = "star" }\n'
        'board = { kind = "heltec-wsl3", sensor = "sht4x" }\n'
        + "".join(f'quantities.{name}.readings = "{name}.csv"\n' for name in ("temperature", "humidity"))
    )
    live_sink(scenario, out=tmp_path / "out", emulate=True, rounds=8)
    replayed = logs.iloc[[54, 55, 56, 57, 58, 59, 54, 55]].to_numpy()
    np.testing.assert_allclose(read_back(tmp_path / "out/readings-humidity.csv"), 90 - 2 * replayed, atol=0.011)
    with closing(State(tmp_path / "out")) as state:
        history = tracker_history(load_fleet(scenario), state.rounds(), state.time_ms(8) + 3_600_000)
    known = history[~np.isnan(history).all(axis=1)]
    np.testing.assert_allclose(known[:, ::2], np.vstack([logs, replayed]), atol=0.011)
    np.testing.assert_allclose(known[:, 1::2], 90 - 2 * known[:, ::2], atol=0.03)


def test_a_terminal_of_80_columns_cuts_no_word_or_number(command, monkeypatch):
    keys = ["quantities.temperature={}", "quantities.humidity={}", "selection.alarm_below={humidity=999}"]
    line = "sink lora-thirty --emulate --rounds 2 " + " ".join(f"--set {key}" for key in keys)
    figures = {}
    for width in 80, 200:
        monkeypatch.setenv("COLUMNS", str(width))
        rows = [row for row in command(f"{line} --out {width}")[1].splitlines() if row.startswith("│")]
        assert "…" not in "".join(rows)
        assert all(row.endswith("│") and len(row) <= width for row in rows)
        figures[width] = sorted(word for row in rows for cell in row.split("│")[2:5] for word in cell.split())
    assert figures[80] == figures[200]
    assert figures[80].count("ALARM,") == 30
