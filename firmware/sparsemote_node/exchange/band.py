"""The dead band of a node that watches: it looks at its sensor in every turn, and reports only what leaves the band.

The band lies around a forecast, which is a broken line that starts from the last reported reading. The sink chooses
the line and runs this same code, so it knows the band to the step. Crossing an alarm limit is also leaving the band.

A band ends with the report that is sent, and the next begins only when its answer has come. So a node holds the band
that the sink gave last or none at all, and with none it does not keep silent.

The reach is the tolerance in sensor steps, less a half for the sensor's rounding, and rounded down.
"""

from struct import calcsize, pack, unpack_from

from sparsemote_node.link.words import NO_READING, WORD_BYTES, read_word
from sparsemote_node.viper import const

# The terms are four words: the band's reach each way, the full turn of an angle or 0, and two alarm limits. Each limit
# is the least reading that lies above it.
TERMS_BYTES = const(12)
NO_TOLERANCE = const(-1)  # as the reach
NO_LIMIT = NO_READING
LONGEST_REACH = const(0x3FFFF)
# A forecast is a signed byte for each stretch of the line: how far it rises, in eighths of the reach.
STRETCHES = (1, 2, 4, 12)  # turns. After the last the line is level.
FORECAST_BYTES = const(4)
RISE_SHIFT = const(3)
# A trend is a signed byte for each of three running means: how far the reading is above it, in 16ths of the reach.
TREND_BYTES = const(3)
TREND_SHIFT = const(4)
MEMORIES = (0, 2, 4)  # a reading has a weight of 2**-memory in the mean
MISSES = const(2)  # in a row, after which the sensor counts as failed

_SPARE_SHIFT = const(6)
_FINE_SHIFT = const(8)  # of the leads, which are kept more finely than they are sent
_MOST_REACHES = const(8)  # that a change counts for in them
_SAVED = "<12s4sBBHii3i"


class Band:
    def __init__(self) -> None:
        self.held = False  # whether it may keep silent
        self.reach = NO_TOLERANCE  # in sensor steps, as are the readings
        self._terms = bytes(TERMS_BYTES)
        self._turn = self._lower = self._upper = 0
        self._forecast = bytes(FORECAST_BYTES)
        self._age = 0  # turns since the forecast came
        self._misses = 0
        self._start = self._last = NO_READING  # the reading that was reported last, and the last that was taken
        self._leads = [0, 0, 0]  # of that reading over each mean. Within 2**15, as a change is within 2**11.

    def save(self) -> bytes:
        return pack(
            _SAVED, self._terms, self._forecast, self.held, self._misses, self._age, self._start, self._last,
            *self._leads,
        )  # fmt: skip

    def restore(self, state: bytes, at: int) -> None:
        saved = unpack_from(_SAVED, state, at)
        self.take_terms(bytearray(saved[0]), 0)
        self._forecast, held, self._misses, self._age, self._start, self._last = saved[1:7]
        self.held, self._leads = bool(held), list(saved[7:])

    def take_terms(self, data: bytearray, at: int) -> None:
        self._terms = bytes(data[at : at + TERMS_BYTES])
        self.reach, self._turn = read_word(data, at), read_word(data, at + WORD_BYTES)
        self._lower, self._upper = read_word(data, at + 2 * WORD_BYTES), read_word(data, at + 3 * WORD_BYTES)

    def begin(self, start: int, forecast: bytes) -> None:
        """The report of this reading has been answered. Without a tolerance the forecast is empty."""
        self.held, self._age = True, 0
        self._start, self._forecast = start, forecast
        if start != NO_READING:
            self._last = start

    def pass_turns(self, turns: int) -> None:
        self._age = min(self._age + turns, 0xFFFF)

    def centre(self, age: int) -> int:
        """The forecast for that turn. Rises add up to under 2**9, so no product here reaches 2**30."""
        eighths = 0
        for i in range(len(self._forecast)):
            turns = min(age, STRETCHES[i])
            eighths += ((self._forecast[i] ^ 128) - 128) * turns * 8 // STRETCHES[i]
            age -= turns
        return self._start + (eighths * self.reach + 32 >> RISE_SHIFT + 3)

    def leeway(self) -> int:
        """How far a reading may be from the forecast.

        Fewer reports mean fewer exact estimates. To make up for that, the band around a line that is not level is a
        little narrower than the tolerance, which also leaves the sink room to improve on the forecast.
        """
        return self.reach - (self.reach >> _SPARE_SHIFT) if any(self._forecast) else self.reach

    def look(self, reading: int) -> bool:
        """Take this turn's reading; return whether it lies in the band."""
        if reading == NO_READING:
            self._misses = min(self._misses + 1, MISSES)
            return self.held and (self._start == NO_READING or self._misses < MISSES)
        self._follow(reading)
        start = self._start
        if not self.held or start == NO_READING:
            return False
        if (reading < self._lower) != (start < self._lower) or (reading < self._upper) != (start < self._upper):
            return False
        return self.reach == NO_TOLERANCE or abs(self._short_way(reading - self.centre(self._age))) <= self.leeway()

    def write_trend(self, data: bytearray, at: int) -> int:
        """What the sink cannot know of the readings between two reports. Returns where it ends."""
        if self.reach == NO_TOLERANCE:
            return at
        for i in range(TREND_BYTES):
            lead = self._leads[i] + (1 << _FINE_SHIFT - TREND_SHIFT - 1) >> _FINE_SHIFT - TREND_SHIFT
            data[at + i] = max(-127, min(lead, 127)) & 255
        return at + TREND_BYTES

    def _follow(self, reading: int) -> None:
        reach, change = max(self.reach, 1), 0
        if self.held and self._last != NO_READING:  # otherwise it may have slept through some turns
            most = _MOST_REACHES * reach
            change = (max(-most, min(self._short_way(reading - self._last), most)) << _FINE_SHIFT) // reach
        for i in range(TREND_BYTES):
            self._leads[i] += change - (self._leads[i] >> MEMORIES[i])
        self._last, self._misses = reading, 0

    def _short_way(self, change: int) -> int:
        turn = self._turn
        return (change + (turn >> 1)) % turn - (turn >> 1) if turn else change


SAVED_BAND_BYTES = calcsize(_SAVED)
