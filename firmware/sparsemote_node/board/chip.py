"""What differs between MicroPython's ports: sleep, the reset's cause, entropy, USB, and the battery's ADC."""

import os
import sys
import time

import machine

from sparsemote_node.settings import BY_OTHER, BY_POWER, BY_WATCHDOG, SHORTEST_NAP_MS, TICK_MASK
from sparsemote_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

WATCHDOG_MS = const(8000)
LONGEST_WAIT_MS = const(4000)  # between feeds of the watchdog, which on a pyboard may run a third fast
PORT: str = sys.platform
_MACHINE = os.uname().machine
_MCU = _MACHINE.split()[-1]
# An unknown board may be flashed as its like, but does not have its registers.
IS_PYBOARD = PORT == "pyboard" and "PYBv1" in _MACHINE
WATCHDOG_REGISTERS = 0x40058000 if _MCU == "RP2040" else 0x400D8000 if _MCU == "RP2350" else 0  # a Pico's
KEEPS_STATE = PORT == "esp32" or IS_PYBOARD
_WATCHDOG_REASON = const(8)  # among them. Bit 0: it ran out. Bit 1: it was told to.
_C3_USB_FRAME, _S3_USB_STATUS = 0x60043024, 0x60080808
_BITE_MS = const(1000)  # within the shortest deep sleep, however slow the watchdog's clock
_DAY_MS = const(86_400_000)
# For a board that cannot use its own.
BARE_WIRING = {"light_sleep": PORT != "pyboard", "deep_sleep": True, "held_pins": (), "battery_pin": None}


class Chip:
    """Build it before any UART or SPI, whose clock it settles."""

    def __init__(self, wiring: "dict[str, Any]", feed_watchdog: "Callable[[], None]") -> None:
        self.feed_watchdog = feed_watchdog
        self._light_sleep = wiring["light_sleep"]
        self._may_sleep_deeply, self._held_pins = wiring["deep_sleep"], wiring["held_pins"]
        self._on_usb = "C3" in _MCU or "S3" in _MCU
        self._cpu_hz: Any = machine.freq() if PORT == "rp2" and self._light_sleep else 0
        self._restore_clocks()
        self._battery: Any = None
        self._battery_range_mv: int = wiring.get("battery_range_mv", 0)
        if wiring["battery_pin"] is not None:
            from sparsemote_node.sensor.analog import Analog

            self._battery = Analog(wiring["battery_pin"], wiring["adc_steps"])
        if wiring.get("battery_gate_pin") is not None:
            from sparsemote_node.sensor.switched import Gated

            self._battery = Gated(self._battery, wiring["battery_gate_pin"])

    def battery_mv(self) -> int:
        """0 if it is not known."""
        steps = self._battery.read(0) if self._battery else None
        return (steps >> 4) * self._battery_range_mv >> 12 if steps else 0

    def sleep(self, from_ms: int, wait_ms: int) -> None:
        """Until so long after that tick. A light sleep stops the UART, and any interrupt ends it early."""
        light, slept = self._light_sleep and wait_ms >= SHORTEST_NAP_MS and not self._needs_usb(), False
        while (left_ms := wait_ms - (now_ms() - from_ms & TICK_MASK)) > 0:
            self.feed_watchdog()
            if light and left_ms >= SHORTEST_NAP_MS:
                machine.lightsleep(min(left_ms, LONGEST_WAIT_MS))
                slept = True
            else:
                time.sleep_ms(min(left_ms, LONGEST_WAIT_MS))
        if slept:
            self._restore_clocks()

    def may_deep_sleep(self) -> bool:
        """Ask only if the board KEEPS_STATE."""
        return self._may_sleep_deeply and not self._needs_usb()

    def deep_sleep(self, wait_ms: int) -> None:
        """Never returns. The parts are asleep or off while the wiring's held pins are high. Their drivers release them.

        A pyboard cannot hold a pin, nor stop its watchdog. That is made to bite early in the sleep, which passes for a
        wake, and the board then sleeps for the rest without it.
        """
        if PORT == "esp32":
            import esp32  # type: ignore[import-not-found]

            for pin in self._held_pins:
                machine.Pin(pin, machine.Pin.OUT, value=1, hold=True)  # type: ignore[call-arg]
            if hasattr(esp32, "gpio_deep_sleep_hold"):  # later chips need none
                esp32.gpio_deep_sleep_hold(True)
        else:
            watchdog = machine.WDT(timeout=_BITE_MS)
            time.sleep_ms(2)  # until its slow clock has taken the new time
            watchdog.feed()
        power_down(wait_ms)

    def _restore_clocks(self) -> None:
        """A Pico boots with its peripherals at 48 MHz, but wakes with them at the processor's rate.

        Setting that rate puts them back, and so mends every UART and SPI at once, the user's too.
        """
        if self._cpu_hz:
            machine.freq(self._cpu_hz)

    def _needs_usb(self) -> bool:
        """Sleep would take a C3, an S3 or a pyboard off USB until its next reset, so with a host it stays awake."""
        if PORT == "esp32" and self._on_usb:
            frame = _usb_frame()
            time.sleep_ms(3)
            self._on_usb = _usb_frame() != frame
        return self._on_usb or _powered_by_usb()


def _usb_frame() -> int:
    """A host advances it every millisecond."""
    frame: int = machine.mem32[_C3_USB_FRAME] if "C3" in _MCU else machine.mem32[_S3_USB_STATUS] >> 8
    return frame & 0x7FF


def _powered_by_usb() -> bool:
    return IS_PYBOARD and bool(machine.Pin("USB_VBUS").value())


def woke() -> bool:
    """From a deep sleep. A pyboard says the same of its reset button, which is the owner's doing if it is on USB."""
    return KEEPS_STATE and machine.reset_cause() == machine.DEEPSLEEP_RESET and not _powered_by_usb()


def power_down(wait_ms: int) -> None:
    """Never returns. Beyond 32 s a pyboard wakes on a whole second of its clock: the last before the end."""
    if IS_PYBOARD and wait_ms > 32_000:
        wait_ms = min(wait_ms, _DAY_MS) + time.time_ns() // 1_000_000 % 1000
    machine.deepsleep(wait_ms)


def now_ms() -> int:
    ticks: Any = time.ticks_ms()
    return int(ticks & TICK_MASK)


def reset_cause() -> int:
    """A Pico's `machine.reset` goes through the watchdog. No port tells a brown-out from a power-on."""
    cause = machine.reset_cause()
    if cause == machine.WDT_RESET and (
        not WATCHDOG_REGISTERS or machine.mem32[WATCHDOG_REGISTERS + _WATCHDOG_REASON] & 1
    ):
        return BY_WATCHDOG
    return BY_POWER if cause == machine.PWRON_RESET else BY_OTHER


def random_seed() -> bytes:
    """An ESP32's generator is truly random only while its Wi-Fi radio is on. That sends nothing."""
    if PORT != "esp32":
        return os.urandom(32)
    import network

    wifi: Any = network.WLAN(network.STA_IF)
    was_active = wifi.active()
    wifi.active(True)
    seed = os.urandom(32)
    wifi.active(was_active)
    return seed
