"""The latest state of the network, for the outputs and for callers of `live_sink`."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime

from sparsemote.live.archive import Archive
from sparsemote.live.fleet import Fleet
from sparsemote.live.state import Round, date_of
from sparsemote.sink.station import NodeStatus
from sparsemote.tracking.model import Standing

_MOST_RECALLED = 1024  # rounds: no node of a star is left alone for longer


@dataclass(frozen=True)
class Values:
    """Of one quantity in one round, by node id. What is not known is NaN."""

    readings: dict[str, float] = field(default_factory=dict)
    estimates: dict[str, tuple[float, float]] = field(default_factory=dict)  # with their deviations
    standings: dict[str, Standing] = field(default_factory=dict)  # if the nodes watch
    alarms: dict[str, float] = field(default_factory=dict)  # that stand now, each with the reading that raised it


@dataclass
class Overview:
    """Dictionaries are by node id. Its members are replaced and never changed, so a shallow copy is a snapshot."""

    ids: list[str]
    quantities: dict[str, Values]  # by name; none unless the signal is a field
    hardware: str = ""  # that the days left assume
    rounds: int = 0  # written since the sink was started
    number: int = 0  # of the last round in the folder, from 1
    time: datetime | None = None  # of that round
    last_heard: dict[str, datetime] = field(default_factory=dict)
    statuses: dict[str, NodeStatus] = field(default_factory=dict)  # each node's latest
    days_left: dict[str, float] = field(default_factory=dict)  # by the books, if the scenario gives the batteries
    late: list[str] = field(default_factory=list)
    low: list[str] = field(default_factory=list)  # whose batteries are
    passed: bool = True  # the nodes' results agree with the float reference

    @property
    def readings(self) -> dict[str, float]:
        """This and the next three are of the first quantity."""
        return self._first.readings

    @property
    def estimates(self) -> dict[str, tuple[float, float]]:
        return self._first.estimates

    @property
    def standings(self) -> dict[str, Standing]:
        return self._first.standings

    @property
    def alarms(self) -> dict[str, float]:
        return self._first.alarms

    @property
    def _first(self) -> Values:
        return next(iter(self.quantities.values()), Values())

    def snapshot(self) -> "Overview":
        return copy(self)

    def add(self, round_: Round) -> None:
        """The round after the last."""
        self.number += 1
        self.time, self.late, self.low = date_of(round_.time_ms), round_.late, round_.low
        self.quantities = {name: self._values(round_, place, name) for place, name in enumerate(self.quantities)}
        statuses = self._statuses(round_)
        self.statuses = self.statuses | statuses
        self.last_heard = self.last_heard | dict.fromkeys(statuses, self.time)

    def set_alarms(self, alarms: dict[str, dict[str, float]]) -> None:
        """By quantity. One is raised as soon as its report comes, which is before the round ends."""
        self.quantities = {name: replace(each, alarms=alarms.get(name, {})) for name, each in self.quantities.items()}

    def recall(self, archive: Archive, number: int) -> None:
        """Make a new overview what it was after that round."""
        self.number = max(number - 1, 0)
        for round_ in archive.rounds(self.number, number):
            self.add(round_)
        for earlier in range(number - 1, max(number - _MOST_RECALLED, 0), -1):
            if len(self.statuses) == len(self.ids):
                break
            [round_] = archive.rounds(earlier - 1, earlier)
            statuses = self._statuses(round_)
            self.statuses = statuses | self.statuses
            self.last_heard = dict.fromkeys(statuses, date_of(round_.time_ms)) | self.last_heard

    def _statuses(self, round_: Round) -> dict[str, NodeStatus]:
        return {self.ids[status.node]: status for status in round_.statuses if status.node < len(self.ids)}

    def _values(self, round_: Round, place: int, name: str) -> Values:
        """A round may hold more nodes than the overview: those that have left."""
        cells, ids = slice(place, None, len(self.quantities)), self.ids
        standings = zip(ids, round_.standings[cells], strict=False)
        return Values(
            dict(zip(ids, round_.readings[cells], strict=False)),
            dict(zip(ids, zip(round_.estimates[cells], round_.std[cells], strict=True), strict=False)),
            {node: Standing(int(each)) for node, each in standings if not math.isnan(each)},
            round_.alarms.get(name, {}),
        )


def new_overview(fleet: Fleet) -> Overview:
    return Overview(fleet.ids, {each.name: Values() for each in fleet.quantities}, fleet.deployment.power.hardware)


Watcher = Callable[[Overview, str], None]  # the text is news, or empty when a round has been written
