"""What a node and the sink have in common: a session, and in it a place on the air for one kind of exchange.

It does no I/O. Give it the time and the bytes heard; ask it for bytes to send, whether the receiver is needed, and for
how long it can be left alone.
"""

from sparsemote_node.heap import lock_heap
from sparsemote_node.link.frames import CALL, Link
from sparsemote_node.network.clock import Clock
from sparsemote_node.network.session import Session
from sparsemote_node.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from sparsemote_node.solver.problem import Problem

    class Exchange(Protocol):
        """Times are milliseconds into the round. A body runs from BODY_AT to `end`."""

        kind: int  # of the body last composed

        def reset(self) -> None:
            """Start a round."""

        def wants_sample(self) -> bool: ...

        def put_sample(self, record: bytearray, start: int) -> None: ...

        def due_ms(self) -> int:
            """From when it has something to send. The deadline stands for never."""

        def awake_until_ms(self) -> int:
            """Until when a frame could concern it."""

        def compose(self, body: bytearray) -> int:
            """Write the next frame's body; return where it ends."""

        def well_formed(self, kind: int, body: bytearray, end: int) -> bool: ...

        def take(self, kind: int, sender: int, body: bytearray, end: int) -> bool:
            """False only if it is due no sooner, awake no shorter, and as ready and as wanting as before."""

        def ready(self) -> bool:
            """Whether it is time to solve."""

        def complete(self) -> bool:
            """Whether it has all that the round called for."""

        def informed(self) -> bool:
            """Whether it knows which nodes are to report."""

        def settled(self) -> bool:
            """Whether what it has is a problem that a solver's own verdict can be trusted on."""

        def hand_over(self, problem: Problem) -> None: ...


class Station:
    def __init__(self, settings: Settings, link: Link, clock: Clock, exchange: "Exchange", session: Session) -> None:
        self.link = link
        self.clock = clock
        self.exchange = exchange
        self.session = session
        # Set by `look_ahead`. They hold if the clock is right and nothing is heard.
        self.listening = False  # the exchange needs the receiver now
        self.radio_ms = 0  # until it next has to send, or to begin listening
        self.idle_ms = 0  # until that, the end of listening, the deadline or the next round
        self.stirred = False  # it has since taken a frame after which they may not
        self._settings = settings
        self._round = self._starts = -1  # the clock's, when the exchange was last reset
        self.follow_clock()

    def advance(self, now_ms: int) -> int:
        """Return the milliseconds since the last call."""
        passed = self.clock.advance(now_ms)
        if self.session.wait_ms:
            self.session.advance(passed)
        self.follow_clock()
        return passed

    def receive(self, data: bytearray, start: int, end: int) -> bool:
        """Take bytes from the radio, in pieces of any size; return whether they held a frame for the exchange.

        A frame is opened only if its header is fresh, as that costs the most.
        """
        link, clock = self.link, self.clock
        taken = False
        while start < end:
            start = link.read(data, start, end)
            if not link.parsed:
                continue
            body = link.incoming.message
            if (
                self.session.mark
                and link.kind < CALL
                and clock.fresh(link.round, link.sent_ms)
                and link.open()
                and self.exchange.well_formed(link.kind, body, link.body_end)
            ):
                if clock.heard(link.sender, link.round, link.sent_ms, link.incoming.length + 3):
                    self.follow_clock()
                    self.stirred = True
                if self.exchange.take(link.kind, link.sender, body, link.body_end):
                    self.stirred = True
                if self.session.seeking:
                    self.session.review()
                    self.stirred = True
                taken = True
            else:
                locked = lock_heap(False)
                if self.session.take():
                    self.stirred = True
                lock_heap(locked)
                self.follow_clock()
        return taken

    def transmit(self) -> int:
        """How many bytes of `link.wire` to send now, in one write. Usually none."""
        clock, session = self.clock, self.session
        if session.owed or session.wait_ms:
            locked = lock_heap(False)
            length = session.transmit()
            lock_heap(locked)
            if length:
                return length
        # While it asks to join another session, a frame in its own could hide its question or the answer.
        if session.wait_ms or not (session.active and clock.may_send()) or self.exchange.due_ms() > clock.elapsed_ms:
            return 0
        clock.sent()
        end = self.exchange.compose(self.link.outgoing)
        return self.link.seal(self.exchange.kind, clock.round, clock.elapsed_ms, end)

    def look_ahead(self) -> None:
        settings, clock, session = self._settings, self.clock, self.session
        now_ms, deadline_ms = clock.elapsed_ms, settings.deadline_ms
        radio_ms, event_ms = settings.period_ms + settings.start_ms, settings.period_ms  # the next round's
        self.listening = self.stirred = False
        if session.active and now_ms < deadline_ms:
            due_ms, until_ms = self.exchange.due_ms(), self.exchange.awake_until_ms()
            if settings.solver or settings.is_sink:  # it has work to do at the deadline
                event_ms = deadline_ms
            sends = due_ms < deadline_ms and not session.wait_ms
            if sends and (send_ms := clock.next_send_ms(due_ms)) < deadline_ms:
                radio_ms = send_ms
            if now_ms < until_ms:
                self.listening, switch_ms = clock.in_heard_slot(), clock.next_switch_ms()
                if self.listening:
                    event_ms = min(switch_ms, until_ms, deadline_ms)
                elif switch_ms < min(until_ms, deadline_ms, radio_ms):
                    radio_ms = switch_ms
        self.radio_ms = radio_ms - now_ms
        if session.owed or session.wait_ms:
            self.radio_ms = min(self.radio_ms, session.idle_ms())
        self.idle_ms = min(self.radio_ms, event_ms - now_ms)

    def follow_clock(self) -> None:
        """Begin the exchange anew if the clock is in another round, or in another session's."""
        clock = self.clock
        if self._round != clock.round or self._starts != clock.starts:
            good = self.exchange.complete() if self.session.founds else self.exchange.informed()
            self.session.begin_round(self._round if good and self._starts == clock.starts else -1)
            self._round, self._starts = clock.round, clock.starts
            self.exchange.reset()
