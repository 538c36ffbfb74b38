"""How a station comes by the network's time, and why a recording cannot give it a false one.

Rounds are numbered within a session: a random name that is mixed into the key of every frame. A station that boots
knows no session and takes no frame. It sends JOIN with a random challenge, and a station that is in step sends ANSWER
with that challenge, the session and the time. Nothing is kept in flash, so there is no counter to lose.

Sessions are founded by the sink and, where rounds need no sink, by a node that finds none. Where two meet, a station
that hears nobody of its own takes the other, and otherwise the higher name wins.
"""

from hashlib import sha256

from sparsemote_node.heap import lock_heap
from sparsemote_node.link.frames import ANSWER, BODY_AT, JOIN, Link
from sparsemote_node.network.clock import LOST_ROUNDS, Clock
from sparsemote_node.settings import DIRECT, Settings
from sparsemote_node.viper import const, copy

NAME_BYTES = const(6)  # of a session, and of a challenge
_SECOND_AT = const(16)  # after the challenge: in JOIN the station that is asked, and in ANSWER the session
_SPARE_FRAMES = const(4)


class Entropy:
    """Bytes that nobody can foresee without the seed: a hash chain, of which most of each link stays secret."""

    def __init__(self, seed: bytes) -> None:
        self._pool = seed

    def name(self) -> bytes:
        locked = lock_heap(False)
        self._pool = sha256(self._pool).digest()
        name = bytes(self._pool[:NAME_BYTES])
        lock_heap(locked)
        return name

    def number(self) -> int:
        """Of 16 bits."""
        name = self.name()
        return name[0] | name[1] << 8


class Session:
    def __init__(self, settings: Settings, clock: Clock, link: Link, entropy: Entropy) -> None:
        self.name = b""
        self.mark = 0  # a small number that stands for the name; 0 without one
        self.founds = settings.is_sink or not settings.announced
        self.in_step = False  # it has a session, and trusts its clock
        self.active = False  # it takes part in this round
        self.seeking = True  # it needs a session, or those whom it misses may be in another
        self.first_round = 0  # in which it may speak
        self.good_round = 0  # the last that was complete or, if it cannot found a session, whose selection came
        self.wait_ms = 0  # until the challenge lapses; 0 if there is none
        self.owed = b""  # another station's challenge, which is to be answered
        self.answered = -1  # the station last answered
        self.strangers = 0  # requests to join that came under another key, up to a million
        self._settings = settings
        self._clock = clock
        self._link = link
        self._entropy = entropy
        self._challenge = b""
        self._asked = -1  # to whom JOIN has yet to be sent
        self._ask_ms = 0  # until then
        # How many more of each the frames of others may draw from it in this round, since they may be recordings.
        self._answers = self._asks = 0

    def found(self, wait_ms: int) -> None:
        """Begin a session whose first round comes after the wait, or after a period if that is sooner."""
        self.enter(self._entropy.name(), 0, max(0, self._settings.period_ms - wait_ms))
        self.first_round = 1
        self.good_round = -LOST_ROUNDS - 1
        self._clock.forget()
        self.review()

    def enter(self, name: bytes, round_: int, elapsed_ms: int) -> None:
        """It sits out this round, in which it may have spoken before a reboot."""
        self.name = name
        self.mark = 1 + (name[0] | name[1] << 8 | name[2] << 16)
        self._link.enter(name)
        self._clock.restart(round_, elapsed_ms)
        self.good_round = self._clock.round
        self.first_round = self.good_round + 1
        self.review()

    def begin_round(self, good_round: int) -> None:
        """`good_round` is the one that has ended, if it was good, and otherwise -1."""
        if good_round >= 0:
            self.good_round = good_round
        self._answers = self._asks = self._settings.nodes + _SPARE_FRAMES
        self.review()

    def review(self) -> None:
        """Call it whenever the round, or the round last heard in, may have changed."""
        clock = self._clock
        doing_badly = clock.round - self.good_round > clock.lost_rounds
        # Nodes that have lost their sink still hear each other ask, and must not take that for a network.
        self.in_step = self.mark > 0 and (self.founds or not (doing_badly or clock.lost()))
        self.active = self.in_step and clock.round >= self.first_round
        self.seeking = doing_badly or not self.in_step

    def advance(self, passed_ms: int) -> None:
        self.wait_ms = max(0, self.wait_ms - passed_ms)
        self._ask_ms = max(0, self._ask_ms - passed_ms)

    def ask(self, station: int, delay_ms: int, slots: int) -> None:
        """`slots` is how long that station may have to wait for its turn to answer."""
        self._challenge = self._entropy.name()
        self._asked, self._ask_ms = station, delay_ms
        self.wait_ms = delay_ms + (2 + slots) * self._settings.slot_ms

    def take(self) -> bool:
        """The frame that the link has parsed, if the exchange had no use for it. Return whether it acted on it."""
        link, settings, clock = self._link, self._settings, self._clock
        body = link.incoming.message
        ended_ms = link.sent_ms + clock.airtime_ms(link.incoming.length + 3)
        if link.kind == JOIN and link.body_end == _SECOND_AT + 2:
            if not (self._answers and self.in_step):
                return False
            if not link.open():
                self.strangers = min(self.strangers + 1, 1_000_000)
            elif body[_SECOND_AT] | body[_SECOND_AT + 1] << 8 == settings.station:
                self._answers -= 1
                self.owed, self.answered = bytes(body[BODY_AT:_SECOND_AT]), link.sender
                return True
        elif link.kind == ANSWER and link.body_end == _SECOND_AT + NAME_BYTES:
            if self.wait_ms and link.open() and bytes(body[BODY_AT:_SECOND_AT]) == self._challenge:
                self.wait_ms = 0
                name = bytes(body[_SECOND_AT : link.body_end])
                if clock.lost() or not self.in_step or name > self.name:
                    self.enter(name, link.round, ended_ms)
                return True
        elif link.kind < JOIN and self.seeking and self._asks > 0 and not self.wait_ms:
            self._overhear(link.sender, ended_ms)
            return True
        return False

    def transmit(self) -> int:
        """How many bytes of the link's `wire` to send now."""
        link, clock = self._link, self._clock
        if self.owed and not self._answer_ms():
            body, kind, self.owed = self.owed + self.name, ANSWER, b""
            clock.sent()
        elif self.wait_ms and self._asked >= 0 and not self._ask_ms:
            body, kind = self._challenge + bytes((self._asked & 255, self._asked >> 8)), JOIN
            self._asked = -1
        else:
            return 0
        end = copy(link.outgoing, bytearray(body), BODY_AT, 0, len(body))
        return link.seal(kind, clock.round, clock.elapsed_ms, end)

    def idle_ms(self) -> int:
        """Until it has something to send, or its challenge lapses."""
        idle_ms = self._settings.period_ms
        if self.wait_ms:
            idle_ms = self._ask_ms if self._asked >= 0 else self.wait_ms
        return min(idle_ms, self._answer_ms()) if self.owed else idle_ms

    def _overhear(self, sender: int, ended_ms: int) -> None:
        """The frame proves nothing, but if it is live it tells when its sender listens for this station."""
        settings = self._settings
        if settings.exchange == DIRECT and sender != settings.nodes and not settings.call_slots:
            return  # a node without children listens to the sink alone
        self._asks -= 1
        delay_ms = (settings.first_slot * settings.slot_ms - ended_ms) % self._clock.cycle_ms
        self.ask(sender, delay_ms, 0 if sender == settings.nodes else settings.slots)

    def _answer_ms(self) -> int:
        return 0 if self._answers_at_once() else self._clock.next_send_ms(0) - self._clock.elapsed_ms

    def _answers_at_once(self) -> bool:
        """The sink does, since it is asked at any time. A node keeps to its slot."""
        return self._settings.is_sink
