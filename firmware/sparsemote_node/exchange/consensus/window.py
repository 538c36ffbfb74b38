"""A step's fragments, sent to all neighbours at once and repeated until each has them.

A neighbour's fragment changes the state as soon as it comes. So the window keeps this node's own words as they were
at the step's start, for the few fragments in flight; that is why one copy of the state is enough. A fragment leaves
the window when every neighbour has acknowledged it and has delivered its own.

A body is: the sequence number of the window's first fragment; for each place in the roster a byte, with a bit for each
fragment in the window that has come from that neighbour; and maybe a fragment, led by its sequence number. Neighbours'
windows are never more than one window apart, so sequence numbers are single bytes.
"""

from sparsemote_node.exchange.consensus.neighbours import Neighbours
from sparsemote_node.exchange.consensus.state import State, flow, merge
from sparsemote_node.link.frames import BODY_AT
from sparsemote_node.viper import const, copy, micropython, ptr8, ptr32, words

_SIZE = const(8)
# The ledger's bytes. Masks have a bit for each fragment in the window, the oldest lowest.
_BASE = const(0)  # the oldest fragment's sequence number
_OPEN = const(1)  # fragments in the window
_SENT = const(2)  # a mask: sent, and not known to be lost
_MASKS = const(3)  # for each neighbour, what has come from it; and then for each, what it has acknowledged


class Window:
    def __init__(self, state: State, neighbours: Neighbours) -> None:
        self._peers = len(neighbours.ids)
        self.fragment_at = BODY_AT + 1 + self._peers  # a body is no shorter, and carries a fragment if it is longer
        self.unacknowledged = 0  # a mask of what some neighbour has yet to acknowledge
        self.disagreement = 0  # the largest in this step
        self._state = state
        self._neighbours = neighbours
        self._ledger = bytearray(_MASKS + 2 * self._peers)
        self._room = state.fragments.room
        # A fragment's slot is its sequence number modulo _SIZE. Each has its bytes, and what `Fragments.locate` gave.
        self._kept = bytearray(_SIZE * self._room)
        self._lengths, self._starts = words(_SIZE), words(_SIZE)
        self._item_bytes = bytearray(_SIZE)
        self._next = self._last = 0  # the place in the step of the next fragment to keep, and the step's length

    def reset(self) -> None:
        self.unacknowledged = self._next = self._last = 0
        for i in range(len(self._ledger)):
            self._ledger[i] = 0

    def begin_step(self, fragments: int) -> None:
        self.disagreement = self._next = 0
        self._last = fragments
        self._fill()

    def ended(self) -> bool:
        """Whether the step's last fragment has left."""
        return not self._ledger[_OPEN]

    def level(self, body: bytearray) -> bool:
        """Whether the sender's window starts where this one does."""
        return body[BODY_AT] == self._ledger[_BASE]

    def compose(self, body: bytearray) -> int:
        return _compose(
            body, self._ledger, self._kept, self._lengths, BODY_AT, self._peers, self._room, self.unacknowledged
        )

    def take(self, place: int, body: bytearray, end: int) -> bool:
        """From the neighbour at this place in the roster. Return whether the oldest fragment then left."""
        neighbours, ledger = self._neighbours, self._ledger
        slot = _note(ledger, body, self._lengths, BODY_AT, end, self._peers, place, neighbours.places[place])
        if slot >= 0 and (size := self._item_bytes[slot]) > 1:  # one term of eq. 44
            gap = flow(
                self._state.sums, body, self._kept, self.fragment_at + 1, slot * self._room,
                self._starts[slot], self._lengths[slot] // size, size, neighbours.weights[place],
            )  # fmt: skip
            if gap > self.disagreement:
                self.disagreement = gap
        elif slot >= 0:
            merge(self._state.control, body, self.fragment_at + 1, self._starts[slot], self._lengths[slot])
        outcome = _slide(ledger, self._peers, neighbours.linked)
        self.unacknowledged = outcome & 255
        if outcome > 255:
            self._fill()
        return outcome > 255

    def _fill(self) -> None:
        ledger, state, cut = self._ledger, self._state, self._state.fragments
        kept = ledger[_OPEN]
        while kept < _SIZE and self._next < self._last:
            slot = (ledger[_BASE] + kept) % _SIZE
            length = self._lengths[slot] = cut.locate(self._next)
            self._starts[slot], self._item_bytes[slot] = cut.start, cut.item_bytes
            copy(self._kept, state.sums if cut.item_bytes > 1 else state.control, slot * self._room, cut.start, length)
            self.unacknowledged |= 1 << kept
            kept += 1
            self._next += 1
        ledger[_OPEN] = kept


# These kernels handle only bytes and positions, and masks that are shifted by _SIZE at most.


@micropython.viper
def _note(ledger: ptr8, body: ptr8, lengths: ptr32, at: int, end: int, peers: int, place: int, own_place: int) -> int:
    """Take a neighbour's acknowledgements. If its fragment is new, return the slot that keeps ours, and else -1."""
    ahead = (body[at] - ledger[_BASE] + 128 & 255) - 128
    if ahead > _SIZE or ahead < 0 - _SIZE or own_place >= peers:
        return -1
    mask = body[at + 1 + own_place]
    mask = (mask + 1 << ahead) - 1 if ahead >= 0 else mask >> 0 - ahead
    acknowledged = ledger[_MASKS + peers + place] | mask & (1 << ledger[_OPEN]) - 1
    ledger[_MASKS + peers + place] = acknowledged
    ledger[_SENT] = ledger[_SENT] & acknowledged
    at += 1 + peers
    if end <= at + 1:
        return -1
    age = body[at] - ledger[_BASE] & 255
    slot = body[at] & _SIZE - 1
    if age >= ledger[_OPEN] or ledger[_MASKS + place] >> age & 1 or end - at - 1 != lengths[slot]:
        return -1
    ledger[_MASKS + place] = ledger[_MASKS + place] | 1 << age
    return slot


@micropython.viper
def _slide(ledger: ptr8, peers: int, linked: int) -> int:
    """Retire the oldest fragments that all are done with. Return `unacknowledged`, and above it how many left."""
    received = (1 << ledger[_OPEN]) - 1
    acknowledged = received
    for place in range(peers):
        if linked >> place & 1:
            received &= ledger[_MASKS + place]
            acknowledged &= ledger[_MASKS + peers + place]
    waiting = (1 << ledger[_OPEN]) - 1 ^ acknowledged
    left = 0
    while (received & acknowledged) >> left & 1:
        left += 1
    if left:
        for i in range(_MASKS, _MASKS + 2 * peers):
            ledger[i] = ledger[i] >> left
        ledger[_SENT] = ledger[_SENT] >> left
        ledger[_BASE] = ledger[_BASE] + left & 255
        ledger[_OPEN] = ledger[_OPEN] - left
    return left << 8 | waiting >> left


@micropython.viper
def _compose(body: ptr8, ledger: ptr8, kept: ptr8, lengths: ptr32, at: int, peers: int, room: int, waiting: int) -> int:
    """With the oldest waiting fragment that is not on its way or, if all are, the oldest. Return the end."""
    body[at] = ledger[_BASE]
    for place in range(peers):
        body[at + 1 + place] = ledger[_MASKS + place]
    at += 1 + peers
    if waiting == 0:
        return at
    if waiting & (255 ^ ledger[_SENT]):
        waiting &= 255 ^ ledger[_SENT]
    age = 0
    while waiting >> age & 1 == 0:
        age += 1
    ledger[_SENT] = ledger[_SENT] | 1 << age
    body[at] = ledger[_BASE] + age & 255
    slot = body[at] & _SIZE - 1
    length = lengths[slot]
    for i in range(length):
        body[at + 1 + i] = kept[slot * room + i]
    return at + 1 + length
