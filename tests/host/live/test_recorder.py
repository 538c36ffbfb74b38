"""Restarts, the host's clock, the battery books, and what the sink says."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sparsemote import InputError
from tests.support.live_field import DAY_MS, HOUR_MS, START_MS, read_back
from tests.support.traces import packets

YEAR_MS = 365 * DAY_MS


def times(field):
    return read_back(field.folder / "readings.csv").index.to_numpy()


def test_a_restart_needs_no_table_and_no_joining(make_field):
    field = make_field(learns=True)
    field.power_on()
    field.start_sink()
    field.run(26)
    heard = field.sink.overview.last_heard
    field.kill_sink()
    for table in field.folder.glob("*.csv"):
        table.unlink()
    field.news.clear()
    field.run(1)
    field.start_sink()
    assert field.sink.overview.last_heard == heard
    field.run(2)
    field.assert_whole()
    assert not field.said("join")
    assert read_back(field.folder / "readings.csv").count(axis=1).tolist() == [5] * 24 + [3] * 4  # it has not forgotten


def test_a_kill_within_a_round_keeps_the_readings_so_far(field):
    while len(field.arrived) < 11:
        field.run(0.0005)
    assert field.sink.overview.rounds == 3
    field.reboot_host()
    field.start_sink()
    field.run(1.5)
    field.assert_whole()
    assert read_back(field.folder / "readings.csv").count(axis=1).tolist() == [3, 3, 3, 2, 3]


def test_a_second_sink_is_refused_in_this_process_and_in_another(field, make_field):
    with pytest.raises(InputError, match="another sink"):
        make_field().start_sink()
    probe = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN EXCLUSIVE')"
    other = subprocess.run([sys.executable, "-c", probe, field.folder / "sink.db"], capture_output=True, text=True)
    assert "locked" in other.stderr
    field.run(1)
    field.assert_whole()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("readings.csv", "mine", "no sink's"),
        ("sink.db", "not a database " * 20, "cannot use"),
        ("sink.json", "{", "cannot read"),
        ("sink.json", '{"format": 7}', "format"),
    ],
)
def test_another_folder_is_refused_and_left_alone(make_field, name, text, message):
    field = make_field()
    field.folder.mkdir()
    (field.folder / name).write_text(text)
    with pytest.raises(InputError, match=message):
        field.start_sink()
    assert [(path.name, path.read_text()) for path in field.folder.iterdir()] == [(name, text)]


def test_other_nodes_and_a_later_format_are_refused(field, make_field):
    field.kill_sink()
    with pytest.raises(InputError, match="other nodes"):
        make_field({"network.nodes": 6}).start_sink()
    with closing(sqlite3.connect(field.folder / "sink.db")) as database:
        database.execute("PRAGMA user_version = 4")
    with pytest.raises(InputError, match="later sparsemote"):
        field.start_sink()


@pytest.mark.parametrize("error_ms", [-START_MS, -HOUR_MS, HOUR_MS, 10 * YEAR_MS])
@pytest.mark.parametrize("when", ["running", "stopped", "booting"])
def test_once_the_clock_is_right_again_so_is_every_row(field, error_ms, when):
    if when != "running":
        {"stopped": field.kill_sink, "booting": field.reboot_host}[when]()
        field.run(1.3)
    field.clock_error_ms = error_ms
    if when != "running":
        field.start_sink()
    field.run(7)
    assert (np.diff(times(field)) > 0).all()
    before = len(field.arrived)
    field.clock_error_ms = 0
    field.run(3)
    field.assert_whole()
    assert before > 9
    assert len(field.arrived) == before + 9
    assert not (field.folder / "edited").exists()


def test_a_folder_that_is_begun_in_1970_is_dated_when_the_clock_is_set(make_field):
    field = make_field()
    field.clock_error_ms = -START_MS
    field.power_on()
    field.start_sink()
    field.run(2)
    assert field.said("has not been set")
    field.clock_error_ms = 0
    field.run(1)
    field.assert_whole()
    assert field.said("The last 2 rounds move")
    assert min(field.sink.overview.last_heard.values()).year == 2027


def test_rows_stay_put_under_a_clock_that_has_run_for_a_day(make_field):
    field = make_field({"protocol.period_s": 6 * 3600})
    field.power_on()
    field.start_sink()
    field.run(6)
    kept = (field.folder / "readings.csv").read_text()
    field.clock_error_ms = -20 * HOUR_MS
    field.run(3)
    field.assert_whole()
    assert field.said("clock is behind the tables")
    assert (field.folder / "readings.csv").read_text().startswith(kept)


def test_the_tables_close_up_with_a_clock_that_stays_behind(make_field):
    field = make_field({"protocol.period_s": 6 * 3600})
    field.start_sink()
    field.run(6)
    field.clock_error_ms = -300_000
    field.run(24)
    steps_s = np.diff(times(field)) / 1000 - 6 * 3600
    assert steps_s.min() == pytest.approx(-86 / 4, abs=1.5)
    assert steps_s.sum() == pytest.approx(-300, abs=1)


def test_a_jump_forward_out_of_the_blue_leaves_a_gap(field):
    field.clock_error_ms = HOUR_MS
    field.run(2)
    assert (np.diff(times(field)) / 60_000).tolist() == [10, 10, 70, 10]


@pytest.fixture
def on_batteries(make_field, tmp_path):
    """With no idle cost, 75 rounds of two reports can be paid for, and 0.9 of that is promised."""

    def make(idle_j, clock_error_ms=0):
        rows = "".join(f"{node},{10 * node},1,{idle_j}\n" for node in range(1, 6))
        (tmp_path / "nodes.csv").write_text("id,battery_j,cost_j,idle_j\n" + rows)
        changes = {"network.positions": tmp_path / "nodes.csv", "selection.policy": "lifetime", "selection.count": 2}
        field = make_field(changes)
        field.clock_error_ms = clock_error_ms
        field.power_on()
        field.start_sink()
        return field

    return make


def asked(field):
    return read_back(field.folder / "selected.csv")


def test_a_lifetime_promise_outlasts_restarts(on_batteries):
    field = on_batteries(0)
    for _ in range(4):
        field.run(17)
        field.reboot_host()
        field.start_sink()
    assert asked(field).sum(axis=1).tolist() == [2] * 68
    assert (asked(field).sum() <= [10, 20, 30, 40, 50]).all()


@pytest.mark.parametrize("errors_ms", [(0, -START_MS, 0), (-START_MS, 0), (-START_MS, -START_MS, 0)])
def test_a_round_in_1970_books_no_years(on_batteries, errors_ms):
    field = on_batteries(0.01, errors_ms[0])
    for field.clock_error_ms in errors_ms:
        field.reboot_host()
        field.start_sink()
        field.run(2.5)
    assert asked(field).sum(axis=1).tolist()[-2:] == [2, 2]
    assert not field.said("empty")


def test_empty_books_are_announced_and_new_batteries_can_be_booked(on_batteries):
    field = on_batteries(0.01)
    field.run(2)
    field.reboot_host()
    field.nodes.clear()
    field.run(6000)  # the largest battery idles for 5,000
    field.power_on()
    field.start_sink()
    field.run(2)
    assert field.said("By the sink's books, the battery of node")
    assert read_back(field.folder / "readings.csv").iloc[-1].count() == 2  # since the books may be wrong
    note = field.folder / "new-batteries.txt"
    assert field.said(str(note))
    note.write_text("4\nsix\n")
    field.run(2)
    assert len(field.said("names 'six'")) == 1
    note.write_text("\ufeff4\r\n5", "utf-8")
    field.run(3)
    assert asked(field).iloc[-1].tolist() == [0, 0, 0, 1, 1]
    assert not note.exists()
    assert field.sink.overview.readings["5"] > 0


def test_batteries_fitted_while_the_host_was_off_are_not_charged_for_that(on_batteries):
    field = on_batteries(0.01)
    field.run(2)
    field.reboot_host()
    field.nodes.clear()
    field.run(6000)
    (field.folder / "new-batteries.txt").write_text("all")
    field.clock_error_ms = -START_MS
    field.start_sink()
    field.run(1)
    field.clock_error_ms = 0
    field.run(3)
    assert asked(field).sum(axis=1).tolist()[-2:] == [2, 2]
    assert not field.said("empty")


@pytest.mark.parametrize("trouble", ["off", "strangers", "died", "noise", "sensors"])
def test_a_sink_that_gets_no_readings_says_why_and_not_in_every_round(make_field, trouble):
    field = make_field()
    field.start_sink()
    if trouble in ("strangers", "died", "sensors"):
        field.power_on(key=bytes(32) if trouble == "strangers" else None)
    if trouble == "sensors":
        field.sense = lambda node, now_ms: None
    if trouble == "died":
        field.run(1)
        field.nodes.clear()
    for _ in range(9):
        field.sink.exchange(b"\xf0\x0f" * (trouble == "noise"))
        field.run(1)
    reason = {
        "off": "nobody has joined",
        "strangers": "another key",
        "died": "do not answer",
        "noise": "baud rate",
        "sensors": "Check their sensors",
    }[trouble]
    said = field.said("No readings for")
    assert said[-1].startswith("No readings for 8 rounds")
    assert reason in said[-1]
    assert len(said) == 4


def test_a_sink_names_the_nodes_that_it_hears_in_the_released_wire_format(make_field):
    trace = (Path(__file__).parents[2] / "fixtures" / "v1" / "run" / "trace.pcapng").read_bytes()
    field = make_field()
    field.start_sink()
    for wire in [wire for station, _, wire in packets(trace) if station == 1] * 2:
        field.sink.exchange(wire)
    field.run(3)
    assert field.said("Node") == [f"Node {field.fleet.ids[1]} runs the firmware of an earlier release. Flash it again."]
    assert "earlier release" in field.said("No readings for")[-1]


def test_the_status_table_has_each_nodes_parent_and_link(field):
    last = pd.read_csv(field.folder / "status.csv").groupby("node").last()
    assert set(last["parent"]) == {"sink"}
    assert set(last["link_quality"].dropna()) == {1}
