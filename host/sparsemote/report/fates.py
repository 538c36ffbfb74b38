"""What became of each node in each round of a run: whether its reading arrived and, if not, why."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemote.arrays import Flags, Floats, Indices
from sparsemote.data.nodes import node_indices
from sparsemote.network.topology import stranded

Codes = NDArray[np.uint8]  # a `Fate` for each round and node


class Fate(IntEnum):
    """From EMPTY on, something was wrong. A node that is dead or cut off is so whether it was asked or not."""

    UNASKED = 0
    READ = 1
    EMPTY = 2
    OFF = 3
    NO_LINK = 4
    PARTED = 5
    RELAY_DEAD = 6
    SINK_OFF = 7
    JOINING = 8
    UNHEARD = 9
    COLLIDED = 10
    LOST = 11
    NO_READING = 12


DEAD, CUT_OFF, MISSED, SENSOR = "dead", "cut off", "reading lost", "no reading"
FATES = {  # the kind of trouble, and its cause
    Fate.UNASKED: ("", "not asked"),
    Fate.READ: ("", "read"),
    Fate.EMPTY: (DEAD, "the battery was empty"),
    Fate.OFF: (DEAD, "a fault cut the power"),
    Fate.NO_LINK: (CUT_OFF, "no link leads there and back"),
    Fate.PARTED: (CUT_OFF, "a fault broke the links"),
    Fate.RELAY_DEAD: (CUT_OFF, "every path led through a dead node"),
    Fate.SINK_OFF: (CUT_OFF, "the sink was off"),
    Fate.JOINING: (MISSED, "the node had booted, and had not answered since"),
    Fate.UNHEARD: (MISSED, "the request did not reach the node"),
    Fate.COLLIDED: (MISSED, "the node's frames collided in that round"),
    Fate.LOST: (MISSED, "the report did not arrive in time"),
    Fate.NO_READING: (SENSOR, "the sensor gave none, or one out of range"),
}


@dataclass(frozen=True)
class Witnessed:
    """Each has a row a round and a column a node."""

    asked: Flags
    charged: Flags
    alive: Flags
    present: Flags  # alive, and did not boot in this round
    sampled: Flags
    reported: Flags  # sampled, and the sensor gave a reading
    arrived: Flags  # at the sink or, without one, at most of the nodes that had a result


def fates(
    seen: Witnessed, frames: pd.DataFrame, starts_ms: Indices, delivery: Floats, ids: list[str], faults: list[Any]
) -> Codes:
    """`faults` are the tables of the summary's settings. The first cause that applies is given."""
    collided, spoiled = np.zeros((len(starts_ms), len(delivery)), bool), frames[frames["collisions"] > 0]
    collided[np.searchsorted(starts_ms, spoiled["start_ms"], "right") - 1, spoiled["station"]] = True
    cut_off, rounds = _cut_off(seen.alive, delivery, ids, faults), np.arange(1, len(starts_ms) + 1)[:, None]
    booted, answered = (np.maximum.accumulate(rounds * flags) for flags in (~seen.present, seen.sampled))
    causes: list[tuple[Flags, Fate | Codes]] = [
        (seen.arrived, Fate.READ),
        (~seen.charged, Fate.EMPTY),
        (~seen.alive, Fate.OFF),
        (cut_off > 0, cut_off),
        (seen.reported & collided[:, : len(ids)], Fate.COLLIDED),
        (seen.reported, Fate.LOST),
        (seen.sampled, Fate.NO_READING),
        (seen.asked & (booted > answered), Fate.JOINING),
        (seen.asked, Fate.UNHEARD),
    ]
    found = np.zeros(seen.asked.shape, np.uint8)
    for applies, fate in reversed(causes):
        np.copyto(found, fate, "unsafe", applies)
    return found


def tally(codes: pd.DataFrame) -> pd.DataFrame:
    """A row a node and a column a fate: in how many rounds it met that."""
    counts = [np.bincount(own, minlength=len(Fate)) for own in codes.to_numpy().T]
    return pd.DataFrame(counts, codes.columns, list(Fate))


def _cut_off(alive: Flags, delivery: Floats, ids: list[str], faults: list[dict[str, Any]]) -> Codes:
    """The paths are searched again only when a node dies or returns, or a fault begins or ends."""
    faults = [fault for fault in faults if fault["kind"] in ("partition", "one-way", "sink-loss")]
    active = np.zeros((len(alive), len(faults)), bool)
    for flags, fault in zip(active.T, faults, strict=True):
        flags[fault["from_round"] : fault["until_round"]] = True
    states, has_sink = np.hstack([alive, active]), len(delivery) > len(ids)
    changes = np.flatnonzero(np.append(True, (states[1:] != states[:-1]).any(axis=1)))
    found, never = np.zeros(alive.shape, np.uint8), stranded(delivery, has_sink)
    for first, until in zip(changes, [*changes[1:], len(alive)], strict=True):
        now = [fault for fault, on in zip(faults, active[first], strict=True) if on]
        links, up = _unbroken(delivery > 0, ids, now), np.append(alive[first], [True] * has_sink).astype(bool)
        causes = {
            Fate.NO_LINK: never,
            Fate.SINK_OFF: np.full_like(never, any(fault["kind"] == "sink-loss" for fault in now)),
            Fate.PARTED: stranded(links, has_sink) if now else never,
            Fate.RELAY_DEAD: never if up.all() else stranded(links & up & up[:, None], has_sink),
        }
        found[first:until] = np.select(list(causes.values()), list(causes))
    return found


def _unbroken(links: Flags, ids: list[str], faults: list[dict[str, Any]]) -> Flags:
    def named(names: list[str]) -> Flags:
        return np.isin(np.arange(len(links)), node_indices("a fault", names, ids))

    for fault in faults:
        if fault["kind"] == "partition":
            inside = named(fault["nodes"])
            links = links & (inside[:, None] == inside)
        elif fault["kind"] == "one-way":
            links = links & ~(named(fault["nodes"])[:, None] & (named(fault["unheard_by"]) | (not fault["unheard_by"])))
    return links
