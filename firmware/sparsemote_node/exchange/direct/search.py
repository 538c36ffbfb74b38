"""What a node of a tree does outside the exchange, so that those who have lost their way are found.

In every round it listens to the last few slots, in which others call for a new parent (see `route`).

Once it is lost it goes on listening where its parent's first frame should be, with a guard time that grows as its
clock drifts. When that would take too much of the time it skips rounds, and all nodes skip the same ones. So when the
sink is back the selection runs down the whole tree in one round.

That is of no use if the rounds have moved: the sink has lost its folder, or the clocks are poor. So a lost node also
asks its parent to let it join, now and then, and a relay that has found the network listens for that for a while.

None of this is done in a network whose nodes all reach the sink themselves, where `call_slots` is 0.
"""

from sparsemote_node.exchange.direct.clock import TreeClock
from sparsemote_node.exchange.direct.gathering import Gathering
from sparsemote_node.exchange.direct.route import EAGER_CALLS, OFFERS, Route
from sparsemote_node.link.frames import BODY_AT, CALL, Link
from sparsemote_node.network.listening import LONGEST_MS, PROBE_GAP_SLOTS, ListenSchedule, lead_ms, shortest_rest_ms
from sparsemote_node.network.session import Entropy, Session
from sparsemote_node.network.station import Station
from sparsemote_node.settings import Settings
from sparsemote_node.viper import const

_CALLING = const(0xFFFF)  # in place of the station that is asked
_GREETING_SLOTS = 5 * PROBE_GAP_SLOTS // 2  # time for two requests to join
_LOOK_SHARE = const(48)  # a lost node looks for its parent for at most one part in so many of the time
_MOST_SKIPPED = const(64)
_MOST_EXTRA_CALLS = const(3)  # before and after the right moment by its own clock
_SCAN_PERIODS = const(192)  # between scans, for a node that still has a session


def build_tree(
    settings: Settings, link: Link, entropy: Entropy, now_ms: int, wake_ms: int
) -> "tuple[Station, TreeSchedule]":
    clock = TreeClock(settings, now_ms)
    gathering = Gathering(settings, clock, entropy.number())
    session = TreeSession(settings, clock, link, entropy, gathering.route)
    station = Station(settings, link, clock, gathering, session)
    return station, TreeSchedule(settings, station, entropy, wake_ms, clock, gathering, session)


def _calls_begin_ms(settings: Settings) -> int:
    return settings.period_ms - settings.call_slots * settings.slot_ms


class TreeSession(Session):
    def __init__(self, settings: Settings, clock: TreeClock, link: Link, entropy: Entropy, route: Route) -> None:
        super().__init__(settings, clock, link, entropy)
        self.asks_anyone = False  # its parent has not been heard in a whole scan
        self.greeting = False  # those below it may ask to join at any time
        self._route = route

    def enter(self, name: bytes, round_: int, elapsed_ms: int) -> None:
        super().enter(name, round_, elapsed_ms)
        self._route.begin_session()

    def review(self) -> None:
        """A lost node takes part as soon as it has a parent, or could have one."""
        route = self._route
        if self.seeking and not self.founds and route.heard_round == self._clock.round:
            self.good_round = route.heard_round
        super().review()

    def call(self, delay_ms: int) -> None:
        self._asked, self._ask_ms, self.wait_ms = _CALLING, delay_ms, delay_ms + self._settings.slot_ms

    def call_ms(self) -> int:
        """When in a round to call. Where there are slots for all, no two neighbours choose the same."""
        settings = self._settings
        slot = settings.first_slot if settings.slots <= settings.call_slots else self._entropy.number()
        return _calls_begin_ms(settings) + slot % settings.call_slots * settings.slot_ms

    def take(self) -> bool:
        link, starts = self._link, self._clock.starts
        if link.kind != CALL:
            acted = super().take()
            if self._clock.starts != starts:
                self._route.joined(link.sender)
            return acted
        if self.in_step and 0 <= link.round - self._clock.round <= 1 and link.open():
            self._route.hear_call(link.round + (link.sent_ms >= self._settings.deadline_ms))
            return True
        return False

    def transmit(self) -> int:
        if self._asked != _CALLING or self._ask_ms or not self.wait_ms:
            return super().transmit()
        link, parent, self._asked = self._link, self._route.parent, -1
        link.outgoing[BODY_AT], link.outgoing[BODY_AT + 1] = parent & 255, parent >> 8
        return link.seal(CALL, self._clock.round, self._clock.elapsed_ms, BODY_AT + 2)

    def _overhear(self, sender: int, ended_ms: int) -> None:
        """Its parent listens in its slot. Any other station does so only when the calls are due."""
        if sender == self._route.parent or (self.asks_anyone and sender == self._settings.nodes):
            super()._overhear(sender, ended_ms)
        elif self.asks_anyone:
            self._asks -= 1
            self.ask(sender, max(0, self.call_ms() - ended_ms), 0)

    def _answers_at_once(self) -> bool:
        return self.greeting or not self._clock.open() or super()._answers_at_once()


class TreeSchedule(ListenSchedule):
    def __init__(
        self, settings: Settings, station: Station, entropy: Entropy, wake_ms: int,
        clock: TreeClock, gathering: Gathering, session: TreeSession,
    ) -> None:  # fmt: skip
        super().__init__(settings, station, entropy, wake_ms)
        self._scans = True
        self._clock = clock
        self._gathering = gathering
        self._route = gathering.route
        self._session = session
        self._reviewed = -1  # the round
        self._call_ms = self._calls = 0  # until the next call, and how many are yet to be made
        self._greeting_ms = 0  # left
        self._until_ms = 0  # until `_attend` has more to do

    def advance(self, passed_ms: int) -> None:
        super().advance(passed_ms)
        settings, clock, session = self._settings, self._clock, self._session
        if not (settings.call_slots and session.mark):
            return
        self._greeting_ms = max(0, self._greeting_ms - passed_ms)
        session.greeting = self._greeting_ms > 0
        self._call_ms -= passed_ms if self._calls else 0
        if self._reviewed != clock.round and not clock.open():
            self._reviewed = clock.round
            if self._gathering.review():
                self._plan_calls()
        if self._calls and self._call_ms <= self._wake_ms:
            if self._call_ms >= 0 and not (self._route.rooted and clock.open()):
                session.call(self._call_ms)
            self._calls -= 1
            self._call_ms += settings.call_slots * settings.slot_ms

    def plan(self, converting_ms: int) -> int:
        settings, clock, session = self._settings, self._clock, self._session
        if not (settings.call_slots and session.mark):
            return super().plan(converting_ms)
        if self._searching != session.seeking:
            self._begin_or_end_search()
        now_ms, self._attending_ms = clock.elapsed_ms, self._greeting_ms
        self._until_ms = settings.deadline_ms - now_ms if clock.open() else LONGEST_MS
        if self._calls:
            self._until_ms = min(self._until_ms, max(0, self._call_ms - self._wake_ms))
        if session.in_step:
            self._attend(0, 0, 0 if self._route.rooted else clock.doubt_ms(0))  # the last round's calls may be late
            self._attend(_calls_begin_ms(settings), settings.period_ms, clock.doubt_ms(settings.period_ms - now_ms))
        else:
            self._look(0)
            self._look(1)
        return min(super().plan(converting_ms), self._until_ms)

    def _look(self, rounds_ahead: int) -> None:
        """Listen for offers if it called for them, and otherwise for its parent."""
        settings, clock, route = self._settings, self._clock, self._route
        round_, guard_ms = clock.round + rounds_ahead, clock.drifted_ms()
        from_ms, until_ms = route.usual_ms - settings.slot_ms, route.usual_ms + clock.cycle_ms
        every = 1
        while every < _MOST_SKIPPED and until_ms - from_ms + 2 * guard_ms > settings.period_ms // _LOOK_SHARE * every:
            every <<= 1
        if route.seek_round == round_:
            from_ms, until_ms = settings.start_ms, settings.deadline_ms
            guard_ms = min(guard_ms, (1 + _MOST_EXTRA_CALLS) * settings.call_slots * settings.slot_ms)  # as they reach
            if route.calls > EAGER_CALLS:
                until_ms = min(until_ms, settings.patience_ms + OFFERS * clock.cycle_ms)
        elif round_ % every or route.parent == settings.nodes:
            return
        shift_ms = rounds_ahead * settings.period_ms
        self._attend(shift_ms + from_ms, shift_ms + until_ms, guard_ms)

    def _attend(self, from_ms: int, until_ms: int, guard_ms: int) -> None:
        """Have the receiver on between those times of this round."""
        now_ms = self._clock.elapsed_ms
        rest_ms = from_ms - guard_ms - lead_ms(self._settings, self._wake_ms) - now_ms
        if rest_ms > (shortest_rest_ms(self._wake_ms) if self.listening else 0):
            self._until_ms = min(self._until_ms, rest_ms)
        else:
            self._attending_ms = max(self._attending_ms, until_ms + guard_ms - now_ms)

    def _plan_calls(self) -> None:
        """A clock that may be far off calls several times, so that one call falls among the right slots."""
        span_ms = self._settings.call_slots * self._settings.slot_ms
        extra = min((self._clock.drifted_ms() + (span_ms >> 1)) // span_ms, _MOST_EXTRA_CALLS)
        self._calls = 1 + 2 * extra
        self._call_ms = self._session.call_ms() - extra * span_ms - self._clock.elapsed_ms

    def _begin_or_end_search(self) -> None:
        super()._begin_or_end_search()
        settings = self._settings
        self._session.asks_anyone = False
        if self._searching and self._session.mark:
            self._next_scan_ms = self._scan_gap_ms()
        elif not self._searching and settings.call_slots and self._route.relays():
            self._greeting_ms = min(_GREETING_SLOTS, LONGEST_MS // settings.slot_ms) * settings.slot_ms

    def _probe(self) -> None:
        settings, parent = self._settings, self._route.parent
        self._session.ask(settings.nodes if parent == settings.station else parent, self._waking_ms(), 0)

    def _begin_scan(self) -> None:
        self._session.asks_anyone = bool(self._settings.call_slots and (self._scans_done or self._session.mark))
        super()._begin_scan()
        if self._session.mark and self._settings.call_slots:
            self._next_scan_ms = self._scan_ms + self._scan_gap_ms()

    def _scan_gap_ms(self) -> int:
        period_ms = self._settings.period_ms
        return min(_SCAN_PERIODS, (LONGEST_MS >> 1) // period_ms) * period_ms
