"""DS18B20 probes on one wire, each with its own supply. A step is 1/16 of a degree Celsius.

A probe is called by the code in its ROM, and never by its place in a search: so when one fails, no other moves up.
"""

from machine import Pin
from onewire import OneWire

from sparsemote_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SKIP_ROM = const(0xCC)
_MATCH_ROM = const(0x55)
_CONVERT = const(0x44)
_READ = const(0xBE)
_CONVERSION_MS = const(760)
_POWER_ON = const(85 * 16)  # a real 85 degrees leaves 0x10 in byte 6, not 0x0C


class Thermometers:
    """See `Sensor`."""

    def __init__(self, pin: "int | str", probes: "list[list[int] | None]") -> None:
        """Each channel's ROM code. It is empty for a probe that is alone on the wire, and None if it is not known."""
        self.wire: Any = OneWire(Pin(pin))
        self._probes = [None if code is None else bytes(code) for code in probes]
        self._scratch = bytearray(9)
        self._started = False

    def start(self) -> int:
        self._started = self._command(b"", _CONVERT)
        return _CONVERSION_MS if self._started else 0

    def read(self, channel: int) -> "int | None":
        code = self._probes[channel]
        return None if code is None else self.read_probe(code)

    def read_probe(self, code: bytes) -> "int | None":
        scratch = self._scratch
        if not (self._started and self._command(code, _READ)):  # else it would give the last conversion again
            return None
        self.wire.readinto(scratch)
        steps = ((scratch[0] | scratch[1] << 8) ^ 0x8000) - 0x8000
        # A line held low reads as zeros, which have a right CRC but not the fixed bits of byte 4.
        if self.wire.crc8(scratch) or scratch[4] & 0x9F != 0x1F or (steps == _POWER_ON and scratch[6] == 0x0C):
            return None
        return steps if -55 * 16 <= steps <= 125 * 16 else None

    def _command(self, code: bytes, command: int) -> bool:
        """To the probe with that code, or with none to all."""
        wire = self.wire
        if not wire.reset():
            return False
        wire.writebyte(_MATCH_ROM if code else _SKIP_ROM)
        wire.write(code)
        wire.writebyte(command)
        return True
