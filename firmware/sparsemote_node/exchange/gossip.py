"""Filling in each other's tables.

A frame's body is a page number, the sender's bitmap of that page, and some cells, each led by its place in the page.
The bitmap is both an acknowledgement and a request. A station sends a cell when a peer that it serves is not known to
hold it, and then assumes that it arrived until that peer's next bitmap says otherwise. A station that still lacks
cells sends its bitmap now and then, less often while nothing new comes. So repair needs no message of its own.

`flood` and `direct` build on this. They differ in whom a station serves and which records it collects.
"""

from sparsemote_node.exchange.table import Table, count_beyond, set_bits
from sparsemote_node.link.frames import BODY_AT
from sparsemote_node.link.words import WORD_BYTES
from sparsemote_node.network.clock import Clock, next_random
from sparsemote_node.settings import FIELD, Settings
from sparsemote_node.viper import const, copy, micropython, ptr8

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sparsemote_node.solver.problem import Problem

TABLE = const(1)
_LONGEST_GAP = const(4)  # cycles between requests, before jitter


class Gossip:
    """Most of a `station.Exchange`."""

    def __init__(self, settings: Settings, clock: Clock, seed: int, rows: int) -> None:
        self.kind = TABLE
        self.table = Table(settings)
        self._settings = settings
        self._clock = clock
        self._map_bytes = len(self.table.held)
        self._known = bytearray(rows * self._map_bytes)  # a row for what each peer is thought to hold
        self._peers = 1  # rows in use
        self._shared = bytearray(self._map_bytes)  # cells that no peer needs from this station
        self._unsent = 0  # not 0 if it holds any other
        self._asking = bytearray(self.table.layout.pages)  # 1 for each page whose bitmap is to go out
        self._requests = 0  # their sum
        self._ask_ms = 0  # when to ask next, if cells are still lacking
        self._page = 0
        self._gap = 1
        self._random = seed & 0xFFFF

    def notice(self) -> None:
        """Call when the table has gained cells."""
        self._gap = 1
        self.table.plan()
        self._reckon()

    def wants_sample(self) -> bool:
        return self.table.own_cell >= 0 and not self.table.holds(self.table.own_cell)

    def put_sample(self, record: bytearray, start: int) -> None:
        layout = self.table.layout
        self.table.put(self.table.own_cell, layout.record_cells, record, start, WORD_BYTES * layout.record_words)
        self.notice()

    def due_ms(self) -> int:
        if self._busy():
            return 0
        return self._settings.deadline_ms if self.table.complete() else self._ask_ms

    def ready(self) -> bool:
        return self.table.complete() or not self._clock.open()

    def complete(self) -> bool:
        return self.table.complete()

    def informed(self) -> bool:
        return self.table.planned

    def settled(self) -> bool:
        return True

    def hand_over(self, problem: "Problem") -> None:
        problem.count = self.table.unpack(problem.rows, problem.values, self._settings.rows)
        if self._settings.signal == FIELD:
            problem.centre(self._settings.offsets)

    def well_formed(self, kind: int, body: bytearray, end: int) -> bool:
        layout = self.table.layout
        return kind == TABLE and _fits(body, BODY_AT, end, layout.page_bytes, layout.cell_bytes, layout.cells) > 0

    def _clear(self) -> None:
        self.table.clear()
        self._requests = 0
        set_bits(self._asking, 0, 8 * len(self._asking), 0)

    def _gain(self, body: bytearray, end: int, cells: int) -> bool:
        """Keep those of the body's cells that are among the table's first so many.

        Return whether any was new, or it now has cells to send and had none.
        """
        table, size = self.table, self.table.layout.page_bytes
        first_cell = 8 * body[BODY_AT] * size
        if _merge(table.data, body, table.held, BODY_AT + 1 + size, end, first_cell, table.layout.cell_bytes, cells):
            self.notice()
            return True
        had_unsent = self._unsent
        self._reckon()
        return self._unsent > 0 and not had_unsent

    def _next_page(self, body: bytearray) -> int:
        """Write a frame's body. Pages take turns: first those with cells to send, and then those that only ask."""
        table, layout, size = self.table, self.table.layout, self.table.layout.page_bytes
        for _ in range(layout.pages):
            self._page = (self._page + 1) % layout.pages
            first_byte = self._page * size
            if (
                count_beyond(table.held, self._shared, first_byte, first_byte + size)
                if self._unsent
                else self._asking[self._page]
            ):
                break
        self._requests -= self._asking[self._page]
        self._asking[self._page] = 0
        body[BODY_AT] = self._page
        at = copy(body, table.held, BODY_AT + 1, first_byte, size)
        end = _pack(
            body, table.data, table.held, self._shared, self._known, at, first_byte, size,
            layout.cell_bytes, layout.frame_cells, self._peers, self._map_bytes,
        )  # fmt: skip
        self._reckon()
        return end

    def _busy(self) -> int:
        return self._requests or self._unsent

    def _ask(self) -> None:
        table, layout = self.table, self.table.layout
        for page in range(layout.pages):
            if table.lacking(page * layout.page_bytes, (page + 1) * layout.page_bytes):
                self._queue(page)
        self._random = next_random(self._random)
        self._ask_ms = self._clock.elapsed_ms + (self._gap + (self._random >> 4) % self._gap) * self._clock.cycle_ms
        self._gap = min(2 * self._gap, _LONGEST_GAP)

    def _queue(self, page: int) -> None:
        self._requests += 1 - self._asking[page]
        self._asking[page] = 1

    def _reckon(self) -> None:
        self._unsent = _held_by_all(self._shared, self._known, self.table.held, self._peers, self._map_bytes)


# These kernels handle only bytes, positions and counts of cells, of which there are at most 2**16.


@micropython.viper
def _fits(body: ptr8, at: int, end: int, page_bytes: int, cell_bytes: int, cells: int) -> int:
    """1 if the body is a page of the table, and whole cells of that page."""
    cells -= 8 * page_bytes * body[at]
    at += 1 + page_bytes
    while at < end and body[at] < cells and body[at] < 8 * page_bytes:
        at += cell_bytes + 1
    return 1 if at == end and cells > 0 else 0


@micropython.viper
def _held_by_all(out: ptr8, known: ptr8, held: ptr8, peers: int, map_bytes: int) -> int:
    """Return 0 if that leaves no held cell out."""
    beyond = 0
    for i in range(map_bytes):
        byte = 255
        for row in range(peers):
            byte &= known[row * map_bytes + i]
        out[i] = byte
        beyond |= held[i] & (255 ^ byte)
    return beyond


@micropython.viper
def _merge(data: ptr8, body: ptr8, held: ptr8, at: int, end: int, first_cell: int, cell_bytes: int, cells: int) -> int:
    """Store the body's new cells that come before `cells`; return how many. A held cell never changes."""
    gained = 0
    while at < end:
        cell = first_cell + body[at]
        mask = 1 << (cell & 7)
        if held[cell >> 3] & mask == 0 and cell < cells:
            held[cell >> 3] = held[cell >> 3] | mask
            for i in range(cell_bytes):
                data[cell * cell_bytes + i] = body[at + 1 + i]
            gained += 1
        at += cell_bytes + 1
    return gained


@micropython.viper
def _pack(
    body: ptr8, data: ptr8, held: ptr8, shared: ptr8, known: ptr8, at: int, first_byte: int, page_bytes: int,
    cell_bytes: int, room: int, peers: int, map_bytes: int,
) -> int:  # fmt: skip
    """Append up to `room` of the page's cells that some peer needs, and mark them as held by all; return the end."""
    for place in range(8 * page_bytes):
        byte = first_byte + (place >> 3)
        mask = 1 << (place & 7)
        if room > 0 and held[byte] & mask != 0 and shared[byte] & mask == 0:
            room -= 1
            shared[byte] = shared[byte] | mask
            for row in range(peers):
                known[row * map_bytes + byte] = known[row * map_bytes + byte] | mask
            body[at] = place
            for i in range(cell_bytes):
                body[at + 1 + i] = data[(8 * first_byte + place) * cell_bytes + i]
            at += cell_bytes + 1
    return at
