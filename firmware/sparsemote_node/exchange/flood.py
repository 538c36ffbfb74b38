"""`flood`: every station collects every record, and serves any station that it hears.

The selection goes out once, and then to whoever lacks it.
"""

from sparsemote_node.exchange.gossip import Gossip
from sparsemote_node.exchange.table import set_bits
from sparsemote_node.link.frames import BODY_AT
from sparsemote_node.network.clock import Clock
from sparsemote_node.settings import Settings
from sparsemote_node.viper import const, copy

_PEERS = const(8)


class Flood(Gossip):
    """See `station.Exchange`. Row 0 of what peers hold stands for every station without a row of its own."""

    def __init__(self, settings: Settings, clock: Clock, seed: int) -> None:
        super().__init__(settings, clock, seed, _PEERS + 1)
        self._peer_ids = [-1] * (_PEERS + 1)  # by row
        self._evicted = 0  # the row that was last given to another peer

    def reset(self) -> None:
        self._clear()
        self._peers = 1
        for row in range(_PEERS + 1):
            self._peer_ids[row] = -1
        self._ask_ms = self._settings.patience_ms
        set_bits(self._known, 0, 8 * self._map_bytes, 0)
        self.notice()

    def awake_until_ms(self) -> int:
        return self._settings.deadline_ms

    def take(self, kind: int, sender: int, body: bytearray, end: int) -> bool:
        layout = self.table.layout
        copy(self._known, body, self._row(sender) + body[BODY_AT] * layout.page_bytes, BODY_AT + 1, layout.page_bytes)
        return self._gain(body, end, layout.cells)

    def compose(self, body: bytearray) -> int:
        if self._clock.elapsed_ms >= self._ask_ms and not self.table.complete():
            self._ask()
        return self._next_page(body)

    def _row(self, sender: int) -> int:
        """Where the peer's bitmap starts. A new peer is taken to need nothing until it says so."""
        size = self._map_bytes
        if sender in self._peer_ids:
            return self._peer_ids.index(sender) * size
        if self._peers <= _PEERS:
            row = self._peers
            self._peers += 1
        else:
            row = self._evicted = self._evicted % _PEERS + 1
            copy(self._known, self._shared, 0, 0, size)  # row 0 takes over what the old peer needs
        self._peer_ids[row] = sender
        set_bits(self._known, 8 * row * size, 8 * (row + 1) * size, 1)
        return row * size
