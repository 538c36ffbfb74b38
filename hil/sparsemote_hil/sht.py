"""Sensirion's SHT3x and SHT4x on I2C, from their data sheets. Their heaters and periodic modes are left out."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from sparsemote_hil.meter import Meter
from sparsemote_hil.timeline import Timeline, Timer
from sparsemote_hil.world import Climate


class _SHT:
    """It acknowledges nothing while it starts or measures, and a result can be read once. Times are the longest."""

    ADDRESSES: ClassVar[tuple[int, ...]]
    _MEASURING_S: ClassVar[Mapping[bytes, float]]  # by the command for each precision
    _SERIAL_NUMBER: ClassVar[bytes]
    _RESET: ClassVar[bytes]
    _IGNORED: ClassVar[tuple[bytes, ...]] = ()
    _START_S: ClassVar[float]
    _IDLE_MA: ClassVar[float]
    _MEASURING_MA: ClassVar[float]
    _HUMIDITY_SCALE: ClassVar[tuple[float, float]]  # in percent, at the least word and the greatest

    def __init__(self, timeline: Timeline, serial: bytes, climate: Callable[[], Climate | None]) -> None:
        self.meter = Meter(timeline)
        self.damages = 0  # so many of the next results have a wrong bit in their temperature
        self.conversions = 0
        self._serial, self._climate = serial.ljust(4, b"\0"), climate
        self._working = Timer(timeline, lambda: self.meter.enter("idle", self._IDLE_MA))
        self._result = b""

    def supply(self, on: bool) -> None:
        if not on:
            self._working.cancel()
            self.meter.enter("off", 0)
        elif self.meter.state == "off":
            self._work("starting", self._START_S)

    def write(self, data: bytes) -> int | None:
        """How many bytes it acknowledges, or None if not even its address."""
        climate = self._climate()
        if self.meter.state != "idle" or climate is None:
            return None
        command = data[: len(self._RESET)]
        if command in self._MEASURING_S:
            self._work("measuring", self._MEASURING_S[command])
            self._result = _word(climate.celsius, -45, 130) + _word(climate.humidity, *self._HUMIDITY_SCALE)
            self.conversions += 1
        elif command == self._SERIAL_NUMBER:
            self._result = _with_crc(self._serial[:2]) + _with_crc(self._serial[2:4])
        elif command == self._RESET:
            self._work("starting", self._START_S)
        elif command not in self._IGNORED:  # it refuses the byte that completes an unknown command
            return min(len(command), len(self._RESET) - 1)
        return len(command)

    def read(self, count: int) -> bytes | None:
        if self.meter.state != "idle" or self._climate() is None or not self._result:
            return None
        result, self._result = self._result, b""
        if self.damages:
            self.damages -= 1
            result = bytes([result[0] ^ 0x10]) + result[1:]
        return result.ljust(count, b"\xff")[:count]

    def _work(self, state: str, for_s: float) -> None:
        self._result = b""
        self.meter.enter(state, self._MEASURING_MA)
        self._working.start(for_s)


class SHT4x(_SHT):
    ADDRESSES = (0x44, 0x45, 0x46)
    _MEASURING_S: ClassVar = {b"\xfd": 8.3e-3, b"\xf6": 4.5e-3, b"\xe0": 1.6e-3}
    _SERIAL_NUMBER, _RESET = b"\x89", b"\x94"
    _START_S, _IDLE_MA, _MEASURING_MA = 1e-3, 0.08e-3, 0.32
    _HUMIDITY_SCALE = (-6, 119)


class SHT3x(_SHT):
    """Without the commands that hold the clock."""

    ADDRESSES = (0x44, 0x45)
    _MEASURING_S: ClassVar = {b"\x24\x00": 15.5e-3, b"\x24\x0b": 6.5e-3, b"\x24\x16": 4.5e-3}
    _SERIAL_NUMBER, _RESET = b"\x37\x80", b"\x30\xa2"
    _IGNORED = (b"\x30\x93",)  # which ends the periodic mode
    _START_S, _IDLE_MA, _MEASURING_MA = 1.5e-3, 0.2e-3, 0.6
    _HUMIDITY_SCALE = (0, 100)


def _word(value: float, least: float, most: float) -> bytes:
    return _with_crc(round(65535 * min(max((value - least) / (most - least), 0), 1)).to_bytes(2))


def _with_crc(word: bytes) -> bytes:
    """The remainder by x**8 + x**5 + x**4 + 1, with the first eight bits inverted."""
    remainder = (int.from_bytes(word) ^ 0xFF00) << 8
    for shift in reversed(range(16)):
        if remainder >> shift + 8:
            remainder ^= 0x131 << shift
    return word + bytes([remainder])
