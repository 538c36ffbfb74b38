"""From quantities to parts: what each is taken to be, what it is wired to, and what is refused."""

import pytest

from sparsemote import InputError
from sparsemote.flashing.firmware import board_modules
from sparsemote.flashing.sensor_wiring import check_probes
from sparsemote.flashing.wiring import wiring
from sparsemote.hardware.boards import BOARDS
from sparsemote.scenario.loading import load_scenario

HELTEC = BOARDS["heltec-wsl3"]
PROBE, ADC, BOSCH = {"sensor": "ds18b20"}, {"sensor": "adc"}, {"sensor": "bme280"}
ONE, OTHER = "28ff641e0f000034", "28aa000000000001"


def scenario(quantities=None, **board):
    """Its board's sensor is an sht4x."""
    changes = {f"board.{key}": value for key, value in board.items()}
    return load_scenario("lora-thirty", changes | ({"quantities": quantities} if quantities else {}))


@pytest.mark.parametrize(
    ("quantities", "board", "expected"),
    [
        (None, {}, [("temperature", "temperature", "°C", 0.01)]),
        (None, {"measures": "humidity"}, [("humidity", "humidity", "%", 0.01)]),
        (None, ADC, [("voltage", None, "V", None)]),
        ({"soil": {}}, ADC, [("soil", None, "V", None)]),
        ({"RH": {}}, {}, [("RH", "humidity", "%", 0.01)]),
        ({"a": {}, "b": {}}, {}, [("a", "temperature", "°C", 0.01), ("b", "humidity", "%", 0.01)]),
        ({"a": {}, "AirTemp": {}}, {}, [("a", "humidity", "%", 0.01), ("AirTemp", "temperature", "°C", 0.01)]),
        ({"t": {"unit": "% RH"}}, {}, [("t", "humidity", "% RH", 0.01)]),
        ({"humboldt": {"unit": "℃"}}, PROBE, [("humboldt", "temperature", "℃", 1 / 16)]),
        ({"rh": {"measures": "temperature"}}, {}, [("rh", "temperature", "°C", 0.01)]),
        ({"baro": {}}, BOSCH, [("baro", "pressure", "hPa", 0.01)]),
        ({"p": {"unit": "Pa"}}, BOSCH, [("p", "pressure", "Pa", 1)]),
        ({"p": {"unit": "kPa"}}, BOSCH, [("p", "pressure", "kPa", 0.001)]),
        ({"wind": {"unit": "m/s", "resolution": 0.1}}, {}, [("wind", None, "m/s", 0.1)]),
    ],
)
def test_what_a_quantity_is_taken_to_be(quantities, board, expected):
    keys = scenario(quantities, **board)
    found = [(each.name, each.measures, each.unit, each.step and round(each.step, 9)) for each in keys.measured]
    assert found == expected
    assert [alone.measured[0] for alone in keys.apart] == keys.measured


def test_quantities_share_a_part_and_only_its_drivers_are_bundled():
    keys = scenario(
        {
            "rh": {},
            "deep": PROBE | {"probes": {"1": ONE.upper()}},
            "canopy": {"sensor_address": 0x45},
            "air": {},
            "shallow": PROBE | {"probes": {"2": "28-AA-00-00-00-00-00-01"}},
            "pond": PROBE | {"sensor_pin": 5},
        }
    )
    wired = wiring(keys, HELTEC, "1")
    assert wired["sensors"] == [
        {"name": "sht4x", "address": 0x44},
        {"name": "ds18b20", "pin": 4, "probes": [list(bytes.fromhex(ONE)), None]},
        {"name": "sht4x", "address": 0x45},
        {"name": "ds18b20", "pin": 5, "probes": [[]]},
    ]
    assert wired["sources"] == [(0, 1), (1, 0), (2, 0), (0, 0), (1, 1), (3, 0)]
    assert wiring(keys, HELTEC, "2")["sensors"][1]["probes"] == [None, list(bytes.fromhex(OTHER))]
    drivers = {name.rpartition(".")[2] for name in board_modules(keys, HELTEC) if ".sensor." in name}
    assert drivers == {"sht", "ds18b20", "switched", "analog"}  # the last for the battery


def test_parts_convert_at_once_and_each_is_paid_for_once():
    alone, both = scenario().sensor, scenario({"t": {}, "rh": {}}).sensor
    mixed = scenario(
        {"t": {}, "rh": {}, "a": PROBE, "b": PROBE, "c": ADC | {"settle_ms": 200, "settling_ma": 5}}
    ).sensor
    assert alone == both
    assert mixed.convert_ms == 760
    assert mixed.converting_ma * mixed.convert_ms == pytest.approx(0.32 * 10 + 2 * 1 * 760 + 5 * 200)


@pytest.mark.parametrize(
    ("quantities", "board", "message"),
    [
        (
            {"t": {}, "u": {"sensor": "sht3x"}},
            {},
            "sht4x of t and the sht3x of u are both at 0x44: .*u.sensor_address to 0x45$",
        ),
        ({"t": {}, "dew": {"unit": "°C"}}, {}, "t and dew are both the temperature of the sht4x at 0x44"),
        ({"a": {}, "b": {}, "c": {}}, {}, "a and c are both the temperature"),
        ({"pressure": {}}, {}, "gives temperature in °C and humidity in %, and pressure seems"),
        ({"temp": {"unit": "°F"}}, {}, "quantities.temp.unit is '°F', but the sht4x gives its temperature in °C"),
        ({"a": {"measures": "pressure"}}, {}, 'a.measures is "pressure", but the sht4x measures temperature and hum'),
        ({"a": {}, "b": {}}, {"measures": "humidity"}, "board.measures is for a single quantity"),
        (None, BOSCH | {"sensor_address": 76}, "board.sensor_address is 0x4c, but the bme280 answers at 0x76 or 0x77"),
        ({"a": ADC, "b": ADC}, {}, "pin 4 .* twice, by quantities.a.sensor_pin and quantities.b.sensor_pin"),
        ({"a": PROBE, "b": ADC}, {"sensor_pin": 5}, "pin 5 .* twice, by board.sensor_pin and quantities.b.sensor_pin"),
        ({"a": PROBE | {"sensor_pin": 2}, "b": {}}, {}, "pin 2 .* twice, by board.sda_pin and quantities.a.sensor_pin"),
        ({"a": ADC | {"sensor_pin": 17}}, {}, "quantities.a.sensor_pin is 17, .* sensor adc needs pin 2, "),
        ({"a": ADC | {"unit": "%"}}, {}, "the adc gives volts: set quantities.a.resolution"),
        ({"a": {"sensor_pin": 5}}, {}, "quantities.a.sensor_pin does not apply to sht4x"),
        ({"a": {"sensor": "code"}}, {}, "needs board.code"),
        ({"a": PROBE | {"probes": {"1": "28-0000071f3a2b"}}}, {}, "16 hexadecimal digits"),
        ({"a": PROBE | {"probes": {"31": ONE}}}, {}, "quantities.a.probes names node '31'"),
        (
            {"a": PROBE | {"probes": {"1": ONE}}, "b": PROBE | {"probes": {"2": ONE}}},
            {},
            "a of node '1' and b of node '2'",
        ),
    ],
)
def test_what_cannot_be_wired_is_refused(quantities, board, message):
    def check():
        keys = scenario(quantities, **board)
        check_probes(keys, ["1", "2"])
        wiring(keys, HELTEC)

    with pytest.raises(InputError, match=message):
        check()
