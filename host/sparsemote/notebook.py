"""`Tracker`: the sink's tracker, for readings that a user gathers in some other way."""

from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparsemote.arrays import Floats, Indices
from sparsemote.emulator.signals import LARGEST_READING, sensor_step
from sparsemote.errors import InputError, some
from sparsemote.scenario.schema import MOST_NODES, Domain
from sparsemote.selection.policies import NO_NODES, Belief, Outlook, SdpPolicy
from sparsemote.sink.build import build_tracker
from sparsemote.sink.core import Silence
from sparsemote.threads import one_thread
from sparsemote.tracking.model import Estimate, Model
from sparsemote.tracking.tracker import Learning


class Tracker:
    """Follows a field from a few readings a round: `fit` once, and then `select`, `observe` and `estimate` in turn.

    `domain` overrules what it infers of the quantity: "unbounded", "non-negative", "degrees" or "radians".
    """

    def __init__(self, domain: Domain | None = None) -> None:
        if domain not in (None, *get_args(Domain)):
            raise InputError(f"domain must be one of {', '.join(get_args(Domain))}, not {domain!r}")
        self._domain = domain
        self._nodes: pd.Index = pd.Index([])
        self._belief: Belief | None = None  # of the round that has begun
        self._asked = NO_NODES
        self._estimate: Estimate | None = None

    @one_thread()
    def fit(self, history: pd.DataFrame | ArrayLike) -> Self:
        """Start again from these evenly spaced rows, which have a column for each node and NaN for no reading."""
        table = history if isinstance(history, pd.DataFrame) else pd.DataFrame(_numbers(history, "history"))
        if texts := [str(name) for name, kind in table.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]:
            raise InputError(f"column {some(texts)} holds no numbers: drop it, or make the times the index")
        if not (2 <= table.shape[1] <= MOST_NODES and table.columns.is_unique):
            raise InputError(f"history needs a column for each of 2 to {MOST_NODES} nodes, and no name twice")
        if isinstance(table.index, pd.DatetimeIndex) and not table.index.is_monotonic_increasing:
            raise InputError("history's rows must run from the oldest to the newest: call sort_index() on it")
        rows, nodes = _numbers(table.astype(float), "history"), table.shape[1]
        if np.isnan(rows).all():
            raise InputError("history has no reading: give it one row at least")
        step = sensor_step(rows, len(rows), "tracker")
        model = Model(nodes, np.eye(nodes), np.zeros(nodes), step, "tracker", domain=self._domain)
        self._tracker, self._silence = build_tracker(model, rows), Silence(nodes)
        self._nodes, self._belief, self._asked, self._estimate = table.columns, None, NO_NODES, None
        return self

    @one_thread()
    def select(self, count: int, *, required: Iterable[Hashable] = (), forbidden: Iterable[Hashable] = ()) -> list[Any]:
        """The `count` nodes that are best read in the coming round; or all, until it has seen enough rows to learn."""
        belief, first, able = self._foresee(), self._numbered(required), np.ones(len(self._nodes), bool)
        able[self._numbered(forbidden)] = False
        if not able[first].all():
            raise InputError("a node is both required and forbidden; keep one")
        if not isinstance(count, Integral) or not max(1, len(first)) <= count <= able.sum():
            raise InputError(f"count must be a whole number from {max(1, len(first))} to {able.sum()}, not {count!r}")
        if isinstance(self._tracker, Learning) and self._tracker.needs_everyone():
            self._asked = np.flatnonzero(able)
        else:
            able &= ~self._silence.resting(able, count)
            able[first] = True
            self._asked = np.sort(SdpPolicy(required=first).select(Outlook(belief, able, None), count))
        return list(self._nodes[self._asked])

    @one_thread()
    def observe(self, readings: "Mapping[Any, float] | pd.Series[float]") -> None:
        """End the round with these readings, by node. They may be of any nodes, or of none."""
        if not isinstance(readings, Mapping | pd.Series):
            raise InputError("readings must be a dict or a Series, from each node that was read to its reading")
        by_node = pd.Series(readings, dtype=object)
        if not by_node.index.is_unique:
            raise InputError("a round takes one reading of each node at most")
        by_node = by_node.dropna()
        nodes, values = self._numbered(by_node.index), _numbers(by_node.to_numpy(), "readings")
        self._foresee()
        self._silence.record(self._asked, nodes)
        self._estimate = self._tracker.observe(np.sort(nodes), values[np.argsort(nodes)])
        self._belief, self._asked = None, NO_NODES

    def estimate(self) -> pd.DataFrame:
        """Each node's `estimate` and its `std`, in the last round that was observed."""
        if not self._estimate:
            raise InputError("there is no round to estimate yet: call observe, with {} if no node was read")
        return pd.DataFrame({"estimate": self._estimate.values, "std": self._estimate.std}, self._nodes)

    def _foresee(self) -> Belief:
        if self._nodes.empty:
            raise InputError("the tracker knows no nodes yet: call fit first")
        self._belief = self._belief or self._tracker.predict()
        return self._belief

    def _numbered(self, names: Iterable[Hashable]) -> Indices:
        names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
        if unknown := [str(name) for name in names if name not in self._nodes]:
            raise InputError(f"there is no node {some(unknown)}: the nodes are {some(list(map(str, self._nodes)))}")
        return np.asarray(self._nodes.get_indexer(pd.Index(names)), np.intp)


def _numbers(values: ArrayLike, name: str) -> Floats:
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers, with NaN for no reading") from None
    if numbers.ndim > 2 or (np.abs(numbers) > LARGEST_READING).any():
        raise InputError(f"{name} must be numbers no larger than {LARGEST_READING:g}, with NaN for no reading")
    return numbers
