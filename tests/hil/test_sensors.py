"""The stand-in sensors: read by Adafruit's drivers, and as strict as their data sheets."""

import pytest

from sparsemote_hil.bme280 import Calibration
from tests.support.others_drivers import adafruit_ds18x20, adafruit_i2c
from tests.support.sensors import Breadboard

CLIMATES = [(-40, 0, 300), (-0.01, 37.5, 871.3), (21.37, 64.2, 1013.25), (85, 100, 1100)]
SHTS = {"sht4x": ("adafruit_sht4x", "SHT4x"), "sht3x": ("adafruit_sht31d", "SHT31D")}


def register(bench, address, count=1):
    data = bytearray(count)
    bench.writeto(0x76, [address])
    bench.readfrom_into(0x76, data)
    return data.hex()


@pytest.mark.parametrize("address", [0x44, 0x45])
@pytest.mark.parametrize("name", SHTS)
def test_adafruits_drivers_read_the_shts(name, address):
    bench = Breadboard({address: name})
    driver, world = adafruit_i2c(*SHTS[name], bench, address), bench.world
    assert driver.serial_number == 0xBEEF1234
    for precision, (world.celsius, world.humidity, _) in zip((0, 1, 2, 0), CLIMATES, strict=True):
        if name == "sht4x":
            driver.mode = (0xFD, 0xF6, 0xE0)[precision]
        else:
            driver.repeatability = ("High", "Medium", "Low")[precision]
        found = driver.temperature, driver.relative_humidity
        assert found == pytest.approx((world.celsius, world.humidity), abs=0.0014)
    bench.parts[address].damages = 1
    with pytest.raises(RuntimeError, match="CRC"):
        _ = driver.temperature


@pytest.mark.parametrize(
    ("name", "command", "foreign", "start_s", "measuring_s"),
    [("sht4x", b"\xfd", b"\x24\x00", 0.001, 0.0083), ("sht3x", b"\x24\x00", b"\xfd", 0.0015, 0.0155)],
)
def test_an_sht_answers_only_when_it_is_ready_and_only_once(name, command, foreign, start_s, measuring_s):
    bench = Breadboard({0x44: name})
    part = bench.parts[0x44]
    bench.supply(False)
    bench.supply(True)
    bench.sleep(start_s - 1e-4)
    assert part.write(command) is None
    bench.sleep(1e-4)
    part.write(foreign)
    assert (part.meter.state, part.read(6), part.write(command)) == ("idle", None, len(command))
    bench.sleep(measuring_s - 1e-4)
    assert part.read(6) is None
    bench.sleep(1e-4)
    assert (len(part.read(6)), part.read(6)) == (6, None)


@pytest.mark.parametrize(("address", "serial"), [(0x76, b"one"), (0x77, b"other")])
def test_adafruits_driver_reads_the_bme280(address, serial):
    bench = Breadboard({address: "bme280"}, serial=serial)
    driver, world = adafruit_i2c("adafruit_bme280.basic", "Adafruit_BME280_I2C", bench, address), bench.world
    for world.celsius, world.humidity, world.hpa in CLIMATES:
        assert (driver.temperature, driver.humidity) == pytest.approx((world.celsius, world.humidity), abs=0.01)
        assert driver.pressure == pytest.approx(world.hpa, abs=0.01)
    assert bench.parts[address].complaints == []


def test_adafruits_driver_does_not_take_the_bmp280_for_a_bme280():
    with pytest.raises(RuntimeError, match="Chip ID 0x58"):
        adafruit_i2c("adafruit_bme280.basic", "Adafruit_BME280_I2C", Breadboard({0x76: "bmp280"}), 0x76)


def test_the_formulas_give_the_data_sheets_example():
    fine = Calibration().fine(519_888)
    assert (fine / 5120, Calibration().pascals(415_148, fine)) == pytest.approx((25.08, 100_653.27), abs=0.02)


def test_the_bme280_measures_only_when_told_and_keeps_its_registers_until_it_is_done():
    bench, unmeasured = Breadboard({0x76: "bme280"}), "8000008000008000"
    assert register(bench, 0xF7, 8) == unmeasured
    bench.writeto(0x76, b"\xf4\x25\xf2\x01")  # in the wrong order, so the humidity is skipped
    bench.sleep(0.0063)
    assert (register(bench, 0xF3, 2), register(bench, 0xF7, 8)) == ("0825", unmeasured)
    bench.sleep(0.0002)
    first = register(bench, 0xF7, 8)
    assert (register(bench, 0xF3, 2), first[:12] == unmeasured[:12], first[12:]) == ("0024", False, "8000")
    bench.world.celsius = 30
    bench.sleep(10)
    bench.writeto(0x76, b"\xf4\x25")
    bench.sleep(0.0092)
    assert register(bench, 0xF7, 8) == first
    bench.sleep(0.0001)
    assert not register(bench, 0xF7, 8).endswith("8000")
    bench.writeto(0x76, b"\xe0\xb6")
    assert bench.parts[0x76].write(b"") is None
    bench.sleep(0.002)
    assert (register(bench, 0xF2, 3), register(bench, 0xF7, 8)) == ("000000", unmeasured)


def test_adafruits_driver_finds_and_reads_each_probe_on_a_wire():
    bench, truths = Breadboard(probes=5), [-55, -10.125, 0.5, 25.0625, 125]
    bench.world.own_celsius = {code.hex(): celsius for code, celsius in zip(bench.codes, truths, strict=True)}
    bus, probe_class = adafruit_ds18x20(bench)
    probes = {bytes(address.rom): probe_class(bus, address) for address in bus.scan()}
    assert sorted(probes) == sorted(bench.codes)
    assert not any(map(bus.crc8, probes))
    for probe in probes.values():
        assert (probe.read_temperature(), probe.start_temperature_read()) == (85, 0.75)
    bench.sleep(0.75)
    assert [probes[code].read_temperature() for code in bench.codes] == truths
    coarse = probes[bench.codes[3]]
    coarse.resolution = 9
    assert coarse.temperature == 25
    bench.world.own_celsius[bench.codes[1].hex()] = None
    assert len(bus.scan()) == 4
    bench.supply(False)
    bench.supply(True)
    assert coarse.read_temperature() == 85
