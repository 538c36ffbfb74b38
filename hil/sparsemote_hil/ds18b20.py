"""DS18B20 probes, each with its own supply, one time slot at a time, from their data sheet."""

import struct
from collections.abc import Callable, Generator

from sparsemote_hil.inside.crc import crc8

_READ_ROM, _MATCH_ROM, _SKIP_ROM, _SEARCH_ROM = 0x33, 0x55, 0xCC, 0xF0
_CONVERT, _WRITE_SCRATCHPAD, _READ_SCRATCHPAD = 0x44, 0x4E, 0xBE
_POWER_ON = (85 * 16, 0x0C)  # sixteenths of a degree, and the scratchpad's byte 6
_BUSY = -1  # in place of a level: low until the conversion is done

Slots = Generator[int, int, int]  # yields what it does to the line in a slot, and is sent what the line then was


class DS18B20:
    def __init__(self, code: bytes, celsius: Callable[[], float | None], now_s: Callable[[], float]) -> None:
        self._rom = int.from_bytes(code, "little")
        self._powered = False
        self._celsius, self._now_s = celsius, now_s
        self._result = _POWER_ON
        self._settings = b"\x4b\x46\x7f"  # two alarm limits, and the resolution
        self._done_s: float | None = None  # of the conversion under way
        self._talk: Slots | None = None
        self._level = 1

    def supply(self, on: bool) -> None:
        self._powered = on
        if not on:
            self._forget()

    def reset(self) -> bool:
        """Whether it answers with a presence pulse."""
        if not self._powered or self._celsius() is None:
            self._forget()
            return False
        self._talk = self._converse()
        self._level = next(self._talk)
        return True

    def slot(self, bit: int) -> int:
        """The master reads by writing a one, which the thermometer may pull down."""
        if self._talk is None or self._celsius() is None:
            return bit
        if self._level == _BUSY:
            self._finish_conversion()
            return bit & (self._done_s is None)
        line = bit & self._level
        try:
            self._level = self._talk.send(line)
        except StopIteration:
            self._talk = None
        return line

    def _forget(self) -> None:
        self._result, self._done_s, self._talk = _POWER_ON, None, None

    def _converse(self) -> Slots:
        command = yield from _exchange(8)
        if command == _READ_ROM:
            yield from _exchange(64, self._rom)
        elif command == _SEARCH_ROM:
            for place in range(64):
                bit = self._rom >> place & 1
                yield bit
                yield 1 - bit
                if (yield 1) != bit:
                    return 0
        elif command != _SKIP_ROM and (command != _MATCH_ROM or (yield from _exchange(64)) != self._rom):
            return 0
        command = yield from _exchange(8)
        self._finish_conversion()
        if command == _CONVERT:
            self._done_s = self._now_s() + 0.75 / (1 << self._unused_bits)
            yield _BUSY
        elif command == _WRITE_SCRATCHPAD:
            written = yield from _exchange(24)
            self._settings = (written & 0x60FFFF | 0x1F0000).to_bytes(3, "little")
        elif command == _READ_SCRATCHPAD:
            sixteenths, remainder = self._result
            scratchpad = struct.pack("<h3s3B", sixteenths, self._settings, 0xFF, remainder, 0x10)
            yield from _exchange(72, int.from_bytes(_with_crc(scratchpad), "little"))
        return 0

    @property
    def _unused_bits(self) -> int:
        return 3 - (self._settings[2] >> 5)

    def _finish_conversion(self) -> None:
        celsius = self._celsius()
        if celsius is not None and self._done_s is not None and self._now_s() >= self._done_s:
            sixteenths = round(16 * celsius) >> self._unused_bits << self._unused_bits
            self._result, self._done_s = (sixteenths, 0x10 - (sixteenths & 0x0F)), None


class OneWire:
    """Probes that share a wire, which is low while any of them or the master pulls it down."""

    def __init__(self, probes: list[DS18B20]) -> None:
        self.probes = probes

    def reset(self) -> bool:
        return any([probe.reset() for probe in self.probes])  # noqa: C419 - every probe hears it

    def slot(self, bit: int) -> int:
        """A probe that listens is silent, and so is the master while any probe talks. So none need hear another."""
        return min((probe.slot(bit) for probe in self.probes), default=bit)


def rom_code(serial: bytes) -> bytes:
    return _with_crc(b"\x28" + serial[:6].ljust(6, b"\0"))


def _exchange(count: int, bits: int = -1) -> Slots:
    """Put `bits` on the line, the lowest first, and return what was on it."""
    seen = 0
    for place in range(count):
        seen |= (yield bits >> place & 1) << place
    return seen


def _with_crc(data: bytes) -> bytes:
    return data + bytes([crc8(data)])
