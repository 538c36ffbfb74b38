"""Stand-in sensors on a clock that moves only when a driver waits, for drivers that run in this process."""

import errno
import runpy
import sys
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace
from unittest.mock import patch

from sparsemote_hil.ds18b20 import DS18B20, OneWire, rom_code
from sparsemote_hil.inside.crc import crc8
from sparsemote_hil.peripherals import I2C_PARTS
from sparsemote_hil.timeline import Timeline
from sparsemote_hil.world import World

_SLOT_S = 70e-6


class Breadboard:
    """It passes for `machine.SoftI2C`, and for the module `time`. Its parts have had power for a second."""

    def __init__(self, i2c=(), probes=0, serial=b"\xbe\xef\x12\x34"):
        self.world, self._now_s = World(), 0
        self.timeline = Timeline(lambda: None, self.monotonic)
        self.parts = {
            address: I2C_PARTS[name](self.timeline, serial, partial(self.world.climate_at, address))
            for address, name in dict(i2c).items()
        }
        self.codes = [rom_code(bytes([37 * probe % 256, probe])) for probe in range(probes)]
        celsius_at = self.world.celsius_at
        self.wire = OneWire([DS18B20(code, partial(celsius_at, code.hex()), self.monotonic) for code in self.codes])
        self.supply(True)
        self.sleep(1)

    def supply(self, on):
        for part in (*self.parts.values(), *self.wire.probes):
            part.supply(on)

    def monotonic(self):
        return self._now_s

    def sleep(self, seconds):
        self._now_s += seconds + 1e-9
        with self.timeline.present():
            pass

    def writeto(self, address, data):
        if address not in self.parts or (taken := self.parts[address].write(bytes(data))) is None:
            raise OSError(errno.ENODEV)
        return taken

    def readfrom_into(self, address, buffer):
        if address not in self.parts or (data := self.parts[address].read(len(buffer))) is None:
            raise OSError(errno.ENODEV)
        buffer[:] = data

    def slot(self, bit):
        self._now_s += _SLOT_S
        return self.wire.slot(bit)

    def firmware(self, module):
        """The names of one of the firmware's drivers, whose buses are this breadboard's."""

        def byte(value):
            return sum(self.slot(value >> place & 1) << place for place in range(8))

        def readinto(buffer):
            buffer[:] = [byte(0xFF) for _ in buffer]

        wire = SimpleNamespace(reset=self.wire.reset, writebyte=byte, readinto=readinto, crc8=crc8)
        wire.write = lambda data: list(map(byte, data))
        machine = SimpleNamespace(Pin=int, SoftI2C=lambda *_, **__: self)
        with patch.dict(sys.modules, {"machine": machine, "onewire": SimpleNamespace(OneWire=lambda _: wire)}):
            return runpy.run_path(find_spec(f"sparsemote_node.sensor.{module}").origin)

    def sample(self, driver, channels):
        """A board's wait may be up to a tick short."""
        self.sleep(max(driver.start() - 1, 0) / 1000)
        return [driver.read(channel) for channel in range(channels)]
