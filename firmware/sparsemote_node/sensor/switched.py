"""Sensors that draw current only while they are read."""

import sys
import time

from machine import Pin

from sparsemote_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sparsemote_node.sensor import Sensor, Sensors

_SETTLE_MS = const(3)


class Supplied:
    """See `Sensor`. Parts whose supply is on while a pin is low, such as a Heltec's Vext."""

    def __init__(self, sensors: "Sensors", wiring: "dict[str, Any]", rows: int) -> None:
        self.parts, self._sensor, self._last_row = sensors.parts, sensors, rows - 1
        self._pin: Any = Pin(wiring["sensor_power_pin"])
        self._start_ms = wiring["sensor_start_ms"]
        for pin in wiring["bus_pins"]:  # the chip's own pull-up would feed a part that is off
            Pin(pin, Pin.OPEN_DRAIN, None, value=1)  # type: ignore[arg-type]
        self._switch(False)

    def start(self) -> int:
        self._switch(True)
        time.sleep_ms(self._start_ms)
        return self._sensor.start()

    def read(self, row: int) -> "int | None":
        steps = self._sensor.read(row)
        if row == self._last_row:
            self._switch(False)
        return steps

    def _switch(self, on: bool) -> None:
        """Unless it is held, an ESP32-S3's pin floats in the light sleep of a long conversion."""
        port: str = sys.platform
        if port == "esp32":
            self._pin.init(Pin.OUT, value=not on, hold=on)
        else:
            self._pin.init(Pin.OUT, value=not on)


class Gated:
    """A divider behind a switch, which is off at the level that the board pulls its pin to.

    On a Heltec that is high up to V3.1, and low from V3.2.
    """

    def __init__(self, sensor: "Sensor", pin: "int | str") -> None:
        self._sensor = sensor
        self._pin: Any = Pin(pin, Pin.IN)
        self._on = 1 - self._pin()

    def read(self, row: int) -> "int | None":
        self._pin.init(Pin.OUT, value=self._on)
        time.sleep_ms(_SETTLE_MS)
        steps = self._sensor.read(row)
        self._pin.init(Pin.IN)
        return steps
