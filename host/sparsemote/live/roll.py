"""A star's list of nodes can change while its folder goes on. One that leaves keeps its columns, after the others."""

import math
from dataclasses import replace

from sparsemote.live.state import Round, State


def folder_ids(state: State) -> list[str]:
    return list(state.notes["columns"]["selected.csv"][1:])


def folder_quantities(state: State) -> list[str]:
    """Their names, if there are several. A single one may be given any."""
    return list(state.notes.get("quantities", []))


def change_roll(state: State, ids: list[str], age_ms: int) -> None:
    """Put these nodes first in every round that is stored. The batteries of new ones are taken as fitted now."""
    before, width = folder_ids(state), len(folder_quantities(state)) or 1
    after = list(dict.fromkeys([*ids, *before]))
    places = [before.index(name) if name in before else None for name in after]
    wide = [None if place is None else place * width + quantity for place in places for quantity in range(width)]
    moved = {place: node for node, place in enumerate(places)}

    def arranged(cells: list[float], order: list[int | None], absent: float = math.nan) -> list[float]:
        return [absent if place is None or place >= len(cells) else cells[place] for place in order]

    def rearranged(round_: Round) -> Round:
        return replace(
            round_,
            selected=arranged(round_.selected, places, 0),
            readings=arranged(round_.readings, wide),
            estimates=arranged(round_.estimates, wide),
            std=arranged(round_.std, wide),
            statuses=[replace(status, node=moved[status.node], parent=None) for status in round_.statuses],
            standings=round_.standings and arranged(round_.standings, wide),
        )

    state.rewrite(rearranged)
    notes, books = state.notes, state.notes["books"]
    notes["columns"] |= {name: ["time", *after] for name in notes["columns"] if name != "status.csv"}
    notes["books"] = {
        "fitted_ms": arranged(books["fitted_ms"], places, age_ms),
        "reports": arranged(books["reports"], places, 0),
    }
    if cut := notes.get("open"):
        cut |= {"selected": arranged(cut["selected"], places, 0), "readings": arranged(cut["readings"], wide)}
