"""What `flash` asks of the sensors' wires, beyond a reading. It is run at the prompt, and the host judges."""

import time

from machine import Pin

from sparsemote_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_DRAINS = const(20)
_DRAIN_MS = const(100)  # a capacitor of 10 uF behind a pull-up of 10 kOhm


def find_probes(thermometers: "Any") -> "dict[bytes, int | None]":
    """Each DS18B20's code and reading, after a conversion. A wire that is held low would seem to have every code."""
    wire = thermometers.wire
    codes = wire.scan() if wire.pin.value() else []
    return {bytes(code): thermometers.read_probe(code) for code in codes if not wire.crc8(code)}


def staying_high(pins: "list[int | str]") -> "list[int | str]":
    """Those that are pulled up though the sensors' supply is off. Its capacitors are first emptied through them."""
    lines: list[Any] = [Pin(pin) for pin in pins]
    for _ in range(_DRAINS):
        for line in lines:
            line.init(Pin.OPEN_DRAIN, None, value=0)
        time.sleep_ms(_DRAIN_MS)
        high = []
        for i in range(len(pins)):
            lines[i].init(Pin.IN, Pin.PULL_DOWN)
            time.sleep_ms(1)
            if lines[i].value():
                high.append(pins[i])
            lines[i].init(Pin.OPEN_DRAIN, None, value=1)
        if not high:
            break
    return high
