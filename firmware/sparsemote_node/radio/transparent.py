"""A transparent modem on a UART: what is written comes out of every other one in earshot.

Modems that can sleep and be set up build on this. They leave the factory louder than the law allows, so such a driver
sends nothing until its modem has confirmed the wiring's power, and tries again at each wake until it has.
"""

import select
import sys
import time

from machine import UART, Pin

from sparsemote_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BUSY_POLLS = const(50)
_REPLY_MS = const(80)  # until a reply begins
_REPLY_BITS = const(200)
_GAP_BITS = const(25)  # of silence on the line, which ends a run of bytes
_LONGEST_RUN = const(64)


class Transparent:
    """See `Radio`."""

    def __init__(self, wiring: "dict[str, Any]") -> None:
        self.wake_ms: int = wiring["wake_ms"]
        self._power = wiring["power"]  # in the driver's own terms; None where it cannot be set
        self.may_send = self._power is None or wiring.get("power_set", False)  # before a deep sleep
        self.answer = b""  # to the last query of its settings
        self._line = wiring["line"]
        self._gap_ms = 1 + 1000 * _GAP_BITS // self._line["baudrate"]
        self._uart: Any = UART(wiring["uart"], **self._line)
        self._poll = select.poll()
        self._poll.register(self._uart, select.POLLIN)
        port: str = sys.platform
        release: Any = {"hold": False} if port == "esp32" else {}  # once it is driven as it was held in deep sleep
        self._mode = [Pin(pin, Pin.OUT, value=1, **release) for pin in wiring["mode_pins"]]
        self._busy = None if wiring["busy_pin"] is None else Pin(wiring["busy_pin"], Pin.IN, Pin.PULL_UP)
        self._scrap = bytearray(16)
        self._awake = False
        self.wake()

    def wake(self) -> bool:
        if self._awake:
            return False
        self._awake = True
        self._discard()
        self._switch_on()
        return True

    def sleep(self) -> None:
        if self._awake:
            self._awake = False
            self._uart.flush()
            self._switch_off()

    def send(self, data: bytearray, length: int) -> None:
        """In one write: a gap would split the packet."""
        self.wake()
        if self.may_send:
            self._await_ready()
            self._uart.write(data, length)

    def receive(self, buffer: bytearray) -> int:
        return self._uart.readinto(buffer) or 0 if self._awake and self._uart.any() else 0

    def wait(self, most_ms: int) -> None:
        """Bytes come one by one, and a pass of the loop for each would cost more than all else. So let a run end."""
        began_ms, count = time.ticks_ms(), 0
        for _ in self._poll.ipoll(most_ms):
            pass
        most_ms -= time.ticks_diff(time.ticks_ms(), began_ms)
        uart, sleep_ms, gap_ms = self._uart, time.sleep_ms, self._gap_ms
        while most_ms > 0 and count < (count := uart.any()) < _LONGEST_RUN:
            sleep_ms(gap_ms)
            most_ms -= gap_ms

    def _switch_on(self) -> None:
        pass

    def _switch_off(self) -> None:
        pass

    def _ask(self, command: bytes) -> bytes:
        self._discard()
        self._uart.write(command)
        self._uart.flush()
        time.sleep_ms(_REPLY_MS + 1000 * _REPLY_BITS // self._line["baudrate"])
        return self._uart.read() or b""

    def _discard(self) -> None:
        while self._uart.any():
            self._uart.readinto(self._scrap)

    def _await_ready(self) -> None:
        for _ in range(_BUSY_POLLS):
            if not self._busy or self._busy.value():
                return
            time.sleep_ms(2)
