"""What reaches the outputs, and what other threads can read."""

import threading

import numpy as np
import pytest

from sparsemote import live_sink
from sparsemote.live import events
from tests.support.live_field import read_back

STAR = {"network.nodes": 3, "selection.count": 1, "selection.policy": "round-robin"}


class Keeper:
    def __init__(self, before_each=lambda: None):
        self.events, self.threads, self._before_each = [], set(), before_each

    def open(self, source):
        self.source = source

    def take(self, event):
        self._before_each()
        self.events.append(event)
        self.threads.add(threading.current_thread())

    def close(self, hurried):
        self.hurried = hurried


def told(field, kind):
    return [(event.node, event.node in getattr(event.overview, kind)) for event in field.events if event.kind == kind]


def test_a_stuck_output_and_a_broken_one_hold_up_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "_MOST_QUEUED", 4)
    all_done, said = threading.Event(), []
    stuck, broken = Keeper(all_done.wait), Keeper(lambda: 1 / 0)

    def watch(overview, news):
        said.append(news)
        if overview.rounds == 12:
            all_done.set()

    live_sink("desk-three", out=tmp_path, emulate=True, rounds=12, watch=watch, outputs=[stuck, broken])
    assert len(stuck.events) <= 6
    assert max(event.overview.number for event in stuck.events) == 12
    assert (stuck.hurried, threading.current_thread() in stuck.threads) == (False, False)
    assert sum("ZeroDivisionError" in news for news in said) == 1


def test_each_event_keeps_its_own_round_and_the_archive_is_read_while_the_sink_runs(tmp_path):
    series = []
    keeper = Keeper(lambda: series.append(list(keeper.source.archive.rounds())))
    live_sink("desk-three", out=tmp_path, emulate=True, rounds=20, outputs=[keeper])
    table = read_back(tmp_path / "estimates.csv")["2"]
    rounds = [event.overview for event in keeper.events if event.kind == "round"]
    assert [each.estimates["2"][0] for each in rounds] == pytest.approx(table.tolist())
    assert [round_.time_ms for round_ in series[-1]] == table.index.tolist()
    assert all(np.allclose([round_.estimates[1] for round_ in each], table.to_numpy()[: len(each)]) for each in series)


def test_rounds_are_found_by_their_time_and_an_overview_outlasts_a_restart(field):
    field.run(7)
    before, table = field.sink.overview, read_back(field.folder / "readings.csv")["3"]
    field.kill_sink()
    field.start_sink()
    after = field.sink.overview
    assert repr((after.time, after.estimates, sorted(after.statuses.items()))) == repr(
        (before.time, before.estimates, sorted(before.statuses.items()))
    )
    assert [field.sink.archive.before(time_ms) for time_ms in (0, table.index[4], table.index[4] + 1)] == [0, 4, 5]


@pytest.mark.parametrize("scenario", ["field-five", "lora-thirty"])
def test_a_dead_node_is_late_once_and_until_it_is_heard(make_field, scenario):
    field = make_field(STAR, learns=True, scenario=scenario)
    field.start_sink()
    field.power_on()
    field.run(6)
    assert {event.node for event in field.events if event.kind == "joined"} == {"1", "2", "3"}
    del field.nodes[1]
    field.run(12)
    assert told(field, "late") == [("2", True)]
    field.kill_sink()
    field.start_sink()
    assert field.sink.overview.late == ["2"]
    field.power_on(1)
    field.run(12)
    assert told(field, "late") == [("2", True), ("2", False)]


def test_a_battery_is_low_by_its_voltage_until_it_is_replaced(field):
    for field.battery_mv in (2500, 2300, 2500):  # it had 3000
        field.run(2)
    assert sorted(told(field, "low")) == [(name, True) for name in field.fleet.ids]
    (field.folder / "new-batteries.txt").write_text("2")
    field.run(3)
    assert field.sink.overview.low == ["1", "3", "4", "5"]
