"""The sink's station in a star. It takes the nodes' reports, and answers each with orders from the timetable.

`sparsemote_node.exchange.star` describes the protocol. The hub keeps the rounds, and a reading counts for the round in
which it arrives. Each node has a slot in the round, and its orders aim at that slot by its own clock, whose rate the
hub learns from its reports. The slots begin a guard time into the round, so a clock that wanders still hits the round.
Nodes that watch may come in any round, each in its slot, so their rounds stay open until the last slot has passed.
"""

import json
import math
import struct
from collections import defaultdict
from dataclasses import dataclass
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

from sparsemote.arrays import Indices
from sparsemote.hardware.modems import Modem
from sparsemote.sink.bands import Report
from sparsemote.sink.duty import DutyCycle
from sparsemote.sink.spokes import KnownSpoke, SpokeClock, Ticket, spoke_address
from sparsemote.sink.station import Callers, Gathered, NodeStatus, node_status
from sparsemote.sink.timetable import Timetable
from sparsemote.sink.watch import WatchingTimetable
from sparsemote_node.exchange import star
from sparsemote_node.exchange.band import FORECAST_BYTES, TERMS_BYTES, TREND_BYTES
from sparsemote_node.link.cipher import Siv
from sparsemote_node.link.framing import Deframer, frame, framed_size
from sparsemote_node.link.words import NO_READING, WORD_BYTES, read_word
from sparsemote_node.network.session import Entropy
from sparsemote_node.settings import BY_POWER, TICK_MASK, Settings

_REPORT, _ORDERS = struct.Struct(star.REPORT_LAYOUT), struct.Struct(star.ORDERS_LAYOUT)
_SAVED_FORMAT = 1
_LONGEST_REST = 255  # turns
_LASTING_WANDER = 2 / 3  # of a clock's whole swing: the most by which a day's wander misleads on average


@dataclass(frozen=True)
class StarTiming:
    """`network.star` works it out."""

    modem: Modem
    period_ms: int
    deadline_ms: int
    guard_ms: int  # from a round's start to its first slot
    slot_ms: int
    slots: int
    most_a_round: int  # reports, for the slots' and the duty cycle's sake
    jitter_ms: int  # how much longer than its packets an exchange may take
    patience_ms: int  # for which an answer can be put off
    drift: float  # how wrong a node's clock may be
    wander: float  # and how wrong still, once its rate is learned
    duty_cycle: float
    last_try_ms: int  # into a round, by which a node that began in the last slot has given up

    @property
    def steady_rounds(self) -> int:
        """For which a clock whose rate is known keeps within the guard time."""
        return max(1, int(self.guard_ms / (_LASTING_WANDER * self.wander * self.period_ms)))


def report_bytes(quantities: int, tolerances: int = 0) -> int:
    return star.READINGS_AT + quantities * WORD_BYTES + tolerances * TREND_BYTES + Siv.size


def orders_bytes(tolerances: int = 0, terms: int = 0) -> int:
    return star.ORDERS_END + tolerances * FORECAST_BYTES + terms * TERMS_BYTES + Siv.size


def wire_bytes(modem: Modem, packet_bytes: int) -> int:
    return packet_bytes if modem.packets else framed_size(packet_bytes)


class _Owed(NamedTuple):
    """An answer. Orders go before offers."""

    is_offer: bool
    heard_ms: int
    node: int
    tag: bytes  # of the report
    gap: int  # rounds until the node's next report
    watch: bytes | None = None  # what follows the orders, for a node that is to watch


class Hub:
    """See `SinkStation`."""

    def __init__(
        self,
        timing: StarTiming,
        timetable: Timetable,
        keys: dict[str, bytes],
        quantities: int,
        seed: bytes,
        now_ms: int,
        saved: bytes,
        away_ms: int,
    ) -> None:
        """`keys` has each node's by its id. It goes on from what `save` gave `away_ms` ago, if anything.

        `seed` must differ at each start.
        """
        self.idle_ms = 0
        self.unanswered = 0  # reports, for the duty cycle's sake
        self._timing, self._timetable, self._ids, self._quantities = timing, timetable, list(keys), quantities
        self._sizes = {report_bytes(quantities, tolerances) for tolerances in range(quantities + 1)}
        self._watch = timetable if isinstance(timetable, WatchingTimetable) else None
        self._closing_ms = min(timing.deadline_ms, timing.last_try_ms) if self._watch else timing.deadline_ms
        self._entropy = Entropy(seed)
        self._mark = 1 + self._entropy.number()
        self._spokes = [KnownSpoke(key, SpokeClock(1, timing.drift)) for key in keys.values()]
        self._addresses = list(map(spoke_address, keys))
        self._by_address: dict[int, list[int]] = defaultdict(list)
        for node, address in enumerate(self._addresses):
            self._by_address[address].append(node)
        self._stream = None if timing.modem.packets else Deframer(star.LONGEST_PACKET)
        self._tick, self._now_ms = now_ms, 0  # the second counts from the start of round 0
        self._first_round = 0
        self._duty = DutyCycle(timing.duty_cycle)
        self._offers = DutyCycle(timing.duty_cycle / 2)  # which recordings can draw, so they get only a share
        self._owed: list[_Owed] = []
        self._free_ms = 0  # when its last answer is out
        self._booked: dict[int, dict[int, int]] = defaultdict(dict)  # by round, each slot's node
        self._announced = -1  # the round
        self._awaited: set[int] = set()
        self._expects_anyone = False
        self._reports: dict[int, tuple[list[int], NodeStatus]] = {}  # of that round, by node
        self._callers = Callers()
        state = json.loads(saved or b"{}")
        state = state if state.get("format") == _SAVED_FORMAT else {}
        timetable.restore(self._restore(state, away_ms))
        if self._watch and state.get("period_ms") == timing.period_ms:
            begun = (self._now_ms - away_ms - state["elapsed_ms"]) // timing.period_ms - self._first_round + 1
            self._watch.restore_bands(state.get("bands"), self._ids, begun)

    @property
    def turn(self) -> tuple[int, int]:
        return self._mark, self._round

    @property
    def active(self) -> bool:
        return self._round >= self._first_round

    @property
    def began_ms(self) -> int:
        return self._elapsed_ms - self._timing.guard_ms

    @property
    def until_next_ms(self) -> int:
        return self._timing.period_ms - self._elapsed_ms

    @property
    def answering(self) -> bool:
        return bool(self._owed)

    def advance(self, now_ms: int) -> None:
        self._now_ms += now_ms - self._tick & TICK_MASK
        self._tick = now_ms

    def receive(self, heard: bytes, strength_dbm: float | None) -> None:
        data, start, strength = bytearray(heard), 0, math.nan if strength_dbm is None else strength_dbm
        if not self._stream:
            self._take(data, strength)
        while self._stream and start < len(data):
            start = self._stream.feed(data, start, len(data))
            self._take(self._stream.message[: self._stream.length], strength)

    def transmit(self) -> bytes:
        timing, now_ms, sending = self._timing, self._now_ms, b""
        self._owed = sorted(owed for owed in self._owed if now_ms - owed.heard_ms <= timing.patience_ms)
        while self._owed and self._answer_ms() <= now_ms and not sending:
            sending = self._answer(self._owed.pop(0))
        until_deadline_ms = self._closing_ms - self._elapsed_ms
        self.idle_ms = until_deadline_ms if until_deadline_ms > 0 else self.until_next_ms
        if self._owed:
            self.idle_ms = min(self.idle_ms, max(0, self._answer_ms() - now_ms))
        return sending

    def announce(self, selected: Indices) -> None:
        if self._watch and 0 <= self._announced < self._round - 1:
            self._watch.skip(self._round - 1 - self._announced)
        self._announced, self._reports = self._round, {}
        self._awaited = set(selected.tolist())
        self._expects_anyone = bool(self._watch) or not self._awaited
        for round_ in [round_ for round_ in self._booked if round_ <= self._round]:
            del self._booked[round_]

    def ready(self) -> bool:
        whole = not (self._awaited or self._expects_anyone or self._owed)
        return whole or self._elapsed_ms >= self._closing_ms

    def gathered(self) -> Gathered:
        reports = [self._reports[node] for node in sorted(self._reports)]
        read = [
            (row, steps)
            for readings, status in reports
            for row, steps in enumerate(readings, status.node * self._quantities)
            if steps != NO_READING
        ]
        rows, steps = np.array(read, np.intp).reshape(-1, 2).T
        return Gathered(rows, steps, [status for _, status in reports], np.empty((len(reports), 0), np.intp))

    def callers(self) -> Callers:
        found, self._callers = self._callers, Callers()
        return found

    def save(self) -> bytes:
        """By id, as the list of nodes may change. It holds no ticket: a new hub gives out its own."""
        timing, due = self._timing, self._timetable.due.tolist()
        begun = self._round if self._announced >= 0 else self._first_round - 1  # the timetable's round
        slots_ms = begun * timing.period_ms + timing.guard_ms - self._now_ms
        nodes = {
            name: [spoke.clock.rate, spoke.clock.doubt, slots_ms + rounds * timing.period_ms if rounds >= 0 else None]
            for name, spoke, rounds in zip(self._ids, self._spokes, due, strict=True)
        }
        sent = [(end_ms - self._now_ms, airtime_ms) for end_ms, airtime_ms in self._duty.sent]
        state = {"format": _SAVED_FORMAT, "period_ms": timing.period_ms, "elapsed_ms": self._elapsed_ms}
        bands = {"bands": self._watch.save_bands(self._ids, begun - self._round)} if self._watch else {}
        return json.dumps(state | {"nodes": nodes, "sent": sent} | bands).encode()

    def introduce(self, node: int, settings: Settings, key: bytes, rate: float) -> bytes:
        """Before the first round: the saved state of a node that joined long ago, and whose clock has this rate."""
        spoke, code = self._spokes[node], self._entropy.name()[: star.TICKET_BYTES]
        spoke.clock, spoke.held = SpokeClock(rate, self._timing.wander), Ticket(code, self._now_ms)
        joined = star.Spoke(settings, key, self._entropy.name(), 0, BY_POWER)
        gap = self._timetable.order(node)
        joined.obey(code, bytearray(self._orders(node, -1, self._steady(node, gap), self._now_ms)), 0)
        return joined.save()

    @property
    def _round(self) -> int:
        return self._now_ms // self._timing.period_ms

    @property
    def _elapsed_ms(self) -> int:
        return self._now_ms % self._timing.period_ms

    def _restore(self, state: dict[str, Any], away_ms: int) -> Indices:
        """Return the orders that the nodes hold, as the timetable counts them. Rounds go on if the period does."""
        due, period_ms = np.full(len(self._ids), -1), self._timing.period_ms
        if not state:
            return due
        if state["period_ms"] == period_ms:
            rounds, self._now_ms = divmod(state["elapsed_ms"] + away_ms, period_ms)
            self._first_round = 0 if rounds else 1
        then_ms = self._now_ms - away_ms
        self._duty = DutyCycle(self._timing.duty_cycle, ((then_ms + end_ms, ms) for end_ms, ms in state["sent"]))
        for node, name in enumerate(self._ids):
            if known := state["nodes"].get(name):
                rate, doubt, due_ms = known
                self._spokes[node].clock = SpokeClock(rate, max(doubt, self._timing.wander))
                if due_ms is not None:
                    due[node] = (then_ms + due_ms) // period_ms - self._first_round + 1
        return due

    def _take(self, packet: bytearray, strength_dbm: float) -> None:
        if len(packet) not in self._sizes or packet[0] & 0xF0 != star.REPORT:
            return
        tag = bytes(packet[-Siv.size :])
        for node in self._by_address.get((packet[0] & 15) << 8 | packet[1], ()):
            if self._spokes[node].cipher.open(packet, star.BODY_AT, len(packet)):
                self._take_report(node, packet, tag, strength_dbm)
                return
        self._callers.strangers = True

    def _take_report(self, node: int, report: bytearray, tag: bytes, strength_dbm: float) -> None:
        timing, spoke = self._timing, self._spokes[node]
        code, low, high, status = _REPORT.unpack_from(report, star.BODY_AT)
        since = (high & 0x3FFF) << 16 | low
        ticks, sent_ms = since << star.SINCE_SHIFT, self._now_ms - self._transit_ms(len(report))
        ticket = spoke.ticket(code, ticks, sent_ms, 2 * (timing.jitter_ms + timing.patience_ms))
        if not ticket:
            self._owed.append(_Owed(True, self._now_ms, node, tag, 0))
            return
        if since <= ticket.since:  # a copy
            return
        if any(ticket is offer for offer in spoke.offers):
            self._callers.joined.append(node)
        elif ticket.since < 0:
            spoke.clock.learn(ticks, max(1, sent_ms - ticket.given_ms), timing.jitter_ms, timing.wander)
        spoke.accept(ticket, since)
        battery_mv = (status & 0x3FFF) * star.BATTERY_STEP_MV
        trends_at = star.READINGS_AT + WORD_BYTES * self._quantities
        steps = [read_word(report, at) for at in range(star.READINGS_AT, trends_at, WORD_BYTES)]
        if self._announced == self._round:
            self._reports[node] = steps, node_status(node, battery_mv, high >> 14, strength_dbm)
            self._awaited.discard(node)
        watch = None
        if self._watch:
            trends = _trends(self._watch, bytes(report[trends_at : -Siv.size]))
            reports = [Report(*own, status >> 14, ticket.with_terms) for own in zip(steps, trends, strict=True)]
            watch = b"".join(self._watch.take(node, reports)) + (b"" if ticket.with_terms else self._watch.terms)
        gap = self._timetable.order(node)
        self._owed = [owed for owed in self._owed if owed.is_offer or owed.node != node]  # it awaits only this one
        self._owed.append(_Owed(False, self._now_ms, node, tag, self._steady(node, gap), watch))

    def _answer_ms(self) -> int:
        return max(self._owed[0].heard_ms + self._timing.modem.turn_ms, self._free_ms)

    def _answer(self, owed: _Owed) -> bytes:
        """Nothing, if the duty cycle does not allow it."""
        modem, spoke, now_ms = self._timing.modem, self._spokes[owed.node], self._now_ms
        size = star.BODY_AT + (star.TICKET_BYTES if owed.is_offer else _ORDERS.size + len(owed.watch or b"")) + Siv.size
        airtime_ms, heard_ms = modem.airtime_ms(wire_bytes(modem, size)), now_ms + self._transit_ms(size)
        limits = [self._duty, self._offers] if owed.is_offer else [self._duty]
        if not all(limit.allows(now_ms, airtime_ms) for limit in limits):
            self.unanswered += 1
            if self._watch and owed.is_offer:
                self._watch.doubt(owed.node)
            return b""
        for limit in limits:
            limit.spend(now_ms + modem.buffering_ms(wire_bytes(modem, size)), airtime_ms)
        self._free_ms = heard_ms
        if owed.is_offer:
            kind, body = star.OFFER, self._entropy.name()[: star.TICKET_BYTES]
        else:
            round_ = owed.heard_ms // self._timing.period_ms
            kind, body = star.ORDERS, self._orders(owed.node, round_, owed.gap, heard_ms)
            if self._watch and owed.watch is not None:
                kind, body = star.WATCH, body + owed.watch
                self._watch.answered(owed.node, owed.gap)
        packet = bytearray((kind << 8 | self._addresses[owed.node]).to_bytes(star.BODY_AT) + body + bytes(Siv.size))
        spoke.cipher.seal(packet, star.BODY_AT, size - Siv.size, owed.tag)
        ticket = Ticket(bytes(packet[-Siv.size :][: star.TICKET_BYTES]), heard_ms, kind == star.WATCH)
        if owed.is_offer:
            spoke.offers.append(ticket)
        else:
            spoke.next = ticket
        wire = bytearray(framed_size(size))
        return bytes(packet if modem.packets else wire[: frame(wire, packet, size)])

    def _orders(self, node: int, round_: int, gap: int, heard_ms: int) -> bytes:
        """To report `gap` rounds after this one, for a node that hears them at that time."""
        timing, clock = self._timing, self._spokes[node].clock
        turn_ms = (round_ + 1) * timing.period_ms + timing.guard_ms + self._slot(node, round_ + gap) * timing.slot_ms
        turn = max(1, round((turn_ms - heard_ms) / timing.period_ms * (1 << star.TURN_SHIFT)))
        rest = self._watch.rest(node) if self._watch else self._timetable.usual_gap
        return _ORDERS.pack(round(clock.rate * timing.period_ms), turn, gap, min(rest, _LONGEST_REST))

    def _steady(self, node: int, gap: int) -> int:
        """A node whose clock is little known might miss a round so far ahead. It calls in on the way."""
        timing, doubt = self._timing, self._spokes[node].clock.doubt
        if doubt <= (1 if self._watch else 1.25) * timing.wander:
            return gap
        return min(gap, max(1, int(timing.guard_ms / (doubt * timing.period_ms))))

    def _slot(self, node: int, round_: int) -> int:
        """Its own or, where nodes outnumber the slots and that is taken, the next that is free."""
        slots = self._timing.slots
        if slots >= len(self._ids) or self._watch:
            return node % slots
        booked = self._booked[round_]
        near = ((node + step) % slots for step in range(slots))
        slot = next((slot for slot in near if booked.get(slot, node) == node), node % slots)
        booked[slot] = node
        return slot

    def _transit_ms(self, packet_bytes: int) -> int:
        return self._timing.modem.transit_ms(wire_bytes(self._timing.modem, packet_bytes))


def _trends(watch: WatchingTimetable, sent: bytes) -> list[bytes]:
    """Each quantity's. Those of a node that has other tolerances than this hub, or none yet, are of no use."""
    sizes = [0 if bands.terms.tolerance is None else TREND_BYTES for bands in watch.bands]
    stream = BytesIO(sent if len(sent) == sum(sizes) else b"")
    return list(map(stream.read, sizes))
