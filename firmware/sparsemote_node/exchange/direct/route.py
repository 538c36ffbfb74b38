"""A station's way to the sink, and how it finds another. The settings give only the first.

A station is *rooted* from the moment in a round when it has heard its parent. The sink always is. Until then it sends
nothing, and from then on it keeps its parent for the round. So whoever is heard has a path of rooted stations to the
sink, on which the listener is not, and taking that station for a parent can make no loop.

A node whose parent has gone silent, or does not take its records, calls in the last slots of the round, when all nodes
listen. In the next round it *seeks*: it listens in every slot. Those that heard the call make offers once they are
rooted. It takes the first whose offer it has heard three times, which favours good links and short paths. It then
makes offers itself, so a branch that has to be turned round is turned in one round.

A ROUTE frame names the sender's parent, may be an offer, and carries notices (see `branch`). It keeps the parent awake
until the deadline, and makes it send such frames too, so that the whole path is ready for whoever comes.
"""

from sparsemote_node.exchange.direct.branch import STRIKES, Branch
from sparsemote_node.exchange.direct.clock import ANYONE, TreeClock
from sparsemote_node.exchange.direct.reporting import REMEMBERED_TRIES, Uplink
from sparsemote_node.exchange.table import set_bits
from sparsemote_node.link.frames import BODY_AT, body_room
from sparsemote_node.network.clock import LOST_ROUNDS
from sparsemote_node.settings import Settings
from sparsemote_node.viper import const, copy

NOTICES_AT = const(12)  # after the sender's parent
OFFERS = const(6)  # frames, a cycle apart
EAGER_CALLS = const(3)  # in rounds that follow each other, after which the gap doubles
_OFFER = const(0x80)  # in the parent's high byte
_ALERTS = const(3)  # frames, from a station that only keeps its parent awake
_ENOUGH_OFFERS = const(3)
_CHOOSING_CYCLES = const(5)  # from the first offer, after which the best so far will do
_OPEN_CYCLES = const(24)  # for which a station that makes offers listens in every slot
_NOTICE_TRIES = const(16)  # in a round, with no acknowledgement
_LONGEST_GAP_ROUNDS = const(32)
MOST_SILENT_ROUNDS = const(12)
_FORGIVING_ROUNDS = const(128)  # after which a false alarm no longer counts
_PROVING_TRIES = const(16)  # with no failure, after which a link counts as sound


class Route(Uplink):
    def __init__(self, settings: Settings, clock: TreeClock, branch: Branch, sink_slots: int) -> None:
        super().__init__(settings.parent)
        self.calls = 0  # since the last round that needed none
        self.seek_round = -1  # which follows its last call
        self.heard_round = -1  # the last in which it heard its parent, or a station that it could take for one
        self.usual_ms = settings.start_ms  # when in a round it last became rooted
        # Of this round:
        self.rooted = self.seeking = False
        self.repairing = False  # it stays awake until the deadline
        self.candidate = -1  # the best parent that it could take in place of its own
        self._candidate_slot = self._candidate_offers = self._choose_ms = 0
        self._offers = bytearray(settings.nodes + 1 if settings.call_slots else 0)  # heard from each station
        self._offering = False
        self._frames = self._notice_tries = 0  # yet to be sent
        # From round to round:
        self._slots = bytearray(settings.heard_slots)  # its parent's and its children's
        self._sure_round = 0  # the last that gave no sign of a silent parent
        self._patience = settings.silent_rounds
        self._doubted = False  # the parent may be heard, but a better one is wanted
        self._unconfirmed = 0  # rounds in a row in which the parent did not confirm all that it was sent
        self._call_round = self._offer_round = -1
        self._settings = settings
        self._clock = clock
        self._branch = branch
        self._sink_slots = sink_slots

    def reset(self) -> None:
        settings, clock = self._settings, self._clock
        self.rooted = self.repairing = self._offering = False
        self.seeking = self.seek_round == clock.round
        self.candidate = -1
        self._candidate_offers = self._frames = 0
        self._choose_ms = settings.deadline_ms
        self._notice_tries = _NOTICE_TRIES
        if settings.is_sink:
            self._root(0)
        elif settings.call_slots:
            clock.lost_rounds = max(LOST_ROUNDS, self._patience + 1)
            set_bits(self._offers, 0, 8 * len(self._offers) if self.seeking else 0, 0)
            copy(clock.heard_slots, self._slots, 0, 0, len(self._slots))
            set_bits(clock.heard_slots, 0, self._sink_slots if settings.hears_sink else 0, 1)
            clock.source, clock.hears_all_until_ms = ANYONE, settings.deadline_ms if self.seeking else 0

    def begin_session(self) -> None:
        self._sure_round = self._clock.round - 1
        self._call_round = self.seek_round = self._offer_round = self.heard_round = -1
        self.calls = 0

    def joined(self, through: int) -> None:
        """It sits out this round. Those above may have given it up, or be new themselves."""
        self._sure_round = self._clock.round
        self._doubted = through != self.parent
        if self._settings.call_slots:
            self._branch.announce(self.parent)

    def hear_call(self, round_: int) -> None:
        """Of a node that will seek in that round."""
        self._offer_round = max(self._offer_round, round_)
        if self.rooted and round_ == self._clock.round:
            self._offer()

    def called(self) -> bool:
        return self._offer_round == self._clock.round

    def hear(self, sender: int, offer: bool) -> None:
        """Any frame of the exchange, which shows that its sender is rooted."""
        settings, clock = self._settings, self._clock
        if self.rooted:
            return
        if sender == self.parent and not (self.seeking and self._doubted):
            self._keep_parent()
        elif offer and self.seeking and sender <= settings.nodes:
            self._offers[sender] += 1
            self._consider(sender, self._offers[sender], clock.elapsed_ms + _CHOOSING_CYCLES * clock.cycle_ms)
            if self._candidate_offers == _ENOUGH_OFFERS:
                self.choose()
        elif sender == self.parent or (sender == settings.nodes and settings.call_slots and self.candidate < 0):
            # These two listen for it without having made an offer. They are a last resort.
            self._consider(sender, 0, settings.patience_ms + (settings.deadline_ms - settings.patience_ms) // 3)

    def choose(self) -> None:
        """Take the candidate for its parent."""
        settings, changed = self._settings, self.candidate != self.parent
        self._doubted = not self.seeking  # the sink will do for this round, after which it calls
        if changed:
            self.parent, self._tries, self._successes = self.candidate, 0, 0
            self._branch.give_up(self.parent)
            if not self.relays():
                set_bits(self._slots, 0, settings.slots, 0)
        self._unconfirmed = 0
        self._branch.announce(self.parent)
        self._root(self._candidate_slot)
        self.repairing = True
        if changed and self.seeking:
            self._offer()

    def relays(self) -> bool:
        """One that the settings make a relay stays one, so that a child which boots has somebody to overhear."""
        return bool(self._settings.relays or self._branch.size)

    def due_ms(self, needed: bool) -> int:
        """From when it has a frame to send. `needed` says whether it has records to bring in this round."""
        branch, never_ms = self._branch, self._settings.deadline_ms
        if not self.rooted:
            return self._choose_ms if needed or self.seeking else never_ms
        return 0 if self._frames or branch.echoes or (branch.unsent and self._notice_tries) else never_ms

    def awaits_echo(self) -> bool:
        return bool(self._branch.unsent and self.rooted)

    def compose(self, body: bytearray) -> int:
        settings = self._settings
        body[BODY_AT] = self.parent & 255
        body[BODY_AT + 1] = self.parent >> 8 | (_OFFER if self._offering and self._frames else 0)
        self._frames = max(0, self._frames - 1)
        self._notice_tries = max(0, self._notice_tries - 1)
        return self._branch.compose(body, NOTICES_AT, BODY_AT + body_room(settings.frame_bytes, settings.authenticate))

    def take(self, sender: int, body: bytearray, end: int) -> bool:
        """A ROUTE frame. Return whether it came from a child, with notices."""
        branch, settings = self._branch, self._settings
        self.hear(sender, bool(body[BODY_AT + 1] & _OFFER))
        if body[BODY_AT] | (body[BODY_AT + 1] & ~_OFFER) << 8 != settings.station or sender >= settings.nodes:
            branch.dismiss(sender)
            if sender == self.parent and self.rooted:
                unsent = branch.unsent
                branch.take_from_parent(body, NOTICES_AT, end)
                self._notice_tries = _NOTICE_TRIES if branch.unsent < unsent else self._notice_tries
            return False
        if not self.rooted:  # it has just booted
            return False
        slot = self._clock.latest_slot()
        set_bits(self._slots, slot, slot + 1, 1)
        set_bits(self._clock.heard_slots, slot, slot + 1, 1)
        branch.admit(sender)
        branch.take_from_child(body, NOTICES_AT, end)
        self._notice_tries = _NOTICE_TRIES if end > NOTICES_AT else self._notice_tries
        if not (self.repairing or self.parent == settings.nodes):  # the sink is always awake
            self._frames = _ALERTS
        self.repairing = True
        return end > NOTICES_AT

    def review(self, informed: bool, sent: bool, confirmed: bool) -> bool:
        """After a round's exchange: whether to call. `informed` says whether the selection came, from anyone."""
        round_ = self._clock.round
        if self.rooted and (sent or self._branch.unsent):
            self._unconfirmed = 0 if confirmed and not self._branch.unsent else self._unconfirmed + 1
        elif informed:  # from the sink: the parent may have spoken just once, and there was no need to wait for it
            self._sure_round = round_
        if round_ % _FORGIVING_ROUNDS == 0:
            self._patience = max(self._settings.silent_rounds, self._patience - 1)
        # A link that loses frames often loses a last acknowledgement too.
        sound = self._successes == self._tries >= _PROVING_TRIES
        unheeded = self._unconfirmed >= (3 if sound else 8)
        poor = 2 * self._tries >= REMEMBERED_TRIES and 8 * self._successes < self._tries
        self._doubted = self._doubted or unheeded or poor
        if not self._doubted and round_ - self._sure_round < self._patience:
            self.calls = 0
            return False
        if self.calls and round_ < self._call_round:
            return False
        self.calls = min(self.calls + 1, 16)
        self._call_round = round_ + min(1 << max(0, self.calls + 1 - EAGER_CALLS), _LONGEST_GAP_ROUNDS)
        self.seek_round = round_ + 1
        return True

    def _keep_parent(self) -> None:
        clock, settings = self._clock, self._settings
        if self.seeking and self.calls == 1 and clock.elapsed_ms < settings.patience_ms:  # it called too soon
            self._patience = min(self._patience + 1, MOST_SILENT_ROUNDS)
        if settings.call_slots and clock.round - self._sure_round > max(STRIKES, self._patience):
            self._branch.announce(self.parent)
        self._root(clock.latest_slot())

    def _consider(self, sender: int, offers: int, choose_ms: int) -> None:
        if offers > self._candidate_offers or not self._candidate_offers:
            self.candidate, self._candidate_offers, self._candidate_slot = sender, offers, self._clock.latest_slot()
        self._choose_ms, self.heard_round = min(self._choose_ms, choose_ms), self._clock.round

    def _root(self, parent_slot: int) -> None:
        clock, at_sink = self._clock, self.parent == self._settings.nodes
        set_bits(clock.parent_slots, 0, self._settings.slots, 0)
        first, last = 0 if at_sink else parent_slot, self._sink_slots if at_sink else parent_slot + 1
        set_bits(clock.parent_slots, first, last, 1)
        set_bits(self._slots, first, last, 1)
        self.rooted, self.usual_ms = True, clock.elapsed_ms
        self._sure_round = self.heard_round = clock.round
        clock.source, clock.hears_all_until_ms = self.parent, 0
        copy(clock.heard_slots, self._slots, 0, 0, len(self._slots))
        if self.called():
            self._offer()

    def _offer(self) -> None:
        clock = self._clock
        if not self._offering:
            self._offering = self.repairing = True
            self._frames = OFFERS
            clock.hears_all_until_ms = max(clock.elapsed_ms, self._settings.start_ms) + _OPEN_CYCLES * clock.cycle_ms
