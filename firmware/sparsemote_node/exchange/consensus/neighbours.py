"""Who a node averages with in this round, and with what weights.

A flow is only safe if both ends apply it, so both must agree on the link and its weight whatever frames are lost.

1. For a while each node sends HELLO with the nodes that it has heard. One that lists it back is a neighbour.
2. Then it fixes its list for the round and sends it as ROSTER, until it has every listed node's roster.
3. A link counts only if both rosters have it. Its Metropolis weight (eq. 52) comes from their two lengths.
"""

from sparsemote_node.link.frames import BODY_AT
from sparsemote_node.settings import Settings
from sparsemote_node.viper import const, words

MOST_PEERS = const(12)


class Neighbours:
    """Sets of neighbours are masks with a bit for each place in `ids`."""

    def __init__(self, settings: Settings) -> None:
        self.count = 0
        self.ids = [-1] * settings.peers  # -1 from `count` on
        self.weights = words(settings.peers)  # Q24
        self.places = bytearray(settings.peers)  # where this node stands in each one's roster
        self.fixed = False
        self.linked = 0  # before the list is fixed: those that listed this node back. After: those still averaged with.
        self.unheard = 0  # those whose roster has not come
        self._settings = settings

    def reset(self) -> None:
        self._keep(0)
        self.linked = self.unheard = 0
        self.fixed = False

    def find(self, node: int) -> int:
        return self.ids.index(node) if node in self.ids else -1

    def fix(self) -> None:
        kept = 0
        for place in range(self.count):
            if self.linked >> place & 1:
                self.ids[kept] = self.ids[place]
                kept += 1
        self._keep(kept)
        self.linked = self.unheard = (1 << kept) - 1
        self.fixed = True

    def compose(self, body: bytearray) -> int:
        """Whether rosters are still awaited, then the ids."""
        body[BODY_AT] = 1 if self.unheard else 0
        for place in range(self.count):
            body[BODY_AT + 1 + 2 * place] = self.ids[place] & 255
            body[BODY_AT + 2 + 2 * place] = self.ids[place] >> 8
        return BODY_AT + 1 + 2 * self.count

    def take_hello(self, sender: int, body: bytearray, end: int) -> None:
        settings = self._settings
        if self.fixed or sender >= settings.nodes or not settings.wanted_nodes[sender >> 3] >> (sender & 7) & 1:
            return
        if self.find(sender) < 0 and self.count < len(self.ids):
            self.ids[self.count] = sender
            self.count += 1
        if self.find(sender) >= 0 and self._own_place(body, end) >= 0:
            self.linked |= 1 << self.find(sender)

    def take_roster(self, sender: int, body: bytearray, end: int) -> bool:
        """Return whether the sender is waiting for this node's roster."""
        place, own_place = self.find(sender), self._own_place(body, end)
        if place >= 0 and self.unheard >> place & 1:
            self.unheard ^= 1 << place
            if own_place < 0:
                self.linked ^= 1 << place
            else:
                self.places[place] = own_place
                self.weights[place] = self._weight(sender, max(self.count, end - BODY_AT >> 1))
        return own_place >= 0 and body[BODY_AT] == 1

    def _keep(self, count: int) -> None:
        self.count = count
        for place in range(count, len(self.ids)):
            self.ids[place] = -1

    def _weight(self, node: int, degree: int) -> int:
        given = self._settings.weights
        for i in range(len(given) >> 1):
            if given[2 * i] == node:
                return given[2 * i + 1]
        return ((1 << 25) // (degree + 1) + 1) >> 1

    def _own_place(self, body: bytearray, end: int) -> int:
        for place in range(end - BODY_AT >> 1):
            if body[BODY_AT + 1 + 2 * place] | body[BODY_AT + 2 + 2 * place] << 8 == self._settings.station:
                return place
        return -1
