"""The stand-in's pins: what each is set to, what is wired to it, and what the ADC reads there."""

import errno
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sparsemote.errors import InputError
from sparsemote_hil.modems import Modem
from sparsemote_hil.peripherals import Peripherals
from sparsemote_hil.profiles import ESP32, RP2, STM32, PinId, Profile, Signature
from sparsemote_hil.world import World

_TIES = {"GND": 0, "3V3": 1}
_UNUSUAL_WIRES = ("BATTERY", "PULL_UP")
_SENSOR_LINES = ("SDA", "SCL", "DQ")
_VSYS_PIN, _VSYS_GATE = 29, 25  # on a Pico W the gate is the wireless chip's select, and connects VSYS while high
_TOP_COUNT = 4095


class Crash(Exception):
    """The chip has lost its flash, and hangs until a watchdog of its own resets it."""


@dataclass
class Pad:
    role: str = "IN"  # or "OUT", "OPEN_DRAIN", "ADC", or a UART's, such as "TX0"
    level: int = 0  # that it puts out, when it does
    pulled_up: bool = False
    attenuation: int = 0


class Pins:
    def __init__(
        self, profile: Profile, wires: Mapping[str, PinId | None], modem: Modem, peripherals: Peripherals, world: World
    ) -> None:
        self._profile, self._modem, self._peripherals, self._world = profile, modem, peripherals, world
        self.wires: dict[str, PinId | None] = dict.fromkeys(_UNUSUAL_WIRES)
        for wire, pin in {**profile.wires, **wires}.items():
            if wire not in (*profile.wires, *_UNUSUAL_WIRES):
                raise InputError(f"no part has a pin {wire!r}: expected one of {[*profile.wires, *_UNUSUAL_WIRES]}")
            if pin is not None and pin not in profile.pins and pin not in _TIES:
                raise InputError(f"{wire} is wired to {pin!r}, which a {profile.machine} does not have")
            self.wires[wire] = None if pin is None else profile.pins.get(pin, pin)
        self.holds_digital = False  # in deep sleep
        self.let_go: Counter[PinId] = Counter()  # how often each has gone from driven to floating
        self._held: dict[PinId, Pad] = {}  # as each was when its hold began
        self._outputs: set[PinId] = set()
        self._isolated = False
        self.reset()

    def power_down(self) -> None:
        """For a deep sleep. Every pin floats, unless it is held."""
        lasting = self._profile.pins.values() if self.holds_digital else self._profile.rtc_pins
        self._held = {pin: pad for pin, pad in self._held.items() if pin in lasting}
        self.reset()

    def isolate(self, isolated: bool) -> None:
        """For a light sleep, in which an S3 and a C3 let every pin float that is not held."""
        self._isolated = isolated and self._profile.isolates_pins
        self._drive_modem()

    def drop_holds(self) -> None:
        self._held, self.holds_digital = {}, False

    def level(self, pin: PinId) -> int | None:
        """What the chip drives it to, or None if it floats."""
        return self._driven(self.find(pin))

    def reset(self) -> None:
        self._isolated = False
        self._pads = {pin: Pad() for pin in self._profile.pins.values()}
        self._drive_modem()

    def find(self, name: PinId) -> PinId:
        port = self._profile.port
        if name in self._profile.pins:
            return self._profile.pins[name]
        if port is STM32 and not isinstance(name, str):
            raise TypeError(f"can't convert '{type(name).__name__}' object to str implicitly")
        if port is STM32:
            raise ValueError(f"Pin({name}) doesn't exist")
        raise ValueError(f'unknown named pin "{name}"' if port is RP2 and isinstance(name, str) else "invalid pin")

    def role(self, pin: PinId | None) -> str | None:
        return self._held.get(pin, self._pads[pin]).role if pin in self._pads else None

    def assign(self, pin: PinId, role: str) -> None:
        if pin in self._profile.flash_pins:
            raise Crash
        self._pads[pin].role = role
        self._drive_modem()

    def release(self, *roles: str) -> None:
        for pad in self._pads.values():
            if pad.role in roles:
                pad.role = "IN"

    def init(self, pin: PinId, args: list[Any], keywords: dict[str, Any]) -> None:
        port, pad = self._profile.port, self._pads[pin]
        given, constants = port.pin_init.bind(args, keywords), port.pin_constants
        if port is STM32 and "mode" not in given:
            raise TypeError("'mode' argument required")
        role = {constants[name]: name for name in ("IN", "OUT", "OPEN_DRAIN")}.get(given.get("mode", -1))
        if role is None and given.get("mode") is not None:
            raise ValueError(f"invalid pin mode: {given['mode']}")
        if role in ("OUT", "OPEN_DRAIN") and pin in self._profile.inputs_only:
            raise ValueError("pin can only be input")
        if "pull" in given or port is not ESP32:
            pad.pulled_up = given.get("pull") == constants["PULL_UP"] and pin not in self._profile.inputs_only
        if given.get("value") is not None:
            pad.level = int(bool(given["value"]))
        elif role == "OPEN_DRAIN" and port is RP2:
            pad.level = 1
        still_routed = port is ESP32 and role == "IN" and pad.role.startswith("RX")
        if role and not still_routed:
            self.assign(pin, role)
        if "hold" in given and pin not in self._profile.inputs_only:  # either value first applies what has been set
            self._held.pop(pin, None)
            if given["hold"]:
                self._held[pin] = replace(pad)
        self._drive_modem()

    def write(self, pin: PinId, level: int) -> None:
        self._pads[pin].level = level
        self._drive_modem()

    def read(self, pin: PinId, usb_host: bool) -> int:
        if (driven := self._driven(pin)) is not None:
            return driven
        if (level := self._peripherals.level(pin)) is not None:
            return level
        if (divider := self._profile.gated_divider) and pin == divider[1]:
            return 1 - self._profile.gate_opens_at
        if pin == self._profile.vbus_pin:
            return int(usb_host)
        if pin == self.wires["AUX"] and self._modem.aux is not None:
            return self._modem.aux
        held_high = [self.wires[wire] for wire in ("RXD", "TXD", *(self._modem.PINS if self._modem.loose else ()))]
        if self._world.celsius is not None and self._peripherals.pulled_up:
            held_high += [self.wires[wire] for wire in _SENSOR_LINES]
        return int(pin in held_high or self._pads[pin].pulled_up)

    def feeding_sensors(self) -> list[str]:
        """The lines through which the chip feeds sensors whose supply is off."""
        lines = {wire: pin for wire in _SENSOR_LINES if (pin := self.wires[wire]) in self._pads}
        high = [wire for wire, pin in lines.items() if self._driven(pin) or self._pads[pin].pulled_up]
        return [] if self._peripherals.sensors_powered else high

    def _driven(self, pin: PinId | None) -> int | None:
        if pin not in self._pads:
            return _TIES.get(str(pin))
        pad = self._held.get(pin, Pad() if self._isolated else self._pads[pin])
        if pad.role == "OUT" or (pad.role == "OPEN_DRAIN" and not pad.level):
            return pad.level
        return 1 if pad.role.startswith("TX") else None

    def _drive_modem(self) -> None:
        outputs = {pin for pin in self._pads if self.role(pin) == "OUT"}
        self.let_go.update(self._outputs - outputs)
        self._outputs = outputs
        levels = {wire: self._driven(self.wires[wire]) for wire in self._modem.PINS}
        self._modem.drive({wire: self._modem.loose if level is None else level for wire, level in levels.items()})
        self._peripherals.follow(self.wires, self._driven)

    def open_adc(self, source: PinId, is_pin: bool, keywords: dict[str, Any], attenuation: int) -> PinId:
        """A bare number is first a channel, except on an ESP32. `attenuation` is the default."""
        profile = self._profile
        if keywords and profile.port is not ESP32:
            raise TypeError("function doesn't take keyword arguments")
        if not is_pin and profile.port is not ESP32 and source in range(len(profile.adc_pins)):
            source = list(profile.adc_pins)[int(source)]
        pin = self.find(source)
        if pin not in profile.adc_pins:
            raise ValueError(profile.port.no_adc.format(pin))
        if profile.port is ESP32:
            self.attenuate(pin, Signature("", "atten").bind([], keywords).get("atten", attenuation))
        self.assign(pin, "ADC")
        return pin

    def attenuate(self, pin: PinId, attenuation: int) -> None:
        if attenuation not in range(len(self._profile.adc_ranges_v)):
            raise ValueError("invalid attenuation")
        self._pads[pin].attenuation = attenuation

    def convert(self, pin: PinId, radio_on: bool) -> tuple[int, int]:
        """The 12-bit count, and the microvolts that an ESP32's calibration makes of it."""
        if radio_on and pin in self._profile.radio_adc_pins:
            raise OSError(errno.ETIMEDOUT)
        low_v, high_v = self._profile.adc_ranges_v[self._pads[pin].attenuation]
        share = min(max((self._volts(pin) - low_v) / (high_v - low_v), 0), 1)
        count = round(share * _TOP_COUNT)
        return count, 1000 * round(1000 * (low_v + (high_v - low_v) * count / _TOP_COUNT))

    def _volts(self, pin: PinId) -> float:
        if (driven := self._driven(pin)) is not None:
            return 3.3 * driven
        if self._profile.port is RP2 and pin == _VSYS_PIN:
            return self._world.battery_v / 3 if not self._profile.wireless or self._driven(_VSYS_GATE) else 0
        if (divider := self._profile.gated_divider) and pin == divider[0]:
            return self._world.battery_v / divider[2] if self._driven(divider[1]) == self._profile.gate_opens_at else 0
        if pin == self.wires["BATTERY"]:
            return self._world.battery_v / 2
        if pin == self.wires["ANALOG"]:
            return self._world.volts if self._peripherals.sensors_powered else 0
        return random.uniform(0.2, 0.7)  # it floats
