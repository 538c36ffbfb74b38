"""A star's list of nodes can change while its folder goes on. One that leaves keeps its columns, after the others."""

import math
from dataclasses import replace

from sparsemote.live.state import Round, State

_PER_NODE = ("estimates.csv", "std.csv", "selected.csv", "readings.csv", "lapsed.csv")


def folder_ids(state: State) -> list[str]:
    return list(state.notes["columns"]["selected.csv"][1:])


def change_roll(state: State, ids: list[str], age_ms: int) -> None:
    """Put these nodes first in every round that is stored. The batteries of new ones are taken as fitted now."""
    before = folder_ids(state)
    after = list(dict.fromkeys([*ids, *before]))
    places = [before.index(name) if name in before else None for name in after]
    moved = {place: node for node, place in enumerate(places)}

    def arranged(cells: list[float], absent: float = math.nan) -> list[float]:
        return [absent if place is None or place >= len(cells) else cells[place] for place in places]

    def rearranged(round_: Round) -> Round:
        statuses = [replace(status, node=moved[status.node], parent=None) for status in round_.statuses]
        readings, estimates, std = map(arranged, (round_.readings, round_.estimates, round_.std))
        standings = round_.standings and arranged(round_.standings)
        cells = Round(round_.time_ms, arranged(round_.selected, 0), readings, estimates, std, statuses, standings)
        return replace(cells, alarms=round_.alarms, late=round_.late, low=round_.low)

    state.rewrite(rearranged)
    notes, books = state.notes, state.notes["books"]
    notes["columns"] |= {name: ["time", *after] for name in _PER_NODE if name in notes["columns"]}
    notes["books"] = {"fitted_ms": arranged(books["fitted_ms"], age_ms), "reports": arranged(books["reports"], 0)}
    if cut := notes.get("open"):
        cut |= {"selected": arranged(cut["selected"], 0), "readings": arranged(cut["readings"])}
