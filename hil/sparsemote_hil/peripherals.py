"""The stand-in's sensors, its SX1262 and its Wi-Fi radio. Each `do_` method answers a request from `inside`."""

import errno
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sparsemote.errors import InputError
from sparsemote_hil.bme280 import BME280, BMP280
from sparsemote_hil.ds18b20 import OneWire
from sparsemote_hil.espnow import EspNow
from sparsemote_hil.modems import Air, Frame
from sparsemote_hil.profiles import PinId
from sparsemote_hil.sht import SHT3x, SHT4x
from sparsemote_hil.sx1262 import SX1262
from sparsemote_hil.world import World

I2CPart = SHT3x | SHT4x | BME280
I2C_PARTS: dict[str, type[I2CPart]] = {"sht3x": SHT3x, "sht4x": SHT4x, "bme280": BME280, "bmp280": BMP280}


class Peripherals:
    """They outlive a power cut, so that their meters run on."""

    def __init__(
        self, air: Air, station: int, serial: bytes, oscillator: str | None, i2c: Mapping[int, str], world: World
    ) -> None:
        """`oscillator` is the SX1262's, or None if there is none."""
        self.sx1262 = SX1262(air, station, tcxo=oscillator == "tcxo")
        self.espnow = EspNow(air, station, serial[:6].ljust(6, b"\0"))
        self.i2c: dict[int, I2CPart] = {}
        for address, name in i2c.items():
            if name not in I2C_PARTS or address not in I2C_PARTS[name].ADDRESSES:
                raise InputError(f"no {name!r} answers at {address:#x}: the parts on I2C are {list(I2C_PARTS)}")
            self.i2c[address] = I2C_PARTS[name](air.timeline, serial, partial(world.climate_at, address))
        self.one_wire = OneWire([])  # the chip fits its probes, since they keep its time
        self.sensors_powered = False
        self._has_sx1262 = oscillator is not None
        self._wires: Mapping[str, PinId | None] = {}

    def power_on(self) -> None:
        if self._has_sx1262:
            self.sx1262.power_on()

    def power_cut(self) -> None:
        self.sx1262.power_cut()
        self._supply_sensors(False)
        self.espnow.switch(False, False)

    def receive(self, frame: Frame) -> None:
        self.sx1262.receive(frame)
        self.espnow.receive(frame)

    def follow(self, wires: Mapping[str, PinId | None], driven: Callable[[PinId | None], int | None]) -> None:
        """A pin has changed. NRESET and the sensors' switch are pulled up. NSS is not: loose, it is taken to fall."""
        self._wires = wires
        self.sx1262.drive(nss=int(driven(wires["NSS"]) == 1), nreset=int(driven(wires["NRESET"]) != 0))
        self._supply_sensors(driven(wires["POWER"]) == 0)

    def _supply_sensors(self, on: bool) -> None:
        self.sensors_powered = on
        for part in self.i2c.values():
            part.supply(on)
        for probe in self.one_wire.probes:
            probe.supply(on)

    @property
    def pulled_up(self) -> bool:
        """SDA, SCL and DQ. Their resistors go to the sensors' supply, unless the wire PULL_UP is tied to 3V3."""
        return self.sensors_powered or self._wires["PULL_UP"] == "3V3"

    def level(self, pin: PinId) -> int | None:
        """That one of them puts on a pin."""
        if self._has_sx1262 and pin in (self._wires["BUSY"], self._wires["DIO1"]):
            return self.sx1262.busy if pin == self._wires["BUSY"] else self.sx1262.dio1
        return None

    def do_spi(self, bus: dict[str, Any], data: str) -> str:
        """A MISO that nothing drives reads as ones. The SX1262 takes only mode 0."""
        sent, wires = bytes.fromhex(data), self._wires
        answer = None
        if bus["sck"] == wires["SCK"] and not (bus["polarity"] or bus["phase"]):
            answer = self.sx1262.transfer(sent if bus["mosi"] == wires["MOSI"] else b"\xff" * len(sent))
        return (answer if answer and bus["miso"] == wires["MISO"] else b"\xff" * len(sent)).hex()

    def do_i2c_write(self, bus: dict[str, Any], address: int, data: str) -> int:
        self._check_lines(bus)
        if address not in self.i2c or (taken := self.i2c[address].write(bytes.fromhex(data))) is None:
            raise OSError(errno.ENODEV)
        return taken

    def do_i2c_read(self, bus: dict[str, Any], address: int, count: int) -> str:
        self._check_lines(bus)
        if address not in self.i2c or (data := self.i2c[address].read(count)) is None:
            raise OSError(errno.ENODEV)
        return data.hex()

    def do_i2c_scan(self, bus: dict[str, Any]) -> list[int]:
        try:
            self._check_lines(bus)
        except OSError:
            return []
        return sorted(address for address, part in self.i2c.items() if part.write(b"") is not None)

    def _check_lines(self, bus: dict[str, Any]) -> None:
        if not self.pulled_up or bus["scl"] not in (self._wires["SCL"], self._wires["SDA"]):
            raise OSError(errno.ETIMEDOUT)
        if (bus["scl"], bus["sda"]) != (self._wires["SCL"], self._wires["SDA"]):
            raise OSError(errno.ENODEV)

    def do_wifi_channel(self, channel: int | None = None) -> int:
        if channel is not None:
            self.espnow.tune(channel)
        return self.espnow.channel

    def do_espnow_active(self, active: bool | None = None) -> bool:
        if active is not None:
            self.espnow.activate(active)
        return self.espnow.active

    def do_espnow_add_peer(self, peer: str) -> None:
        self.espnow.add_peer(bytes.fromhex(peer))

    def do_espnow_send(self, peer: str, data: str) -> None:
        self.espnow.send(bytes.fromhex(peer), bytes.fromhex(data))

    def do_espnow_unsent(self) -> int:
        return self.espnow.unsent

    def do_espnow_waiting(self) -> int:
        return self.espnow.waiting()

    def do_espnow_take(self, room: int) -> tuple[str, str, int]:
        sender, data = self.espnow.take(room)
        return sender.hex(), data.hex(), self.espnow.strength_dbm
