"""The stand-in's hardware, which outlives its interpreter. Each `do_` method answers a request from `inside`."""

import math
import os
import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sparsemote_hil.backup import BackupRam, Rtc, RtcMemory
from sparsemote_hil.ds18b20 import DS18B20, OneWire
from sparsemote_hil.modems import Modem
from sparsemote_hil.peripherals import Peripherals
from sparsemote_hil.pins import Pins
from sparsemote_hil.profiles import ESP32, NETWORK_TICK_MS, RP2, STM32, PinId, Profile
from sparsemote_hil.ptys import Bell
from sparsemote_hil.timeline import Timeline
from sparsemote_hil.uarts import Uarts
from sparsemote_hil.world import World

_USB_MODES = ("VCP", "MSC", "VCP+MSC", "VCP+HID")
_USB_CONNECTED = 1 << 16
_PIECE_BYTES = 512
_WATCHDOG_REASONS = {"watchdog": 1, "reset": 2}


@dataclass
class Record:
    """What has been seen of a board."""

    output: bytearray = field(default_factory=bytearray)  # the latest bytes that it printed
    boots: int = 0  # power-ons, hard resets and wakes from deep sleep
    bites: int = 0  # of those, the watchdog's
    watched: bool = False  # the watchdog is running now
    feeds: int = 0  # of the watchdog, its start included
    sleeps: int = 0  # light sleeps begun
    deep_sleeps: int = 0  # begun
    deep_sleeps_ms: list[int | None] = field(default_factory=list)  # how long each was to last
    awake_s: float = 0  # in neither kind of sleep, up to the latest sleep or reset
    wifi_starts: int = 0
    writes: list[tuple[int, bytes]] = field(default_factory=list)  # to the flash image: where, and what


@dataclass(kw_only=True)
class Chip:
    """From a power-on to the next cut. Use it within `timeline.present`."""

    profile: Profile
    version: tuple[int, ...]
    unique_id: bytes
    usb_host: bool
    drift_ppm: int
    sleep_drift_ppm: int
    wires: Mapping[str, PinId | None]
    modem: Modem
    peripherals: Peripherals
    probe_codes: list[str]
    world: World
    record: Record
    timeline: Timeline
    arrived: Bell  # rings while a UART holds bytes
    alarm: Bell  # ends a light sleep

    def __post_init__(self) -> None:
        celsius_at = self.world.celsius_at
        probes = [DS18B20(bytes.fromhex(code), partial(celsius_at, code), self._true_s) for code in self.probe_codes]
        self.peripherals.one_wire = OneWire(probes)
        self.pins = Pins(self.profile, self.wires, self.modem, self.peripherals, self.world)
        self.uarts = Uarts(self.profile, self.version, self.pins, self.modem, self.timeline, self.arrived)
        self._skipped_s = 0.0  # by hurried sleeps
        self.backup_ram = BackupRam(set_up_at_boot=self.version >= (1, 29))
        self.rtc_memory = RtcMemory()
        self.pressed = False  # the reset button, until the supervisor has seen it
        self.wake_s: float | None = None  # when the deep sleep ends, if it is in one
        self._asleep, self._counted_s = False, self._true_s()
        self.reset("power")

    def reset(self, kind: str) -> None:
        """`kind` is "power", "button", "reset", "watchdog", "wake" or "soft".

        A soft one leaves the clocks, pins and watchdog alone. An ESP32's button cuts the chip's power. A pyboard takes
        whatever ends its standby for a wake, and only a real reset is assumed to stop its watchdog.
        """
        port = self.profile.port
        self._count_time()
        from_standby = port is STM32 and self.wake_s is not None and kind != "power"
        self.wake_s, self.pressed = None, self.pressed and kind != "button"
        if kind in port.reset_causes:
            self._cause = port.reset_constants[port.reset_causes["wake" if from_standby else kind]]
        self.uarts.reset(hard=kind != "soft")
        self._asleep = False
        self.peripherals.espnow.activate(False)
        if kind == "soft":
            return
        if kind == "button" and port is not STM32:
            self.rtc_memory, kind = RtcMemory(), "power"
        if kind == "power":
            self.pins.drop_holds()
            self.rtc = Rtc(port, self._true_s)
        self.rtc.drift(self.drift_ppm)
        self.backup_ram.reset()
        self.pins.reset()
        if kind != "wake":
            self.bite_s, self.record.watched = math.inf, False
        self.usb_mode: str | None = None  # a pyboard's
        self._usb_chosen = False
        self._usb_alive = self.usb_host
        self._cpu_hz = self.profile.cpu_hz
        self._interfaces: set[int] = set()  # of Wi-Fi, that are active
        self.peripherals.espnow.switch(False, False)
        self._pseudo_random = random.Random(self.unique_id)
        if kind == "power":
            self._registers = dict.fromkeys(self.profile.registers.values(), 0)
        self._registers["watchdog reason"] = _WATCHDOG_REASONS.get(kind, 0)

    def _true_s(self) -> float:
        return self.timeline.now_s + self._skipped_s

    def _count_time(self) -> None:
        """Before each change between waking and sleeping."""
        if not self._asleep:
            self.record.awake_s += self._true_s() - self._counted_s
        self._counted_s = self._true_s()

    def skip_sleep(self, late_s: float) -> None:
        """To the end of a deep sleep, or to the watchdog's bite if that comes first. The RTC gains `late_s` more."""
        if self.wake_s is not None:
            left_s = max(0, min(self.wake_s, self.bite_s) - self.timeline.now_s)
            self._skipped_s += left_s
            self.rtc.jump(late_s)
            self.wake_s, self.bite_s = self.wake_s - left_s, self.bite_s - left_s

    @property
    def has_port(self) -> bool:
        """Whether the host sees a serial port."""
        return self._usb_alive and not (self._usb_chosen and "VCP" not in (self.usb_mode or ""))

    @property
    def has_console(self) -> bool:
        """Whether bytes pass through that port. Only rp2 keeps it going in light sleep."""
        taken = any(self.pins.role(pin) not in ("IN", "TX0", "RX0") for pin in self.profile.console_pins)
        if self.profile.console_pins and self.uarts[0].open:
            settings = self.uarts[0].settings
            taken |= (settings["baudrate"], settings["tx"], settings["rx"]) != (115200, *self.profile.console_pins)
        return self.has_port and not taken and (not self._asleep or self.profile.port is RP2)

    def do_write(self, at: int, data: str) -> None:
        self.record.writes.append((at, bytes.fromhex(data)))

    def do_hurry(self, ms: int) -> bool:
        """Skip so much time, unless the watchdog or a part is counting it."""
        if self.record.watched or not math.isinf(self.timeline.next_s):
            return False
        self._skipped_s += ms / 1000
        self.modem.hurry(ms / 1000)
        return True

    def do_reset_cause(self) -> int:
        return self._cause

    def do_watch(self, number: int, timeout_ms: int) -> None:
        port, longest_ms = self.profile.port, self.profile.longest_watchdog_ms
        if number != 0:
            raise ValueError(f"WDT({number}) doesn't exist")
        if timeout_ms <= 0 and port is not RP2:
            raise ValueError("WDT timeout too short")
        if not 0 <= timeout_ms <= longest_ms:
            raise ValueError(f"timeout exceeds {longest_ms}" if port is RP2 else "WDT timeout too long")
        self._watchdog_s, self.record.watched = timeout_ms / 1000, True
        self.do_feed()

    def do_feed(self) -> None:
        self.bite_s = self.timeline.now_s + self._watchdog_s
        self.record.feeds += 1

    def do_sleep(self, ms: int) -> int:
        """Begin a light sleep, and return how long it can last."""
        profile = self.profile
        if profile.port is RP2:
            if ms <= 1:  # a plain delay
                return ms
            if ms >= (1 << 32) // 1000:
                raise ValueError("sleep too long")
            if self.version < (1, 26) and profile.restless_ms:
                ms = min(ms, profile.restless_ms)
            elif self._interfaces:
                ms = min(ms, NETWORK_TICK_MS)
        if profile.port is ESP32:  # whose watchdog's clock stops too
            self._watchdog_left_s, self.bite_s = self.bite_s - self.timeline.now_s, math.inf
        self._usb_alive &= not profile.usb_dies_in_sleep
        self._count_time()
        self._asleep = True
        self.alarm.silence()
        self.record.sleeps += 1
        self.uarts.stop()
        self.pins.isolate(True)
        if profile.port is ESP32:
            self.peripherals.espnow.doze()
        return ms

    def do_wake(self) -> None:
        """rp2 comes back with its default system clock, and with the peripherals on that clock."""
        if not self._asleep:
            return
        if self.profile.port is RP2:
            self._cpu_hz = self.uarts.clock_hz = self.profile.cpu_hz
        if self.profile.port is ESP32:
            self.bite_s = self.timeline.now_s + self._watchdog_left_s
        self._count_time()
        self._asleep = False
        self.pins.isolate(False)
        self.uarts.resume()

    def do_deep_sleep(self, ms: int | None = None) -> None:
        """The supervisor then ends the interpreter. What a UART has not sent is lost."""
        lasts_s = self.rtc.alarm_s(ms) * (1e6 + self.drift_ppm) / (1e6 + self.sleep_drift_ppm)
        self.rtc.drift(self.sleep_drift_ppm)
        self._count_time()
        self._asleep, self.wake_s = True, self.timeline.now_s + lasts_s
        if self.profile.port is ESP32:
            self.bite_s, self.record.watched = math.inf, False
        self._usb_alive &= bool(self.profile.console_pins)
        self._interfaces.clear()
        self.peripherals.espnow.doze()
        self.peripherals.espnow.switch(False, False)
        self.uarts.reset(hard=True)
        self.pins.power_down()
        self.backup_ram.enter_standby()
        self.record.deep_sleeps_ms.append(ms)
        self.record.deep_sleeps += 1

    def do_hold_digital_pins(self, hold: bool) -> None:
        self.pins.holds_digital = hold

    def do_time_ns(self) -> int:
        return self.rtc.reading_ns

    def do_rtc_memory(self, start: int) -> str:
        """A piece of it, which fits in an answer."""
        return self.rtc_memory.data[start : start + _PIECE_BYTES].hex()

    def do_set_rtc_memory(self, data: str) -> None:
        self.rtc_memory.store(bytes.fromhex(data))

    def do_freq(self, cpu_hz: int | None = None, peripheral_hz: int | None = None) -> int | None:
        if cpu_hz is None:
            return self._cpu_hz
        self._cpu_hz = cpu_hz
        if self.profile.port is RP2:
            self.uarts.reset_clock()
            if peripheral_hz not in (None, self.uarts.clock_hz, cpu_hz):
                raise ValueError("peripheral freq must be 48_000_000 or the same as the MCU freq")
            self.uarts.clock_hz = peripheral_hz or self.uarts.clock_hz
        return None

    def do_register(self, address: int, value: int | None = None) -> int:
        if self.profile.port is STM32 and address in self.backup_ram:
            return self.backup_ram.word(address, value)
        if address not in self.profile.registers:
            raise NotImplementedError(f"the stand-in has no register at {address:#x}")
        name = self.profile.registers[address]
        if self._usb_alive and not self.profile.console_pins:  # a host begins a frame every millisecond
            frame = int(1000 * self._true_s()) & 0x7FF
            self._registers |= {"usb frame": frame, "usb status": _USB_CONNECTED, "usb device status": frame << 8}
        if value is not None and name.startswith("scratch"):
            self._registers[name] = value
        return self._registers[name]

    def do_usb_host(self) -> bool:
        return self.has_port

    def do_usb_mode(self) -> str | None:
        return self.usb_mode

    def do_set_usb_mode(self, mode: str | None = None) -> None:
        """A mode takes effect only while USB is off, as it is during boot.py after a hard reset."""
        mode = mode and mode.replace("CDC", "VCP")
        if mode is not None and mode not in _USB_MODES:
            raise ValueError("bad USB mode")
        self.usb_mode, self._usb_chosen = mode and (self.usb_mode or mode), True

    def do_ready(self) -> None:
        """For what is typed."""
        if self.profile.port is STM32 and not self._usb_chosen:
            self.do_set_usb_mode("VCP+MSC")

    def do_wifi(self, interface: int, active: bool | None = None) -> bool:
        self.record.wifi_starts += bool(active and not self._interfaces)
        if active is not None:
            (self._interfaces.add if active else self._interfaces.discard)(interface)
            self.peripherals.espnow.switch(bool(self._interfaces), 0 in self._interfaces)
        return interface in self._interfaces

    def do_random(self, count: int) -> str:
        """Espressif promises no entropy while the radio is off. The stand-in then gives the worst case: none."""
        starved = self.profile.port is ESP32 and not self._interfaces
        return (self._pseudo_random.randbytes if starved else os.urandom)(count).hex()

    def do_find_pin(self, name: PinId) -> PinId:
        return self.pins.find(name)

    def do_init_pin(self, pin: PinId, args: list[Any], keywords: dict[str, Any]) -> None:
        self.pins.init(pin, args, keywords)

    def do_pin(self, pin: PinId, level: int | None = None) -> int | None:
        if level is None:
            return self.pins.read(pin, self.usb_host)
        self.pins.write(pin, level)
        return None

    def do_open_adc(self, source: PinId, is_pin: bool, keywords: dict[str, Any]) -> PinId:
        return self.pins.open_adc(source, is_pin, keywords, 3 if self.version >= (1, 26) else 0)

    def do_attenuate(self, pin: PinId, attenuation: int) -> None:
        self.pins.attenuate(pin, attenuation)

    def do_convert(self, pin: PinId, calibrated: bool) -> int:
        count, microvolts = self.pins.convert(pin, bool(self._interfaces))
        return microvolts if calibrated else count

    def do_reset_bus(self, pin: PinId) -> bool:
        return pin == self.pins.wires["DQ"] and self.peripherals.one_wire.reset()

    def do_bus_slots(self, pin: PinId, bits: int, count: int) -> int:
        if pin != self.pins.wires["DQ"]:
            return bits
        return sum(self.peripherals.one_wire.slot(bits >> place & 1) << place for place in range(count))

    def do_init_uart(self, name: int | str, call: tuple[list[Any], dict[str, Any]], constructing: bool) -> list[int]:
        """Return how long a read waits for its first byte and for each later one, in milliseconds."""
        uart = self.uarts[name]
        uart.init(*call, constructing)
        self.uarts.update_bell()
        settings = uart.settings
        return [settings["timeout"], max(settings["timeout_char"], 13000 // settings["baudrate"] + 1)]

    def do_close_uart(self, name: int | str) -> None:
        self.uarts[name].close()
        self.uarts.update_bell()

    def do_any(self, name: int | str) -> int:
        uart = self.uarts[name]
        return min(len(uart.received), int(uart.settings["rxbuf"]))

    def do_unsent(self, name: int | str) -> int:
        return len(self.uarts[name].line.waiting)

    def do_receive(self, name: int | str, most: int) -> str:
        received = self.uarts[name].received
        data = received[:most]
        del received[:most]
        self.uarts.update_bell()
        return data.hex()

    def do_send(self, name: int | str, data: str, length: int | None = None) -> int:
        """Return how many bytes it took. The caller waits while `do_full`, except that rp2 gives up at its timeout."""
        uart = self.uarts[name]
        if not uart.open:
            raise OSError(1)
        gives_up = self.profile.port is RP2 and 1000 * uart.framing.byte_s > uart.settings["timeout"] + 1
        taken = bytes.fromhex(data)[:length][: uart.room if gives_up else None]
        uart.line.send(taken)
        return len(taken)

    def do_full(self, name: int | str) -> bool:
        return self.uarts[name].room < 0
