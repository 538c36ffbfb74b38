"""Other people's drivers, unchanged, with stand-in parts in place of the Raspberry Pi that they are written for."""

import importlib
import sys
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from sparsemote_hil.sx1262 import SX1262

_RESET, _BUSY, _WAKE = 22, 23, 24
_CIRCUITPYTHON = {
    "micropython": SimpleNamespace(const=lambda value: value),
    "circuitpython_typing": SimpleNamespace(ReadableBuffer=None, WriteableBuffer=None),
}


def _load(name, modules):
    if not importlib.util.find_spec(name.partition(".")[0]):
        pytest.skip(f"{name} is not installed: `python tools/dev.py setup` does that")
    with patch.dict(sys.modules, modules):
        return importlib.import_module(name)


class Wired:
    """An SX1262 with power, in a station's place."""

    def __init__(self, ether, station, tcxo=True):
        self.present = ether.timeline.present
        with self.present():
            self.chip = SX1262(ether, station, tcxo)
            self.chip.power_on()
        ether.receivers[station] = self.chip.receive

    def exchange(self, data):
        with self.present():
            self.chip.drive(nss=0, nreset=1)
            answer = self.chip.transfer(bytes(byte & 255 for byte in data))  # as spidev does
            self.chip.drive(nss=1, nreset=1)
        return list(answer)

    def output(self, pin, level):
        with self.present():
            if pin == _WAKE:
                self.chip.drive(nss=0, nreset=1)
            self.chip.drive(nss=1, nreset=level if pin == _RESET else 1)

    def busy(self, *_):
        with self.present():
            return self.chip.busy


def lorarf(wired, mhz=866.5, factor=7, bandwidth_khz=125, dbm=14, sync_word=0x12, tcxo=True, switch=True):
    """LoRaRF's driver, set up in the order of its own examples."""

    def nothing(*_):
        pass

    gpio = SimpleNamespace(BCM=0, OUT=0, IN=1, LOW=0, HIGH=1, output=wired.output, input=wired.busy)
    gpio.setmode = gpio.setwarnings = gpio.setup = nothing
    spidev = SimpleNamespace(SpiDev=lambda: SimpleNamespace(open=nothing, xfer2=wired.exchange))
    lora = _load("LoRaRF", {"spidev": spidev, "RPi": SimpleNamespace(GPIO=gpio), "RPi.GPIO": gpio}).SX126x()
    assert lora.begin(reset=_RESET, busy=_BUSY, wake=_WAKE)
    lora.setRegulator(lora.REGULATOR_DC_DC)
    if tcxo:
        lora.setDio3TcxoCtrl(lora.DIO3_OUTPUT_1_8, lora.TCXO_DELAY_2_5)  # which, despite its name, is 5 ms
    if switch:
        lora.setDio2RfSwitch()
    lora.setFrequency(round(mhz * 1e6))
    lora.setTxPower(dbm, lora.TX_POWER_SX1262)
    lora.setLoRaModulation(factor, 1000 * bandwidth_khz, 5, factor >= 11 and bandwidth_khz == 125)
    lora.setLoRaPacket(lora.HEADER_EXPLICIT, 8, 255, True)
    lora.setSyncWord(sync_word)
    return lora


def lorarf_send(lora, data):
    lora.beginPacket()
    lora.put(data)
    lora.endPacket()
    assert lora.wait(60)


def adafruit_i2c(name, kind, bench, address):
    """That driver of Adafruit's, with the bench's parts as its bus and the bench's clock as its own."""

    def device(_, address):
        def write(buffer, end=None):
            if bench.writeto(address, buffer[:end]) != len(buffer[:end]):
                raise OSError("not acknowledged")

        return nullcontext(SimpleNamespace(write=write, readinto=partial(bench.readfrom_into, address)))

    i2c_device = SimpleNamespace(I2CDevice=device)
    modules = {
        "adafruit_bus_device": SimpleNamespace(i2c_device=i2c_device),
        "adafruit_bus_device.i2c_device": i2c_device,
        "busio": SimpleNamespace(I2C=None, SPI=None),
        "digitalio": SimpleNamespace(DigitalInOut=None),
    }
    module = _load(name, modules | _CIRCUITPYTHON)
    module.time, module.sleep = bench, bench.sleep
    with patch.dict(sys.modules, modules):  # one of them imports more when it is constructed
        return getattr(module, kind)(None, address)


def adafruit_ds18x20(bench):
    """Adafruit's 1-Wire bus on the bench's wire, and its class for a probe."""
    wire = SimpleNamespace(reset=lambda: not bench.wire.reset(), write_bit=bench.slot, read_bit=partial(bench.slot, 1))
    modules = {"onewireio": SimpleNamespace(OneWire=lambda _: wire), "microcontroller": SimpleNamespace(Pin=None)}
    bus, probe = (_load(name, modules | _CIRCUITPYTHON) for name in ("adafruit_onewire.bus", "adafruit_ds18x20"))
    probe.time = bench
    return bus.OneWireBus(None), probe.DS18X20
