"""The news of nodes that watch. Alarms are kept in the state's notes, so none is lost or forgotten at a restart."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparsemote.live.fleet import Fleet
from sparsemote.live.health import News
from sparsemote.sink.bands import Alarm, Bands
from sparsemote.sink.terms import ABOVE, BELOW, WITHIN
from sparsemote.tracking.model import Standing

_LAPSES = {
    Standing.OVERDUE: "Node {0} has missed its heartbeat. Its estimate has no guarantee, and it can raise no alarm.",
    Standing.NO_READING: "Node {0} reports, but its sensor gives {1}. Its estimate has no guarantee.",
}
_GAP = "A report of node {} came late. Up to {} of its estimates before it had no guarantee."


def raised_alarms(notes: dict[str, Any], fleet: Fleet) -> dict[str, dict[str, float]]:
    """By quantity and node id: the reading with which each standing alarm began."""
    return {each.name: dict(raised) for each, raised in zip(fleet.quantities, _raised(notes), strict=False) if raised}


def _raised(notes: dict[str, Any]) -> list[dict[str, float]]:
    raised = notes.get("alarms", {}).get("raised", [])
    return [raised] if isinstance(raised, dict) else raised  # format 2 knew one quantity


class Alarms:
    def __init__(self, notes: dict[str, Any], fleet: Fleet, bands: Sequence[Bands]) -> None:
        """Before the bands, of which each quantity has one, take their first report."""
        self._ids, self._names, self._bands = fleet.ids, [each.name for each in fleet.quantities], bands
        earlier = _raised(notes)
        self._notes = notes.setdefault("alarms", {"untold": [], "lapses": {}})
        self._notes["raised"] = [{} for _ in bands]
        for place, raised in enumerate(earlier):
            terms, sides = bands[place].terms, bands[place].sides
            for node, name in enumerate(self._ids):
                if (reading := raised.get(name)) is not None:
                    sides[node] = terms.sides(np.rint(reading / terms.step))
                    self._note(place, Alarm(node, int(sides[node]), reading), "last read")

    def note_reports(self) -> bool:
        """Return whether any has come since the last call. Its node is then about to get new bands."""
        if not any(bands.unsaved for bands in self._bands):
            return False
        gaps: dict[str, int] = {}
        for place, bands in enumerate(self._bands):
            for news in bands.news:
                if isinstance(news, Alarm):
                    self._note(place, news, "reads")
                else:
                    gaps[self._ids[news.node]] = max(news.rounds, gaps.get(self._ids[news.node], 0))
            bands.news, bands.unsaved = [], False
        self._notes["untold"] += [("news", name, _GAP.format(name, rounds)) for name, rounds in gaps.items()]
        return True

    def note_round(self, standings: list[int], heard: dict[str, int]) -> None:
        """Only of nodes that have ever been heard. A node stands as its worst quantity does."""
        lapses = self._notes["lapses"]
        for name, own in zip(self._ids, np.reshape(standings, (len(self._ids), -1)).tolist(), strict=True):
            standing = Standing(max(own))
            if standing in _LAPSES and name in heard and lapses.get(name) != standing:
                lapses[name] = standing
                lacking = [quantity for quantity, each in zip(self._names, own, strict=True) if each == standing]
                nothing = "nothing" if lacking == self._names else f"no {' or '.join(lacking)}"
                self._notes["untold"].append(("news", name, _LAPSES[standing].format(name, nothing)))
            elif standing == Standing.REPORTED and lapses.pop(name, None):
                self._notes["untold"].append(("news", name, f"Node {name} gives readings again."))

    def take_untold(self) -> list[News]:
        """If the sink is killed before its next commit, they are told again. Format 2 kept only their text."""
        untold, self._notes["untold"] = self._notes["untold"], []
        return [("news", None, each) if isinstance(each, str) else tuple(each) for each in untold]

    def _note(self, place: int, alarm: Alarm, verb: str) -> None:
        name, terms, raised = self._ids[alarm.node], self._bands[place].terms, self._notes["raised"][place]
        reads = f"node {name} {verb} {alarm.reading:.6g}" + f" for {self._names[place]}" * (len(self._names) > 1)
        if alarm.side == WITHIN:
            raised.pop(name, None)
            text = f"The alarm has ended: {reads}."
        else:
            raised[name] = alarm.reading
            word, limit = {BELOW: ("below", terms.alarm_below), ABOVE: ("above", terms.alarm_above)}[alarm.side]
            text = f"ALARM: {reads}, which is {word} {limit:g}."
        self._notes["untold"].append(("alarm", name, text))
