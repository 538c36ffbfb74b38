"""`star`: the node speaks first. It wakes, reads, sends a REPORT, takes its ORDERS from the answer, and sleeps.

It knows no round number, only its turns: moments a period apart, by its own clock. The orders say when the next turn
is, how long a period is, and in which turn to report. So the period, the policy and the list of nodes are the sink's.

A report carries a ticket, which is part of the last answer that the node heard, and the time since that answer. The
sink takes only a ticket that it gave out, with a time that is later than the last and fits its own clock. To any other
it sends an OFFER of a new ticket, with which the node repeats its report at once. That is all there is to joining.
An answer is bound to the tag of its report. So a recording is of no use to either side, and neither keeps a counter.

Without an answer the node tries again after a random wait, a few times. Then it rests for 1, 2, 4 turns and so on, but
for no more than it usually does. One that has never had orders searches, with gaps that grow to an hour.

Orders to WATCH also make it look at its sensor in every turn, with its radio off, and report what leaves its `Band`.
It does not look while it has no band, so the first few of its failed wakes follow each other at once.
With several quantities, a report carries them all. Each has its own band, and leaving one ends them all.

docs/reference/wire.md lays out the packets.
"""

from hashlib import sha256
from struct import calcsize, pack, pack_into, unpack_from

from sparsemote_node.exchange.band import FORECAST_BYTES, NO_TOLERANCE, SAVED_BAND_BYTES, TERMS_BYTES, Band
from sparsemote_node.link.cipher import Siv
from sparsemote_node.link.words import WORD_BYTES, read_word
from sparsemote_node.settings import TICK_MASK, Settings
from sparsemote_node.viper import const, copy

REPORT = const(0x80)  # a packet's first byte, which also holds the address's top four bits
ORDERS = const(0x90)
OFFER = const(0xA0)
WATCH = const(0xB0)  # ORDERS; a forecast for each tolerance; each quantity's terms, unless the node has them
BODY_AT = const(2)
TICKET_BYTES = const(4)
# The ticket; the time since, as its low half and its high half under the reset's cause; the battery under the failures.
REPORT_LAYOUT = "<4sHHH"
READINGS_AT = const(12)
SINCE_SHIFT = const(6)  # that time is in units of 64 ms
BATTERY_STEP_MV = const(4)
# The period in ticks; when the next turn is, in 2**-14 periods; the turn in which to report; the longest rest in turns.
ORDERS_LAYOUT = "<IHHB"
ORDERS_END = const(11)
TURN_SHIFT = const(14)
LONGEST_PACKET = const(255)
TRIES = const(4)  # in a wake
WATCH_TRIES = const(6)  # of a node that watches, whose silence would be misread
LATER_TRIES = const(2)  # in a wake after one that failed
RESTING = const(3)  # as a report's failures: so many or more, or of a node that watches, so many that it has to rest
LONGEST_SLEEP_MS = const(1 << 28)

_PROMPT_WAKES = const(12)  # failed ones in a row, after each of which a node that watches waits only for its next turn
_MOST_SENDS = const(8)  # in a wake, however many offers come
RETRY_REPLIES = const(4)  # a retry waits for up to this many times as long as an answer takes
_FIRST_GAP_REPLIES = const(8)
_LONGEST_GAP_MS = const(3_600_000)
_MOST_DEBT_MS = const(600_000)
_MOST_SINCE = const(0x3FFFFFFF)
_ASLEEP, _SAMPLING, _PAUSING, _SENDING, _AWAITING = 0, 1, 2, 3, 4
_FORMAT = const(1)
_SAVED = "<B4siBBBHHiiiH"
_CHECK_BYTES = const(6)


def all_within(bands: "list[Band]", readings: bytearray, at: int) -> bool:
    """Every band looks at its reading, whatever the others find."""
    within = True
    for band in bands:
        within = band.look(read_word(readings, at)) and within
        at += WORD_BYTES
    return within


class Spoke:
    """See `node.Role`."""

    solver = None
    computing = False

    def __init__(self, settings: Settings, key: bytes, seed: bytes, now_ms: int, cause: int) -> None:
        self.listening = self.resting = False
        self.idle_ms = 0
        self._settings = settings
        self._key = key
        self._cipher = Siv(key)
        self._tick = now_ms
        self._readings = bytearray(WORD_BYTES * settings.rows)
        self._battery = 0
        self._report = self.wire = bytearray(settings.frame_bytes)
        self._answer = bytearray(settings.frame_bytes)
        self._stream = None
        if settings.framed:
            from sparsemote_node.link.framing import Deframer, frame, framed_size

            self._stream, self._frame = Deframer(settings.frame_bytes), frame
            self.wire = bytearray(framed_size(settings.frame_bytes))
        self._phase = _ASLEEP
        self._wait_ms = 0  # until the pause is over, or the answer is too late
        self._tries = self._sends = 0  # left in this wake
        self._tag = b""  # of the last report
        # The rest is what it saves.
        drawn = sha256(seed).digest()
        self._ticket = bytes(drawn[:TICKET_BYTES])
        self._since = self._since_rest_ms = 0  # that ticket was heard
        self._cause = cause
        self._failures = 0  # wakes in a row that brought no orders
        self._turns = 1  # to go until it reports, the coming one included
        self._rest = 0  # the most turns that it waits after a failure; 0 until it has had orders
        self._period_ms = _FIRST_GAP_REPLIES * settings.reply_ms
        self._random: int = drawn[TICKET_BYTES] | drawn[TICKET_BYTES + 1] << 8
        self._turn_ms = self._draw(self._period_ms)  # until the next turn
        self._debt_ms = 0  # for which it would have to be silent to make up for what it has sent
        self._bands: list[Band] = []  # one for each quantity, if it watches

    def save(self) -> bytes:
        """In mid-wake, too: it then reports again when it is restored."""
        awake = self._phase != _ASLEEP
        state = pack(
            _SAVED, _FORMAT, self._ticket, self._since, self._since_rest_ms, self._cause, self._failures,
            1 if awake else self._turns, self._rest, self._period_ms, 0 if awake else self._turn_ms, self._debt_ms,
            self._random,
        )  # fmt: skip
        for band in self._bands:
            state += band.save()
        return state + self._check(state)

    def restore(self, state: bytes, away_ms: int) -> bool:
        size = len(state) - _CHECK_BYTES
        if state[size:] != self._check(state[:size]) or state[0] != _FORMAT:
            return False
        (
            _, self._ticket, self._since, self._since_rest_ms, self._cause, self._failures,
            self._turns, self._rest, self._period_ms, self._turn_ms, self._debt_ms, self._random,
        ) = unpack_from(_SAVED, state)  # fmt: skip
        for at in range(calcsize(_SAVED), size, SAVED_BAND_BYTES):
            self._bands.append(Band())
            self._bands[-1].restore(state, at)
        self._pass(away_ms)
        return True

    def advance(self, now_ms: int) -> int:
        passed = now_ms - self._tick & TICK_MASK
        self._tick = now_ms
        self._pass(passed)
        return passed

    def receive(self, data: bytearray, start: int, end: int) -> bool:
        stream = self._stream
        if not stream:
            if start < end <= start + len(self._answer):
                self._take(self._answer, copy(self._answer, data, 0, start, end - start))
            return True
        while start < end:
            start = stream.feed(data, start, end)
            self._take(stream.message, stream.length)
        return True

    def due_sample(self) -> int:
        return 0 if self._phase == _SAMPLING else -1

    def put_sample(self, readings: bytearray, start: int, battery_mv: int) -> None:
        if self._phase == _SAMPLING:
            bands = self._bands
            if bands and all_within(bands, readings, start) and self._turns:
                self._phase = _ASLEEP
                return
            for band in bands:
                band.held = False
            copy(self._readings, readings, 0, start, len(self._readings))
            self._battery = min(battery_mv // BATTERY_STEP_MV, 0x3FFF)
            self._tries = (LATER_TRIES if self._failures else WATCH_TRIES if bands else TRIES) if self._rest else 1
            self._sends = _MOST_SENDS
            self._phase = _SENDING

    def work(self, converting_ms: int) -> int:
        sending = 0
        if self._phase == _AWAITING and not self._wait_ms:
            self._tries -= 1
            self._phase = _PAUSING if self._tries else _SENDING
            self._wait_ms = self._draw(RETRY_REPLIES * self._settings.reply_ms)
        if self._phase == _PAUSING and not self._wait_ms:
            self._phase = _SENDING
        if self._phase == _SENDING:
            if not (self._tries and self._sends) or self._debt_ms > _MOST_DEBT_MS:
                self._give_up()
            elif self.listening:  # so the radio is awake
                sending = self._send()
        phase = self._phase
        self.listening, self.resting = phase >= _SENDING, phase == _ASLEEP
        if self.resting:
            turns = 1 if self._looks() else self._turns
            periods = min(turns - 1, max(0, LONGEST_SLEEP_MS - self._turn_ms) // self._period_ms)
            self.idle_ms = min(self._turn_ms + periods * self._period_ms, LONGEST_SLEEP_MS)
        else:
            self.idle_ms = converting_ms if phase == _SAMPLING else 0 if phase == _SENDING else self._wait_ms
        return sending

    def network(self) -> int:
        return 1 if self._rest else 0

    def round(self) -> int:
        return 0

    def obey(self, ticket: bytes, orders: bytearray, at: int) -> None:
        """Take orders that have just come."""
        self._period_ms, turn, self._turns, self._rest = unpack_from(ORDERS_LAYOUT, orders, at)
        whole, part = self._period_ms >> TURN_SHIFT, self._period_ms & (1 << TURN_SHIFT) - 1
        self._turn_ms = whole * turn + (part * turn >> TURN_SHIFT)
        self._take_ticket(ticket)
        self._failures = 0
        self._phase = _ASLEEP

    def _looks(self) -> bool:
        """In every turn."""
        return self._bands[0].held if self._bands else False

    def _pass(self, passed_ms: int) -> None:
        since_ms = self._since_rest_ms + (passed_ms & (1 << SINCE_SHIFT) - 1)
        self._since += min((passed_ms >> SINCE_SHIFT) + (since_ms >> SINCE_SHIFT), _MOST_SINCE - self._since)
        self._since_rest_ms = since_ms & (1 << SINCE_SHIFT) - 1
        self._wait_ms = max(0, self._wait_ms - passed_ms)
        self._debt_ms = max(0, self._debt_ms - passed_ms)
        self._turn_ms -= passed_ms
        if self._turn_ms <= 0:
            turns = 1 + -self._turn_ms // self._period_ms
            self._turns = max(0, self._turns - turns)
            for band in self._bands:
                band.pass_turns(turns)
            self._turn_ms = self._period_ms - -self._turn_ms % self._period_ms
            if self._phase == _ASLEEP and (not self._turns or self._looks()):
                self._phase = _SAMPLING

    def _send(self) -> int:
        settings, report, since = self._settings, self._report, self._since
        report[0], report[1] = REPORT | settings.station >> 8, settings.station & 255
        prompt = self._bands and self._failures < _PROMPT_WAKES
        status = self._battery | min(self._failures, RESTING - 1 if prompt else RESTING) << 14
        pack_into(REPORT_LAYOUT, report, BODY_AT, self._ticket, since & 0xFFFF, since >> 16 | self._cause << 14, status)
        end = copy(report, self._readings, READINGS_AT, 0, len(self._readings))
        for band in self._bands:
            end = band.write_trend(report, end)
        length = self._cipher.seal(report, BODY_AT, end)
        self._tag = bytes(report[length - Siv.size : length])
        self._sends -= 1
        self._debt_ms += settings.spacing_ms
        self._phase, self._wait_ms = _AWAITING, settings.reply_ms
        return self._frame(self.wire, report, length) if self._stream else length

    def _take(self, packet: bytearray, length: int) -> None:
        end = length - Siv.size
        if self._phase != _AWAITING or end < BODY_AT or (packet[0] & 15) << 8 | packet[1] != self._settings.station:
            return
        kind, ticket = packet[0] & 0xF0, bytes(packet[end : end + TICKET_BYTES])
        if kind != REPORT and self._cipher.open(packet, BODY_AT, length, self._tag):
            if kind == OFFER:
                self._take_ticket(ticket)
                self._phase, self._tries = _SENDING, TRIES
            else:
                self.obey(ticket, packet, BODY_AT)
                if kind == WATCH:
                    self._begin_bands(packet, end)
                else:
                    self._bands.clear()

    def _begin_bands(self, orders: bytearray, end: int) -> None:
        bands, rows, at = self._bands, self._settings.rows, ORDERS_END
        terms_at = end - TERMS_BYTES * rows  # forecasts alone are shorter than the terms
        for row in range(rows):
            if row == len(bands):
                bands.append(Band())
            band = bands[row]
            if terms_at >= ORDERS_END:
                band.take_terms(orders, terms_at + TERMS_BYTES * row)
            length = 0 if band.reach == NO_TOLERANCE else FORECAST_BYTES
            band.begin(read_word(self._readings, WORD_BYTES * row), bytes(orders[at : at + length]))
            at += length

    def _take_ticket(self, ticket: bytes) -> None:
        self._ticket = ticket
        self._since = self._since_rest_ms = 0

    def _give_up(self) -> None:
        if self._rest:
            doublings = max(0, self._failures + 1 - _PROMPT_WAKES) if self._bands else self._failures
            self._turns = min(1 << min(doublings, 8), self._rest)
        else:
            self._period_ms = min(self._period_ms + (self._period_ms >> 1), _LONGEST_GAP_MS)
            self._turns, self._turn_ms = 1, (self._period_ms >> 1) + self._draw(self._period_ms)
        self._failures = min(self._failures + 1, 255)
        self._phase = _ASLEEP

    def _draw(self, below: int) -> int:
        """For the jitter that parts nodes which would otherwise collide again and again. `below` is under 2**22."""
        self._random = 25173 * (self._random & 0x7FFF) + 13849 + (self._random & 0x8000) & 0xFFFF
        return (self._random >> 8) * below >> 8

    def _check(self, state: bytes) -> bytes:
        return bytes(sha256(self._key + state).digest()[:_CHECK_BYTES])
