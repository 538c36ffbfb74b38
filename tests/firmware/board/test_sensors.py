"""The sensors' drivers: in this process for their arithmetic and their failures, and then on real MicroPython."""

import ast
import random
from importlib.util import find_spec
from pathlib import Path

import pytest

from sparsemote_hil.bme280 import Calibration
from sparsemote_hil.standin import StandIn
from sparsemote_hil.world import Climate
from tests.support.sensors import Breadboard

PINS = [8, 9]


def driver_on(bench, name, address):
    if name.startswith("sht"):
        return bench.firmware("sht")["SHT"](PINS, address, name == "sht4x")
    return bench.firmware("bme280")["BME280"](PINS, address)


@pytest.mark.parametrize(
    ("name", "address"), [("sht4x", 0x44), ("sht4x", 0x46), ("sht3x", 0x45), ("bme280", 0x76), ("bme280", 0x77)]
)
def test_one_conversion_gives_every_quantity_to_a_step(name, address):
    bench, rng = Breadboard({address: name}), random.Random(address)
    driver, world, channels = driver_on(bench, name, address), bench.world, 3 if name == "bme280" else 2
    for _ in range(50):
        climate = rng.uniform(-39.9, 84.9), rng.choice([0, 100, rng.uniform(0, 100)]), rng.uniform(301, 1099)
        world.celsius, world.humidity, world.hpa = climate
        errors = [abs(steps - 100 * truth) for steps, truth in zip(bench.sample(driver, channels), climate)]  # noqa: B905
        assert max(errors[:2]) <= 1.2
        assert errors[-1] <= 3  # one sample of pressure has steps of about 3 Pa
    assert bench.parts[address].conversions == 50
    world.celsius = None
    assert bench.sample(driver, channels) == [None] * channels


def test_an_sht4xs_humidity_is_cut_to_what_can_be_and_a_bad_word_costs_only_itself():
    bench = Breadboard({0x44: "sht4x"})
    driver = driver_on(bench, "sht4x", 0x44)
    for bench.world.humidity, steps in ((-3, 0), (104, 10_000)):
        assert bench.sample(driver, 2) == [2000, steps]
    bench.parts[0x44].damages = 1
    assert bench.sample(driver, 2) == [None, 10_000]


@pytest.mark.parametrize(("fitted", "named"), [("sht3x", "sht4x"), ("sht4x", "sht3x")])
def test_one_sht_is_not_read_as_the_other(fitted, named):
    bench = Breadboard({0x44: fitted})
    assert bench.sample(driver_on(bench, named, 0x44), 2) == [None, None]


def test_a_bmp280_has_no_humidity():
    bench = Breadboard({0x76: "bmp280"})
    assert bench.sample(driver_on(bench, "bme280", 0x76), 3) == [2000, None, pytest.approx(101_325, abs=3)]
    assert bench.parts[0x76].complaints == []


def test_a_bme280_gives_no_stale_result_and_may_be_replaced():
    bench = Breadboard({0x76: "bme280"})
    driver = driver_on(bench, "bme280", 0x76)
    assert bench.sample(driver, 1) == [2000]
    driver.start()
    assert driver.read(0) is None  # too soon, when the last result is still there
    bench.sleep(1)
    driver.start()
    bench.supply(False)
    bench.parts[0x76].calibration = Calibration()
    bench.supply(True)
    bench.sleep(1)
    assert driver.read(0) is None  # its registers after a reset would give about 25 degrees
    assert bench.sample(driver, 1) == [2000]


@pytest.fixture(scope="module")
def bosch():
    """The driver's arithmetic, which raises if any operation's result is not a small int of a 32-bit board."""

    class Checking(ast.NodeTransformer):
        def visit_BinOp(self, node):
            return ast.Call(ast.Name("fitting", ast.Load()), [self.generic_visit(node)], [])

        def visit_AugAssign(self, node):
            return self.visit(
                ast.parse(f"{node.target.id} = {ast.unparse(ast.BinOp(node.target, node.op, node.value))}").body[0]
            )

    def fitting(value):
        assert -(2**30) <= value < 2**30
        return value

    tree = ast.parse(Path(find_spec("sparsemote_node.sensor.bme280").origin).read_text())
    tree.body = [statement for statement in tree.body if isinstance(statement, ast.FunctionDef | ast.Assign)]
    names = {"fitting": fitting, "const": int}
    exec(ast.unparse(Checking().visit(tree)), names)
    return names


def test_the_bme280s_arithmetic_is_the_data_sheets(bosch):
    first, _ = Calibration().registers()
    fine = bosch["fine_temperature"](519_888, first)
    assert (fine, bosch["pascals"](415_148, fine, first)) == pytest.approx((128_422, 100_653), abs=1)  # its example
    rng = random.Random(0)
    for _ in range(1500):
        usual = Calibration.drawn(rng)
        h = (
            rng.randrange(256),
            usual.h[1],
            rng.randrange(60),
            usual.h[3],
            rng.randrange(-99, 99),
            rng.randrange(-40, 40),
        )
        p = (*usual.p[:4], rng.randrange(-300, 300), *(rng.choice([1, -1]) * each for each in usual.p[5:]))
        part = Calibration((*usual.t[:2], rng.randrange(-1000, 1000)), p, h)
        first, second = part.registers()
        counts = part.counts(Climate(rng.uniform(-40, 85), rng.uniform(-5, 105), rng.uniform(301, 1099)))
        fine, exact = bosch["fine_temperature"](counts[1], first), part.fine(counts[1])
        assert fine == pytest.approx(exact, abs=3)
        if 30_001 < (pascals := part.pascals(counts[0], exact)) < 109_999:
            assert bosch["pascals"](counts[0], fine, first) == pytest.approx(pascals, abs=1.2)
        percent = min(max(part.humidity(counts[2], exact), 0), 100)
        assert bosch["humidity"](counts[2], fine, first[25], second) == pytest.approx(100 * percent, abs=1)


def test_no_bytes_from_a_bme280_make_a_big_integer(bosch):
    def noise(count):
        return bytes(rng.choice([0, 0x7F, 0x80, 0xFF, rng.randrange(256)]) for _ in range(count))

    rng, results = random.Random(0), []
    for _ in range(3000):
        first, second = noise(26), noise(7)
        fine = rng.choice([-40 * 5120, 85 * 5120, rng.randrange(-40 * 5120, 85 * 5120)])
        bosch["fine_temperature"](int.from_bytes(noise(3)) >> 4, first)
        pascals = bosch["pascals"](int.from_bytes(noise(3)) >> 4, fine, first)
        results.append((pascals, bosch["humidity"](int.from_bytes(noise(2)), fine, first[25], second)))
    pressures, humidities = ({value for value in column if value is not None} for column in zip(*results, strict=True))
    assert 30_000 <= min(pressures) < max(pressures) <= 110_000
    assert (min(humidities), max(humidities)) == (0, 10_000)


def test_a_probe_that_fails_is_added_or_is_unknown_moves_no_other():
    bench, truths = Breadboard(probes=5), [4, 8.5, -3, 12, 30]
    own = bench.world.own_celsius = {code.hex(): celsius for code, celsius in zip(bench.codes, truths, strict=True)}
    order = [3, 0, 2, 1]  # and the last is a stranger
    driver = bench.firmware("ds18b20")["Thermometers"](26, [*(list(bench.codes[probe]) for probe in order), None])
    for failed in (None, *order, None):
        bench.world.own_celsius = own | ({} if failed is None else {bench.codes[failed].hex(): None})
        assert bench.sample(driver, 5) == [*(None if probe == failed else 16 * truths[probe] for probe in order), None]


USER = "def start(): return 30\ndef read(row): return (7, -8)[row]"


@pytest.mark.parametrize("kind", ["heltec-wsl3", "pico"])
def test_a_node_reads_all_its_parts_at_once_with_no_heap_and_feeds_none_that_is_off(loop_bench, tmp_path, kind):
    def sample():
        board.exec("use()")
        return board.eval("[int.from_bytes(loop.readings[at : at + 3], 'little') for at in range(0, 24, 3)]")

    def words(*steps):
        return [(-(2**23) if each is None else each) % 2**24 for each in steps]

    (tmp_path / "mine.py").write_text(USER)
    pins = {"pico": {"POWER": 7, "ANALOG": 27}, "heltec-wsl3": {"POWER": 36, "ANALOG": 7}}[kind]
    options = {"kind": kind, "wires": pins, "unique_id": "ab" * 8, "probes": 2, "i2c": {0x45: "sht3x", 0x76: "bme280"}}
    codes = StandIn(tmp_path, **options).probe_codes
    quantities = {
        "rain": {"sensor": "code", "resolution": 1},
        "rh": {"sensor": "sht3x", "sensor_address": 0x45},
        "deep": {"sensor": "ds18b20", "probes": {"1": codes[1]}},
        "air": {"sensor": "sht3x", "sensor_address": 0x45},
        "pressure": {"sensor": "bme280"},
        "shallow": {"sensor": "ds18b20", "probes": {"1": codes[0]}},
        "wind": {"sensor": "code", "resolution": 1},
        "wetness": {"sensor": "adc", "sensor_pin": pins["ANALOG"], "settle_ms": 200},
    }
    changes = {"quantities": quantities, "board.code": tmp_path / "mine.py", "board.sensor_power_pin": pins["POWER"]}
    board = loop_bench(changes, scenario="lora-thirty", oscillator="tcxo", **options)
    stand_in, parts = board.stand_in, board.stand_in.on_i2c
    board.exec(
        "import micropython\ndef use():\n global wait_ms\n micropython.heap_lock()\n"
        " wait_ms = loop.sensor.start(); time.sleep_ms(wait_ms); loop.read_sensor(); micropython.heap_unlock()\n"
        "wait_ms = 0"
    )
    stand_in.sense(21.37, humidity=64.2, hpa=871.3, adc=20_000)
    stand_in.sense(9.5, part=codes[1])
    stand_in.sense(14.25, part=codes[0])
    first = sample()
    assert first[:4] + first[5:7] == words(7, 6420, 152, 2137, 228, -8)
    assert (first[4], first[7]) == (pytest.approx(87_130, abs=3), pytest.approx(20_000, abs=20))
    assert (board.eval("wait_ms"), [part.conversions for part in parts.values()]) == (760, [1, 1])
    assert ({part.meter.state for part in parts.values()}, stand_in.feeding_sensors) == ({"off"}, [])
    stand_in.sense(None, part=0x45)
    stand_in.sense(None, part=codes[1])
    assert sample() == [first[0], *words(None, None, None), *first[4:]]
    board.exec("onewire.OneWire(Pin(wiring['bus_pins'][-1]))")  # as MicroPython leaves the pin
    assert stand_in.feeding_sensors == ["DQ"]
