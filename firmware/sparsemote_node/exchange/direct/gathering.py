"""Gossip along a tree: a station serves its parent, and collects its own record and those of the nodes below it.

The selection goes out once, and again with each request for records from below. A node needs its receiver until its
parent's bitmap shows all that it collected. A relay stays a little longer, in case word of a repair comes from below.
"""

from sparsemote_node.exchange.direct.branch import Branch
from sparsemote_node.exchange.direct.clock import TreeClock
from sparsemote_node.exchange.direct.reporting import Reporting
from sparsemote_node.exchange.direct.route import NOTICES_AT, Route
from sparsemote_node.exchange.gossip import TABLE
from sparsemote_node.exchange.table import count_beyond, set_bits
from sparsemote_node.link.frames import BODY_AT
from sparsemote_node.settings import Settings
from sparsemote_node.viper import const

ROUTE = const(6)


class Gathering(Reporting):
    """See `station.Exchange`."""

    def __init__(self, settings: Settings, clock: TreeClock, seed: int) -> None:
        super().__init__(settings, clock, seed)
        layout = self.table.layout
        self.branch = Branch(settings, self.table)
        self.route: Route = Route(settings, clock, self.branch, layout.selection_frames())
        self._clock: TreeClock = clock
        self._stay_ms = 0  # until when a relay listens, whatever else happens

    def reset(self) -> None:
        self._forget_round()
        self._stay_ms = 0
        self.kind = ROUTE if self._settings.is_sink else TABLE  # the other kind goes first
        self.branch.reset()
        self.route.reset()
        self.notice()

    def notice(self) -> None:
        clock, relays = self._clock, self.route.relays()
        if self.table.plan() and relays:
            self._repeat_selection()
        elif relays:  # while records come in, more may be on their way
            self._ask_ms = max(self._ask_ms, clock.elapsed_ms + clock.cycle_ms)
        super().notice()
        self._mind_children()

    def due_ms(self) -> int:
        route = self.route
        return min(route.due_ms(False), super().due_ms()) if route.rooted else route.due_ms(self._needed())

    def awake_until_ms(self) -> int:
        route, settings = self.route, self._settings
        if route.repairing or route.awaits_echo() or self._needed() or not self.table.planned:
            return settings.deadline_ms
        if route.rooted:
            return self._stay_ms
        return settings.deadline_ms if route.seeking or route.called() else settings.patience_ms * route.relays()

    def well_formed(self, kind: int, body: bytearray, end: int) -> bool:
        return self.branch.well_formed(body, NOTICES_AT, end) if kind == ROUTE else super().well_formed(kind, body, end)

    def take(self, kind: int, sender: int, body: bytearray, end: int) -> bool:
        route, table, settings = self.route, self.table, self._settings
        if kind == ROUTE:
            if route.take(sender, body, end) and table.planned:
                table.want()
                self._repeat_selection()
            self._mind_children()
            return True
        route.hear(sender, False)
        if route.rooted and sender == route.parent:
            self._confirm(body)
        if sender == settings.nodes or sender == route.parent:
            self._gain(body, end, table.layout.selection_cells)
        elif route.rooted and self.branch.takes_from(sender):
            # A relay's acknowledgement rides on what it forwards, but the sink forwards nothing.
            if settings.is_sink and end > BODY_AT + 1 + table.layout.page_bytes:
                self._queue(body[BODY_AT])
            self._gain(body, end, table.layout.cells)
        return True

    def compose(self, body: bytearray) -> int:
        """When frames of both kinds are due, they take turns."""
        route, clock = self.route, self._clock
        if not route.rooted:
            route.choose()
        now_ms = clock.elapsed_ms
        if route.relays():
            cycles = 1 if self._stay_ms else max(1, min(self.branch.size, self._settings.hops))
            self._stay_ms = max(self._stay_ms, now_ms + cycles * clock.cycle_ms)
            self._mind_children()
        if route.due_ms(False) <= now_ms and (self.kind == TABLE or super().due_ms() > now_ms):
            self.kind = ROUTE
            return route.compose(body)
        self.kind = TABLE
        # Asking begins the selection over again, so it waits until all else has gone.
        if now_ms >= self._ask_ms and not self.table.complete() and not self._busy():
            self._forget_selection()
            self._ask()
        if route.relays():
            self._ask_ms = max(self._ask_ms, now_ms + clock.cycle_ms)
        return super().compose(body)

    def review(self) -> bool:
        """After a round's exchange, at a node of a tree that heals: whether it is to call."""
        if self.route.rooted and self.table.planned:
            self.branch.review()
        confirmed = not count_beyond(self.table.held, self._confirmed, 0, self._map_bytes)
        return self.route.review(self.table.planned, self._sent_records, confirmed)

    def _mind_children(self) -> None:
        """One that waits only for an acknowledgement, which may never come, listens only to its parent."""
        done = self.route.rooted and not self.route.repairing and self.table.complete()
        self._clock.hears_children_until_ms = self._stay_ms if done else self._settings.deadline_ms

    def _repeat_selection(self) -> None:
        self._forget_selection()
        self._ask_ms, self._gap = self._clock.next_send_ms(0) + self._clock.cycle_ms, 1

    def _forget_selection(self) -> None:
        first = 8 * self._map_bytes
        set_bits(self._known, first, first + self.table.layout.selection_cells, 0)
        self._reckon()
