"""The news of nodes that watch. Alarms are kept in the state's notes, so none is lost or forgotten at a restart."""

from typing import Any

import numpy as np

from sparsemote.live.health import News
from sparsemote.sink.bands import Alarm, Bands
from sparsemote.sink.terms import ABOVE, BELOW, WITHIN
from sparsemote.tracking.model import Standing

_LAPSES = {
    Standing.OVERDUE: "Node {} has missed its heartbeat. Its estimate has no guarantee, and it can raise no alarm.",
    Standing.NO_READING: "Node {} reports, but its sensor gives nothing. Its estimate has no guarantee.",
}
_GAP = "A report of node {} came late. Up to {} of its estimates before it had no guarantee."


class Alarms:
    def __init__(self, notes: dict[str, Any], ids: list[str], bands: Bands) -> None:
        """Before the bands take their first report."""
        self._ids, self._bands = ids, bands
        self._notes = notes.setdefault("alarms", {"raised": {}, "untold": [], "lapses": {}})
        earlier, self._notes["raised"] = self._notes["raised"], {}
        for node, name in enumerate(ids):
            if (reading := earlier.get(name)) is not None:
                bands.sides[node] = bands.terms.sides(np.rint(reading / bands.terms.step))
                self._note(Alarm(node, int(bands.sides[node]), reading), "last read")

    @property
    def raised(self) -> dict[str, float]:
        """The reading with which each standing alarm began, by node id."""
        return dict(self._notes["raised"])

    def note_reports(self) -> None:
        while self._bands.news:
            if isinstance(news := self._bands.news.pop(0), Alarm):
                self._note(news, "reads")
            else:
                name = self._ids[news.node]
                self._notes["untold"].append(("news", name, _GAP.format(name, news.rounds)))

    def note_round(self, standings: list[int], heard: dict[str, int]) -> None:
        """Only of nodes that have ever been heard."""
        lapses = self._notes["lapses"]
        for name, standing in zip(self._ids, map(Standing, standings), strict=True):
            if standing in _LAPSES and name in heard and lapses.get(name) != standing:
                lapses[name] = standing
                self._notes["untold"].append(("news", name, _LAPSES[standing].format(name)))
            elif standing == Standing.REPORTED and lapses.pop(name, None):
                self._notes["untold"].append(("news", name, f"Node {name} gives readings again."))

    def take_untold(self) -> list[News]:
        """If the sink is killed before its next commit, they are told again."""
        untold, self._notes["untold"] = self._notes["untold"], []
        return [("news", None, each) if isinstance(each, str) else tuple(each) for each in untold]  # format 2 kept text

    def _note(self, alarm: Alarm, verb: str) -> None:
        name, terms = self._ids[alarm.node], self._bands.terms
        reads = f"node {name} {verb} {alarm.reading:.6g}"
        if alarm.side == WITHIN:
            self._notes["raised"].pop(name, None)
            text = f"The alarm has ended: {reads}."
        else:
            self._notes["raised"][name] = alarm.reading
            word, limit = {BELOW: ("below", terms.alarm_below), ABOVE: ("above", terms.alarm_above)}[alarm.side]
            text = f"ALARM: {reads}, which is {word} {limit:g}."
        self._notes["untold"].append(("alarm", name, text))
