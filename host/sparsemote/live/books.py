"""The battery books: how long each battery has been in, and how many reports it was asked for."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparsemote.arrays import Floats
from sparsemote.data.text import read_text
from sparsemote.errors import InputError, some
from sparsemote.selection.lifetime import Budget

NEW_BATTERIES_FILE = "new-batteries.txt"
_SHORT_RECORD = 1000  # rounds


@dataclass
class Books:
    """A node an entry. They count rounds and not joules, so a scenario's corrected figures apply to the past too."""

    fitted_ms: list[int]  # as the timekeeper's `age_ms`
    reports: list[int]

    def charge(self, nodes: list[int], reports: int = 1) -> None:
        for node in nodes:
            self.reports[node] += reports

    def renew(self, nodes: list[int], age_ms: int) -> None:
        for node in nodes:
            self.fitted_ms[node], self.reports[node] = age_ms, 0

    def postpone(self, since_ms: int, by_ms: int) -> None:
        """The batteries that were fitted since then were fitted this much later."""
        self.fitted_ms = [time_ms + by_ms if time_ms >= since_ms else time_ms for time_ms in self.fitted_ms]

    def rounds(self, age_ms: int, period_ms: int) -> Floats:
        """That each battery has been through before the one that begins then."""
        return np.array([max(age_ms - 1 - fitted_ms, 0) // period_ms for fitted_ms in self.fitted_ms], float)

    def left_j(self, budget: Budget, rounds: Floats) -> Floats:
        nodes = len(budget.battery_j)  # any after them have left
        spent_j = rounds[:nodes] * budget.idle_j + np.array(self.reports[:nodes]) * budget.cost_j
        return np.asarray(np.maximum(budget.battery_j - spent_j, 0))

    def rounds_left(self, budget: Budget, rounds: Floats, usual_share: float) -> Floats:
        """If each node goes on reporting as often as it has. One with a short record is taken to be like the others."""
        nodes = len(budget.battery_j)
        shares = (np.array(self.reports[:nodes]) + usual_share * _SHORT_RECORD) / (rounds[:nodes] + _SHORT_RECORD)
        return np.asarray(self.left_j(budget, rounds) / (budget.idle_j + shares * budget.cost_j))


def read_new_batteries(path: Path, ids: list[str]) -> list[int]:
    """The nodes that the user's note names, a line each or between commas. `all` stands for every node."""
    names = list(filter(None, (name.strip().strip('"') for name in re.split(r"[,;\t\r\n]", read_text(path, 10**6)))))
    if unknown := [name for name in names if name not in ids and name.lower() != "all"]:
        raise InputError(f"{path} names {some(unknown)}, but the nodes are {some(ids)}: give an id a line, or `all`")
    if not names:
        raise InputError(f"{path} names no node: give an id a line, or `all`")
    return [node for node, name in enumerate(ids) if name in names or not set(names) <= set(ids)]
