"""The stand-in board: MicroPython's unix port with a USB port, a file system and the parts of a chip. Linux only."""

import hashlib
import os
import secrets
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from types import EllipsisType
from typing import Literal, Self

from sparsemote.emulator.micropython import find_micropython
from sparsemote.errors import InputError
from sparsemote.locks import temporary_folder
from sparsemote_hil.chip import Chip, Record
from sparsemote_hil.ds18b20 import rom_code
from sparsemote_hil.ether import Ether, Port
from sparsemote_hil.modems import Modem, make_modem
from sparsemote_hil.peripherals import Peripherals
from sparsemote_hil.profiles import PROFILES, STM32, PinId, Profile
from sparsemote_hil.ptys import Bell
from sparsemote_hil.supervisor import Supervisor
from sparsemote_hil.world import World

STAND_IN = "stand-in"  # how its `os.uname().machine` begins


@dataclass
class StandIn:
    """A board that is powered within a `with` block. However that ends, no process or pty is left.

    Its files are those of `folder`. With another `disk` they are in the image `folder / "flash.bin"`, which is made
    if it is absent. A changed field takes effect at the next `power_on`, except `uart`, `i2c` and the radios.
    """

    folder: Path
    _: KW_ONLY
    kind: str = "pico"  # a key of `PROFILES`
    version: tuple[int, int, int] = (1, 29, 0)  # of MicroPython: the one that it reports, and whose port it imitates
    disk: Literal["folder", "littlefs", "fat"] = "folder"
    disk_kb: int | None = None  # by default, as on that kind of board
    heap_kb: int = 512
    machine: str | None = None  # likewise
    unique_id: str = field(default_factory=lambda: secrets.token_hex(8))
    uart: str | None = None  # its modem's place: a port of an `Ether`, or a serial port that stands for the air
    modem: str | Modem = "transparent"
    oscillator: Literal["tcxo", "crystal"] | None = None  # fits an SX1262 that has one, where the board has none
    wires: Mapping[str, PinId | None] = field(default_factory=dict)  # parts' pins that are not where the manual says
    i2c: Mapping[int, str] = field(default_factory=lambda: {0x44: "sht4x"})  # the parts on that bus, by address
    probes: int = 1  # DS18B20s on the wire DQ
    usb_host: bool = True  # without one it has no port, as in the field
    tick_origin: int = 0  # what `ticks_ms` reads at each reset
    drift_ppm: int = 0
    sleep_drift_ppm: int | None = None  # of the real-time clock in deep sleep, if that differs
    # Until the watchdog starts, a sleep with no part at work only moves the ticks on. In standby it bites at once.
    hurried: bool = False
    record: Record = field(default_factory=Record, init=False, repr=False)

    def __enter__(self) -> Self:
        if sys.platform != "linux":
            raise InputError("the stand-in board needs Linux: name a real board with --port")
        self._program = find_micropython()
        self.radio = make_modem(self.modem)  # keeps its settings through power cuts
        self._world = World()
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            private = stack.enter_context(temporary_folder())
            self.port = str(private / "usb")  # for pyserial; it is absent without power and during a hard reset
            self._place = self.uart if isinstance(self.uart, Port) else self._own_place(stack)
            self._timeline = self._place.ether.timeline
            self._fit_peripherals()
            self._arrived, self._alarm = stack.enter_context(Bell()), stack.enter_context(Bell())
            self._touched = stack.enter_context(Bell())
            self._powered = stack.enter_context(ExitStack())
            self._running = stack.enter_context(ExitStack())
            self.power_on()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _fit_peripherals(self) -> None:
        ether, station = self._place.ether, self._place.station
        oscillator, serial = self.oscillator or self._profile().sx1262, bytes.fromhex(self.unique_id)
        self._peripherals = parts = Peripherals(ether, station, serial, oscillator, self.i2c, self._world)
        self.sx1262, self.espnow, self.on_i2c = parts.sx1262, parts.espnow, parts.i2c
        ether.receivers[station] = parts.receive

    def _profile(self) -> Profile:
        if self.kind not in PROFILES:
            raise InputError(f"no stand-in for the board {self.kind!r}: expected one of {list(PROFILES)}")
        return PROFILES[self.kind]

    def _own_place(self, stack: ExitStack) -> Port:
        if self.uart is None:
            return stack.enter_context(Ether(1)).ports[0]
        descriptor = os.open(self.uart, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
        stack.callback(os.close, descriptor)
        ether = stack.enter_context(Ether(1))
        ether.add_station(descriptor)
        return ether.ports[0]

    @property
    def image(self) -> Path:
        return self.folder / "flash.bin"

    @property
    def exports_drive(self) -> bool:
        """Whether a host can write to its file system behind its back, as a pyboard allows by default."""
        return "MSC" in (self._chip.usb_mode or "")

    @property
    def probe_codes(self) -> list[str]:
        serials = (hashlib.sha256(f"{self.unique_id} {probe}".encode()).digest() for probe in range(self.probes))
        return [rom_code(serial).hex() for serial in serials]

    @property
    def feeding_sensors(self) -> list[str]:
        """The wires through which it feeds sensors whose supply is switched off. That can harm them."""
        with self._timeline.present():
            return self._chip.pins.feeding_sensors()

    def sense(
        self,
        celsius: float | EllipsisType | None = ...,
        adc: int | None = None,
        *,
        humidity: float | None = None,
        hpa: float | None = None,
        volts: float | None = None,
        battery_v: float | None = None,
        part: int | str | None = None,
    ) -> None:
        """Change what is given. With `celsius` None, the parts on I2C and the probes are unplugged.

        With a `part`, which is an address or one of `probe_codes`, `celsius` is that part's own from then on.
        `volts` is at the analog sensor's pin, and `adc` is the same in 65535ths of 3.3 V.
        """
        if celsius is not ... and part is not None:
            self._world.own_celsius[part] = celsius
        elif celsius is not ...:
            self._world.celsius = celsius
        if humidity is not None:
            self._world.humidity = humidity
        if hpa is not None:
            self._world.hpa = hpa
        if adc is not None:
            self._world.volts = 3.3 * adc / 65535
        if volts is not None:
            self._world.volts = volts
        if battery_v is not None:
            self._world.battery_v = battery_v

    def wake(self) -> None:
        """End a light sleep early, as any interrupt can."""
        self._alarm.ring()

    @property
    def in_deep_sleep(self) -> bool:
        with self._timeline.present():
            return self._chip.wake_s is not None

    @property
    def rtc_s(self) -> float:
        """What its real-time clock reads."""
        with self._timeline.present():
            return self._chip.rtc.now_s

    def skip_sleep(self, late_s: float = 0) -> None:
        """Let the rest of a deep sleep pass at once for the board, and `late_s` more. Wait until it boots."""
        self._touch(lambda: self._chip.skip_sleep(late_s))

    def press_reset(self) -> None:
        """And wait until it boots."""
        self._touch(lambda: setattr(self._chip, "pressed", True))

    def _touch(self, action: Callable[[], None]) -> None:
        with self._timeline.present():
            boots = self.record.boots
            action()
        self._touched.ring()
        self.wait_until(lambda: self.record.boots > boots)

    def set_lines(self, dtr: bool, rts: bool) -> None:
        """A pty has neither. Behind a USB serial bridge, RTS without DTR resets the chip."""
        if rts and not dtr and self._chip.profile.console_pins:
            self.press_reset()

    def plug_in(self) -> None:
        """To a USB host, which it notices at its next boot."""
        self.usb_host = self._chip.usb_host = True

    @property
    def retained(self) -> bytearray:
        """The memory that lasts through deep sleep. Change it in place to corrupt it."""
        return self._chip.backup_ram.data if self._chip.profile.port is STM32 else self._chip.rtc_memory.data

    def level(self, pin: PinId) -> int | None:
        """What the board drives a pin to, or None if it floats."""
        with self._timeline.present():
            return self._chip.pins.level(pin)

    def times_let_go(self, pin: PinId) -> int:
        """How often an output has been left to float since power-on, however briefly."""
        return self._chip.pins.let_go[self._chip.pins.find(pin)]

    def power_cut(self) -> None:
        self._running.close()
        self._powered.close()

    def power_on(self) -> None:
        """After a cut, if it has power now."""
        self.power_cut()
        with self._timeline.present():
            self._chip = Chip(
                profile=self._profile(),
                version=self.version,
                unique_id=bytes.fromhex(self.unique_id),
                usb_host=self.usb_host,
                drift_ppm=self.drift_ppm,
                sleep_drift_ppm=self.drift_ppm if self.sleep_drift_ppm is None else self.sleep_drift_ppm,
                wires=self.wires,
                modem=self.radio,
                peripherals=self._peripherals,
                probe_codes=self.probe_codes,
                world=self._world,
                record=self.record,
                timeline=self._timeline,
                arrived=self._arrived,
                alarm=self._alarm,
            )
            self._place.ether.seat(self._place.station, self.radio, self._chip.uarts)
            self.radio.power_on()
            self._peripherals.power_on()
        self._powered.callback(self._cut_modem)
        self._start()

    def brown_out(self) -> None:
        """A dip that resets the chip and not its parts. Every port reports it as a power-on."""
        self._running.close()
        self._start()

    def _cut_modem(self) -> None:
        with self._timeline.present():
            self.radio.power_cut()
            self._peripherals.power_cut()

    def _start(self) -> None:
        stack, boots, profile = self._running, self.record.boots, self._chip.profile
        descriptors = {"arrived": self._arrived.descriptor, "alarm": self._alarm.descriptor}
        if self.disk != "folder":
            if not self.image.exists():
                self.image.write_bytes(b"\xff" * 1024 * (self.disk_kb or profile.disk_kb))
            descriptors["image"] = stack.enter_context(self.image.open("r+b", 0)).fileno()
        names = ("disk", "version", "unique_id", "tick_origin", "drift_ppm", "hurried")
        options = {name: getattr(self, name) for name in names} | {
            "folder": str(self.folder.resolve()),
            "machine": f"{STAND_IN} for {self.machine or profile.machine}",
            "platform": profile.port.platform,
            "wireless": profile.wireless,
            "pin_constants": profile.port.pin_constants,
            "reset_constants": profile.port.reset_constants,
        }
        power, switch = os.pipe()
        stack.callback(os.close, power)
        command = [self._program, "-X", f"heapsize={self.heap_kb}k"]
        supervisor = Supervisor(command, options, descriptors, Path(self.port), self._chip, power, self._touched)
        running = stack.enter_context(ThreadPoolExecutor(1)).submit(supervisor.run)
        stack.callback(running.result)
        stack.callback(os.close, switch)
        self.wait_until(lambda: self.record.boots > boots or running.done())

    def wait_until(self, condition: Callable[[], object], timeout_s: float = 60) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            if time.monotonic() > deadline_s:
                printed = self.record.output[-2000:].decode(errors="replace")
                raise TimeoutError(f"waited {timeout_s} s for the stand-in board. It last printed:\n{printed}")
            time.sleep(0.002)
