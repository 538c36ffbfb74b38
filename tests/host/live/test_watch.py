"""The recording sink with real nodes that watch."""

import json
import sqlite3
from contextlib import closing

import pytest

from sparsemote.live.fleet import load_fleet
from sparsemote.tracking.model import Standing
from tests.support.live_field import read_back

WATCH = {"network.nodes": 3, "selection": {"tolerance": 0.5, "alarm_below": 0, "heartbeat": 10}}


@pytest.fixture
def field(make_field):
    field = make_field(WATCH, learns=True, scenario="lora-thirty")
    field.values = [4, 5, 6]
    field.sense = lambda node, now_ms: field.values[node]
    field.power_on()
    field.start_sink()
    field.run(13)
    return field


def restart(field, changes=()):
    field.kill_sink()
    field.fleet = load_fleet("lora-thirty", WATCH | dict(changes))
    field.start_sink()


def table(field, name):
    return read_back(field.folder / f"{name}.csv")


def run_until_heard(field, node):
    field.senders.clear()
    while node not in field.senders:
        field.run(0.001)
    field.run(0.002)


def test_an_alarm_is_announced_before_its_round_ends_and_outlasts_a_restart(field):
    field.values[1], rounds = -0.2, field.sink.overview.rounds
    run_until_heard(field, 1)
    assert field.said("ALARM") == ["ALARM: node 2 reads -0.2, which is below 0."]
    assert field.sink.overview.rounds == rounds
    restart(field)
    assert field.said("ALARM")[1:] == ["ALARM: node 2 last read -0.2, which is below 0."]
    field.run(12)
    assert (len(field.said("ALARM")), list(field.sink.overview.alarms)) == (2, ["2"])
    field.kill_sink()
    field.values[1] = 0.1
    field.run(5)
    field.start_sink()
    field.run(6)
    assert field.said("ended") == ["The alarm has ended: node 2 reads 0.1."]
    assert not field.sink.overview.alarms


def test_quiet_is_told_from_dead(field):
    del field.nodes[0]
    field.values[1] = None
    field.run(12)
    standings = field.sink.overview.standings
    assert (standings["1"], standings["2"], standings["3"] <= Standing.QUIET) == (
        Standing.OVERDUE,
        Standing.NO_READING,
        True,
    )
    assert table(field, "lapsed").iloc[-1].tolist() == [1, 1, 0]
    assert len(field.said("Node 1 has missed")) == len(field.said("Node 2 reports, but")) == 1
    assert not field.said("No reading")
    field.values[1] = 5
    field.run(2)
    assert field.said("Node 2 gives readings again")


def test_bands_outlast_a_restart_but_not_one_that_a_node_has_left_unheard(field):
    field.kill_sink()
    field.values[0], before = 9, len(table(field, "lapsed"))
    field.run(6)
    field.start_sink()
    field.run(8)
    lapsed, errors = table(field, "lapsed")[before:], (table(field, "estimates")[before:] - field.values).abs()
    assert lapsed.iloc[0].sum() >= 2
    assert not ((errors > 0.5) & (lapsed == 0)).any(axis=None)
    run_until_heard(field, 2)
    field.run(1)
    restart(field)
    field.run(7)
    assert table(field, "readings")["3"].iloc[-6:].isna().all()
    assert table(field, "lapsed")["3"].iloc[-1] == 0


def test_a_kill_as_an_answer_leaves_does_not_bring_the_old_band_back(field):
    field.values[0], exchange = 9, field.sink.exchange

    def dying(*heard):
        if sending := exchange(*heard):
            field.sink.idle_ms = lambda: field.kill_sink() or 0
        return sending

    field.sink.exchange, before = dying, len(table(field, "lapsed"))
    run_until_heard(field, 0)
    field.start_sink()
    field.run(9)
    wrong = (table(field, "estimates")["1"] - 9).abs() > 0.5
    assert not (wrong & (table(field, "lapsed")["1"] == 0))[before + 1 :].any()


def test_a_report_after_the_round_has_closed_raises_its_alarm_and_renews_its_band(field):
    """The node's slot was given when the round stayed open for longer."""
    run_until_heard(field, 2)
    field.run(1)
    restart(field, {"protocol.deadline_s": 60})
    field.run(5)
    field.values[2] = -7
    field.run(3)
    assert field.said("ALARM: node 3 reads -7")
    assert field.said("node 3 came late")
    assert table(field, "estimates")["3"].iloc[-1] == pytest.approx(-7, abs=0.5)


def test_the_terms_change_without_flashing(field):
    restart(field, {"selection": {"alarm_above": 5.5}})
    field.run(11)
    assert field.said("ALARM") == ["ALARM: node 3 reads 6, which is above 5.5."]
    assert not field.said("missed")
    restart(field, {"selection": {}})
    field.run(38)
    assert table(field, "readings").iloc[-1].tolist() == field.values
    assert table(field, "lapsed").iloc[-1].isna().all()


def test_a_folder_of_format_2_goes_on_with_its_rounds_and_its_alarm(field):
    field.kill_sink()
    before = table(field, "lapsed")
    with closing(sqlite3.connect(field.folder / "sink.db")) as state, state:
        notes = json.loads(state.execute("SELECT json FROM notes").fetchone()[0])
        notes = {key: notes[key] for key in ("columns", "last_heard", "session", "time", "books", "tables")}
        notes["alarms"] = {"raised": {"2": -0.2}, "untold": ["Node 3 gives readings again."], "lapses": {}}
        state.execute("UPDATE notes SET json = ?", [json.dumps(notes)])
        for number, text in state.execute("SELECT number, json FROM rounds").fetchall():
            state.execute("UPDATE rounds SET json = ? WHERE number = ?", [json.dumps(json.loads(text)[:6]), number])
        state.execute("PRAGMA user_version = 2")
    (field.folder / "lapsed.csv").unlink()
    field.start_sink()
    assert (list(field.sink.overview.alarms), len(field.said("gives readings again"))) == (["2"], 1)
    field.run(2)
    assert table(field, "lapsed")[: len(before)].equals(before)


def test_a_node_that_speaks_up_after_a_lawful_silence_pays_for_one_report(make_field):
    """The schedule reads one node a round and never this one, so its silence is many usual gaps long."""
    selection = {"tolerance": 0.5, "heartbeat": 30, "count": 1, "policy": "round-robin", "forbidden": [3]}
    field = make_field(WATCH | {"selection": selection}, learns=True, scenario="lora-thirty")
    values = [4, 5, 6]
    field.sense = lambda node, now_ms: values[node]
    field.power_on()
    field.start_sink()
    field.run(6)
    run_until_heard(field, 2)
    field.run(20)
    assert table(field, "readings")["3"].iloc[-15:].isna().all()
    values[2], before = 9, field.sink._books.reports[2]
    field.run(2)
    assert field.sink._books.reports[2] - before == table(field, "readings")["3"].iloc[-3:].count() > 0
