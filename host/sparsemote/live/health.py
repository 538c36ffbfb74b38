"""Which nodes are late, and whose batteries are low. It is kept in the state's notes, so it outlasts a restart."""

from collections.abc import Collection, Iterator
from typing import Any

from sparsemote.live.events import Kind
from sparsemote.sink.core import SinkCore
from sparsemote.sink.station import NodeStatus

_LOW_SHARE = 0.1  # of a battery's energy, by the books
_LOW_VOLTS = 0.8  # of its highest: 1.28 V for an alkaline cell, 3.36 V for lithium-ion, 2.9 V for lithium-thionyl
_RECOVERED_VOLTS = 0.9  # a cold night must not raise the news each day

News = tuple[Kind, str | None, str]  # with the node, if it is about one, and the sentence


class Health:
    def __init__(self, notes: dict[str, Any], ids: list[str]) -> None:
        self._ids = ids
        self._notes = notes.setdefault("health", {"misses": {}, "highest_v": {}, "late": [], "low": {}})

    @property
    def late(self) -> list[str]:
        return [name for name in self._ids if name in self._notes["late"]]

    @property
    def low(self) -> list[str]:
        return [name for name in self._ids if name in self._notes["low"]]

    def note_round(self, core: SinkCore, asked: Collection[int], heard: Collection[int]) -> Iterator[News]:
        misses, late, expected = self._notes["misses"], self._notes["late"], {*asked, *core.absent().tolist()}
        for node, name in enumerate(self._ids):
            if node in heard:
                misses.pop(name, None)
                if name in late:
                    late.remove(name)
                    yield "late", name, f"Node {name} is heard again."
            elif node in expected:
                misses[name] = misses.get(name, 0) + 1
                if misses[name] >= core.late_after and name not in late:
                    late.append(name)
                    yield "late", name, f"Node {name} is late: it was expected in {misses[name]} rounds, and not heard."

    def note_volts(self, statuses: list[NodeStatus]) -> Iterator[News]:
        highest, low = self._notes["highest_v"], self._notes["low"]
        for name, volts in ((self._ids[status.node], status.battery_v) for status in statuses if status.battery_v > 0):
            highest[name] = max(volts, highest.get(name, 0))
            if volts < _LOW_VOLTS * highest[name] and name not in low:
                low[name] = "volts"
                yield "low", name, f"Node {name}'s battery is low: it has {volts:.2f} V, and had {highest[name]:.2f} V."
            elif volts > _RECOVERED_VOLTS * highest[name] and low.get(name) == "volts":
                del low[name]
                yield "low", name, f"Node {name}'s battery is no longer low: it has {volts:.2f} V."

    def note_books(self, shares_left: list[float]) -> Iterator[News]:
        low = self._notes["low"]
        for name, share in zip(self._ids, shares_left, strict=True):
            if share < _LOW_SHARE and name not in low:
                low[name] = "books"
                yield "low", name, f"Node {name}'s battery is low: by the sink's books, {share:.0%} of it is left."
            elif share >= _LOW_SHARE and low.get(name) == "books":  # the scenario's figures were corrected
                del low[name]
                yield "low", name, f"Node {name}'s battery is no longer low: {share:.0%} of it is left."

    def renew(self, nodes: list[int]) -> None:
        for name in (self._ids[node] for node in nodes):
            self._notes["highest_v"].pop(name, None)
            self._notes["low"].pop(name, None)
