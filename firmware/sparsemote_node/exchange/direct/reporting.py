"""`direct` where there are no relays: a node sends its record to the sink, until the sink's bitmap shows it.

Such a node needs no routes, and so has none of their code in its heap. `gathering` builds on this for a tree.
"""

from sparsemote_node.exchange.gossip import Gossip
from sparsemote_node.exchange.table import count_beyond, set_bits
from sparsemote_node.link.frames import BODY_AT
from sparsemote_node.link.words import WORD_BYTES
from sparsemote_node.network.clock import Clock
from sparsemote_node.settings import CAUSE_SHIFT, QUALITY_SHIFT, Settings
from sparsemote_node.viper import const, copy

BEST_QUALITY = const(31)
REMEMBERED_TRIES = const(48)


class Uplink:
    """A station's parent, and how its recent frames of records have fared."""

    def __init__(self, parent: int) -> None:
        self.parent = parent
        self._tries = self._successes = 0

    def count_try(self, arrived: bool) -> None:
        if self._tries == REMEMBERED_TRIES:
            self._tries, self._successes = self._tries >> 1, self._successes >> 1
        self._tries += 1
        self._successes += arrived

    def quality(self) -> int:
        """The share of its frames that reach the parent, from 1 for none to BEST_QUALITY. 0 if it has sent none."""
        return 1 + ((BEST_QUALITY - 1) * self._successes + (self._tries >> 1)) // self._tries if self._tries else 0


class Reporting(Gossip):
    """See `station.Exchange`. Of what its peers are thought to hold, row 0 is the parent's and row 1 any children's."""

    def __init__(self, settings: Settings, clock: Clock, seed: int) -> None:
        super().__init__(settings, clock, seed, 2)
        self.route = Uplink(settings.parent)
        self._peers = 2
        self._confirmed = bytearray(self._map_bytes)  # what the parent has said that it holds
        self._unjudged = -1  # the page on which records went that the parent has yet to speak of
        self._sent_records = False  # in this round

    def reset(self) -> None:
        self._forget_round()
        self.notice()

    def put_sample(self, record: bytearray, start: int) -> None:
        at = start + WORD_BYTES * self._settings.rows + (CAUSE_SHIFT >> 3)
        cause_bits = QUALITY_SHIFT - CAUSE_SHIFT
        record[at] = record[at] & (1 << cause_bits) - 1 | self.route.quality() << cause_bits
        super().put_sample(record, start)

    def due_ms(self) -> int:
        return super().due_ms() if self.table.planned else self._settings.deadline_ms

    def awake_until_ms(self) -> int:
        return self._settings.deadline_ms if self._needed() or not self.table.planned else 0

    def take(self, kind: int, sender: int, body: bytearray, end: int) -> bool:
        if sender == self.route.parent:
            self._confirm(body)
            self._gain(body, end, self.table.layout.selection_cells)
        return True

    def compose(self, body: bytearray) -> int:
        unsent = count_beyond(self.table.held, self._known, 0, self._map_bytes)
        end = self._next_page(body)
        if count_beyond(self.table.held, self._known, 0, self._map_bytes) < unsent:
            self._unjudged, self._sent_records = self._page, True
        return end

    def _forget_round(self) -> None:
        settings, bits, selection = self._settings, 8 * self._map_bytes, self.table.layout.selection_cells
        if self._unjudged >= 0:  # a parent that lacked them would have gone on asking
            self.route.count_try(True)
        self._clear()
        self._ask_ms = settings.deadline_ms  # the selection comes unasked to every node that it concerns
        self._unjudged, self._sent_records = -1, False
        set_bits(self._confirmed, 0, bits, 0)
        set_bits(self._confirmed, 0, selection, 1)
        set_bits(self._known, 0, 2 * bits, 1)
        set_bits(self._known, selection, selection if settings.is_sink else bits, 0)

    def _needed(self) -> bool:
        """Whether the parent has yet to confirm some record that this station holds or waits for."""
        table, confirmed, size = self.table, self._confirmed, self._map_bytes
        return bool(count_beyond(table.wanted, confirmed, 0, size) or count_beyond(table.held, confirmed, 0, size))

    def _confirm(self, body: bytearray) -> None:
        size = self.table.layout.page_bytes
        first_byte = body[BODY_AT] * size
        copy(self._confirmed, body, first_byte, BODY_AT + 1, size)
        if self._unjudged == body[BODY_AT]:
            self.route.count_try(not count_beyond(self._known, self._confirmed, first_byte, first_byte + size))
            self._unjudged = -1
        copy(self._known, body, first_byte, BODY_AT + 1, size)
