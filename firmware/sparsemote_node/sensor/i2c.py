"""A part on I2C, which is driven in software, so that any two pins will do."""

from machine import Pin, SoftI2C

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Device:
    """Each call returns whether the part answered."""

    def __init__(self, pins: "list[int | str]", address: int) -> None:
        """SDA and SCL. No part of ours holds the clock, so a low one is not waited for: the supply may be off."""
        self.bus: Any = SoftI2C(Pin(pins[1]), Pin(pins[0]), freq=100_000, timeout=200)
        self._address = address

    def write(self, data: bytes) -> bool:
        try:
            return bool(self.bus.writeto(self._address, data) == len(data))
        except OSError:
            return False

    def read(self, buffer: bytearray) -> bool:
        try:
            self.bus.readfrom_into(self._address, buffer)
        except OSError:
            return False
        return True
