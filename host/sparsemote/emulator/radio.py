"""A shared, half-duplex channel with airtime, propagation delay, collisions and loss."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, repeat

import numpy as np
import pandas as pd

from sparsemote.arrays import Floats, Indices
from sparsemote.hardware.modems import Modem

_LOGGED = ["station", "start_ms", "end_ms", "bytes", "collisions"]
_DRAWS_AT_ONCE = 1024


@dataclass(slots=True)
class Transmission:
    sender: int
    start_ms: int
    end_ms: int
    data: bytes
    logged: int  # where its row in the log ends
    rivals: list[tuple[int, int, int]]  # sender, start and end of what it might meet


class Radio:
    """A frame arrives with its link's chance, unless the receiver was sending or could hear another frame meanwhile."""

    def __init__(
        self, delivery: Floats, delay_ms: Indices, loss: float, modem: Modem, rng: np.random.Generator
    ) -> None:
        self._log = array("q")
        self._chances = [memoryview(row) for row in delivery * (1 - loss)]  # quicker to index than an array
        deafens = (delivery > 0) | np.eye(len(delivery), dtype=bool)
        self._deafens = [int.from_bytes(row, "little") for row in np.packbits(deafens, axis=1, bitorder="little")]
        self._delay_ms = delay_ms
        self._longest_delay_ms = int(delay_ms.max())
        self.times_ms = cache(lambda size: (modem.buffering_ms(size), modem.airtime_ms(size)))
        self._draws: Iterator[float] = chain.from_iterable(rng.random(size).tolist() for size in repeat(_DRAWS_AT_ONCE))
        self._on_air: list[Transmission] = []
        self._audiences: list[dict[int, list[int]]] = [{} for _ in delivery]
        for sender, audience in enumerate(self._audiences):
            receivers = np.flatnonzero(delivery[sender])
            for delay in np.unique(delay_ms[sender, receivers]).tolist():
                audience[delay] = receivers[delay_ms[sender, receivers] == delay].tolist()

    @property
    def log(self) -> pd.DataFrame:
        """A row a frame. `collisions` counts receptions of it that another frame, or the receiver's own, spoiled."""
        return pd.DataFrame(np.array(self._log).reshape(-1, len(_LOGGED)), columns=_LOGGED)

    def start(self, sender: int, now_ms: int, data: bytes) -> Transmission:
        """The frame is written to the modem now, and one that buffers it goes on the air later."""
        buffering_ms, airtime_ms = self.times_ms(len(data))
        start_ms = now_ms + buffering_ms
        end_ms = start_ms + airtime_ms
        self._log.fromlist([sender, start_ms, end_ms, len(data), 0])
        sent = Transmission(sender, start_ms, end_ms, data, len(self._log), [])
        before, self._on_air = self._on_air, [sent]
        for other in before:
            if other.end_ms + self._longest_delay_ms > now_ms:
                self._on_air.append(other)
                if self._deafens[sender] & self._deafens[other.sender]:
                    other.rivals.append((sender, start_ms, end_ms))
                    sent.rivals.append((other.sender, other.start_ms, other.end_ms))
        return sent

    def audience(self, sender: int) -> dict[int, list[int]]:
        """The stations within earshot, by the milliseconds that a frame takes to reach them."""
        return self._audiences[sender]

    def reached(self, sent: Transmission, receivers: list[int]) -> list[int]:
        """Those of them at which the frame arrives. Ask once, when it has ended there."""
        if sent.rivals:
            unspoiled = [receiver for receiver in receivers if not self._collides(sent, receiver)]
            self._log[sent.logged - 1] += len(receivers) - len(unspoiled)
            receivers = unspoiled
        chances, draws = self._chances[sent.sender], self._draws
        return [receiver for receiver in receivers if next(draws) < chances[receiver]]

    def arrives(self, sent: Transmission, receiver: int) -> bool:
        return bool(self.reached(sent, [receiver]))

    def _collides(self, sent: Transmission, receiver: int) -> bool:
        for rival, start_ms, end_ms in sent.rivals:
            if self._deafens[rival] >> receiver & 1:
                later_ms = self._delay_ms[rival, receiver] - self._delay_ms[sent.sender, receiver]
                if start_ms + later_ms < sent.end_ms and sent.start_ms < end_ms + later_ms:
                    return True
        return False
