"""Days on a battery: `plan`, `run` and `footprint` against each other, and against arithmetic done by hand."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest

import sparsemote
from sparsemote import InputError
from sparsemote.hardware.boards import BOARD_KINDS
from sparsemote.hardware.modems import MODEMS
from sparsemote.live.fleet import load_fleet
from tests.support.fields import field

NODES = 10
pytestmark = pytest.mark.usefixtures("bare_plans")


def logs(rows=70, every="10min"):
    values = field("slow", np.random.default_rng(0), rows, NODES)
    return pd.DataFrame(values, pd.date_range("2024-03-01", periods=rows, freq=every, name="time")).add_prefix("n")


def batteries(mah=2500, volts=4.5):
    return pd.DataFrame({"id": logs().columns, "battery_mah": mah, "volts": volts})


def three_ways(folder, **options):
    planned = sparsemote.plan(logs(), nodes=batteries(), out=folder, **options).summary
    return planned, sparsemote.run(folder).summary, vars(sparsemote.footprint(folder))


@pytest.mark.parametrize(
    ("board", "modem", "count"),
    sorted(
        {(board, modem, NODES // 5) for board in BOARD_KINDS for modem in ("e22", "sx1262")}
        | {(board, modem, NODES // 5) for board in ("esp32", "heltec-wsl3") for modem in MODEMS}
        | {(board, "hc-12", NODES) for board in BOARD_KINDS}
        | {("heltec-wsl3", "sx1262", NODES)}
    ),
)
def test_plan_run_and_footprint_agree(tmp_path, board, modem, count):
    figures = three_ways(tmp_path, select=count, board=board, modem=modem, sensor="ds18b20")
    for name in ("battery_days", "mah_a_day", "battery_days_reading_all"):
        found = [figure[name] for figure in figures]
        assert max(found) <= 1.05 * min(found), name
    tuning = " at SF9 and +14 dBm" if modem == "sx1262" else ""
    assert {figure["hardware"] for figure in figures} == {
        f"board {board}, modem {modem}{tuning}, sensor ds18b20 and a round every 600 s"
    }


@pytest.mark.parametrize("changes", [{"channel.loss": 0.2}, {"network.range_m": 400}])
def test_they_agree_with_loss_and_with_relays(tmp_path, changes):
    found = [figure["battery_days"] for figure in three_ways(tmp_path, select=3, board="ideal", changes=changes)]
    assert max(found) <= 1.05 * min(found)


def test_a_pico_with_an_e22_and_a_thermometer_by_hand(tmp_path):
    """Every node is read every 600 s. Currents are the data sheets', and times follow from docs/reference/wire.md."""
    on_air_s = {size: 0.060 + 8 * size / (0.6 * 2400) for size in (22, 29)}  # a bitmap alone, and with one cell
    uart_s = {size: 10 * size / 9600 for size in on_air_s}
    slot_s, guard_s, drift_s = 1.007, 2 * 0.200 + 0.110, 2 * 100e-6 * 600
    # Woken a guard time early for each: the sink's slot, its own, and the acknowledgement in the sink's next.
    awake_s = drift_s + (guard_s + slot_s) + (guard_s + slot_s) + (guard_s + on_air_s[22] + 2 * uart_s[22])
    milliamp_seconds = (
        20 * awake_s + 1.4 * (600 - awake_s)  # the Pico
        + 110 * on_air_s[29] + 12 * (awake_s - on_air_s[29]) + 0.002 * (600 - awake_s)  # the E22
        + 1 * 0.750 + 0.00075 * 600  # the DS18B20
    )  # fmt: skip
    mah_a_day = milliamp_seconds * 144 / 3600 + 0.02 * 2500 / 365
    assert mah_a_day == pytest.approx(39.5, abs=0.1)
    for figure in three_ways(tmp_path, select=NODES, board="pico", modem="e22", sensor="ds18b20"):
        assert figure["mah_a_day"] == pytest.approx(mah_a_day, rel=0.005)
        assert figure["battery_days"] == pytest.approx(2500 / mah_a_day, rel=0.005)


def test_the_figure_for_reading_all_is_what_reading_all_gives(tmp_path):
    fifth = sparsemote.plan(logs(), nodes=batteries(), select=2, board="ideal", modem="e22", out=tmp_path).summary
    everyone = sparsemote.run(tmp_path, changes={"selection.policy": "all"}).summary
    assert fifth["battery_days_reading_all"] == pytest.approx(everyone["battery_days"], rel=0.02)
    assert fifth["battery_days"] > 2 * everyone["battery_days"]


@pytest.mark.parametrize(("board", "modem", "loss"), [("pico", "e22", 0), ("ideal", "hc-12", 0), ("ideal", "e22", 0.1)])
def test_batteries_that_are_run_down_last_the_days_that_were_promised(tmp_path, board, modem, loss):
    mah = 50 if board == "pico" else 10 if loss else 2
    changes = {"channel.loss": loss}
    options = {"select": 2, "board": board, "modem": modem, "train": 0.1, "changes": changes}
    planned = sparsemote.plan(logs(700), nodes=batteries(mah), out=tmp_path, **options).summary
    summary = sparsemote.run(tmp_path, changes={"until_empty": True, "rounds": 630}).summary
    assert summary["battery_ran_out"]
    assert summary["lifetime_rounds"] >= planned["lifetime_promised"] > 50
    assert summary["lifetime_rounds"] / 144 >= 0.95 * planned["battery_days"]
    assert loss or summary["lifetime_rounds"] / 144 <= 1.15 * planned["battery_days"]


@pytest.mark.parametrize("hardware", [{"board": "pico"}, {"board": "pico", "modem": "e22"}])
def test_days_out_of_reach_are_refused_with_what_uses_the_charge(hardware):
    with pytest.raises(InputError, match=r"at most [67]\d\.?\d? days, not 730.*board pico.*the board asleep 33\.\d"):
        sparsemote.plan(logs(), nodes=batteries(), days=730, **hardware)


def test_days_within_reach_are_kept():
    summary = sparsemote.plan(logs(), nodes=batteries(), days=2500, board="ideal", modem="e22").summary
    assert summary["read_a_round"] < NODES
    assert summary["battery_days"] >= 2500 > summary["battery_days_reading_all"]


def test_the_scenario_names_the_hardware_and_freezes_no_cost(tmp_path, command):
    logs().to_csv("logs.csv")
    batteries().to_csv("nodes.csv", index=False)
    status, printed = command("plan logs.csv --nodes nodes.csv --select 2 --board ESP32 --set channel.loss=0.0 --out p")
    assert status == 0
    assert "board esp32, modem hc-12, no sensor" in printed
    assert "reading every node" in " ".join(printed.replace("│", " ").split())
    keys = tomllib.loads((tmp_path / "p" / "scenario.toml").read_text())
    assert (keys["board"], keys["channel"]) == ({"kind": "esp32"}, {"modem": "hc-12", "loss": 0})
    assert (keys["protocol"]["period_s"], "resolution" in keys["signal"]) == (600, False)
    assert pd.read_csv("p/nodes.csv").columns.tolist() == ["id", "battery_j", "volts"]
    other = json.loads(command("footprint p --set channel.modem=transparent --json")[1])
    assert other["battery_days"] < sparsemote.run("p").summary["battery_days"] / 5  # its receiver never sleeps


def test_measured_figures_take_the_place_of_typical_ones():
    measured = {"board.asleep_ma": 0.4, "board.sensor_ma": 0.25, "board.self_discharge": 0.3}
    typical, own = (
        sparsemote.plan(logs(), nodes=batteries(), select=2, board="pico", changes=keys).summary
        for keys in ({}, measured)
    )
    assert own["mah_a_day"] - typical["mah_a_day"] == pytest.approx(24 * (0.25 - 1) + 0.28 * 2500 / 365, rel=0.02)
    assert own["hardware"].endswith("with your asleep_ma, sensor_ma, self_discharge")


def test_without_batteries_there_is_a_drain_and_no_days():
    summary = sparsemote.plan(logs(), select=2).summary
    assert (33 < summary["mah_a_day"] < 45, summary["battery_days"]) == (True, None)


def test_a_sink_and_a_links_file_come_along(tmp_path):
    ids = [*logs().columns, "gate"]
    nodes = pd.DataFrame({"id": ids, "x": range(len(ids)), "y": 0, "battery_j": 1e4})
    pd.DataFrame({"src": "gate", "dst": ids[:-1], "p": 1}).to_csv(tmp_path / "links.csv", index=False)
    changes = {"network.sink": "gate", "network.topology": "links", "network.links": tmp_path / "links.csv"}
    planned = sparsemote.plan(logs(), nodes=nodes, select=2, changes=changes, out=tmp_path / "plan")
    (tmp_path / "links.csv").unlink()
    assert sparsemote.run(tmp_path / "plan").selected.to_numpy().tolist() == planned.selected.to_numpy().tolist()


def test_logs_too_quick_for_the_network_are_planned_only_where_no_hardware_matters():
    assert "but the errors are for the logs' 1 s" in " ".join(
        sparsemote.plan(logs(every="1s"), select=2).summary["warnings"]
    )
    with pytest.raises(InputError, match=r"a row every 1 s, but with modem e22 a round needs.*--interval"):
        sparsemote.plan(logs(every="1s"), select=2, modem="e22")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"board": "arduino"}, "the boards are pico"),
        ({"modem": "xbee"}, "channel.modem"),
        ({"sensor": "adc"}, "sensor adc gives 0 to 3.3: set signal.resolution"),
        ({"board": "pico", "changes": {"board.kind": "esp32"}}, "given twice"),
        ({"changes": {"selection.count": 3}}, "use --select"),
        ({"changes": {"protocol.exchange": "flood"}}, "use `run`"),
        ({"changes": {"channel.modme": "e22"}}, "did you mean channel.modem"),
        ({"modem": "e22", "changes": {"channel.power_dbm": 14}}, "has 10, 13, 17, 22"),
    ],
)
def test_hardware_that_cannot_be_is_named(options, message):
    with pytest.raises(InputError, match=message):
        sparsemote.plan(logs(), select=2, **options)


FRUGAL = {"board.asleep_ma": 0.01}  # so that the radio decides


def test_with_relays_days_that_the_network_lasts_are_not_refused():
    options = {"nodes": batteries(), "select": 2, "modem": "e22", "changes": FRUGAL | {"network.range_m": 400}}
    days = sparsemote.plan(logs(), **options).summary["battery_days"]
    assert sparsemote.plan(logs(), days=0.8 * days, **options).summary["lifetime_promised_days"] > 0.79 * days


@pytest.mark.parametrize("seed", range(3))
def test_with_loss_no_more_is_promised_than_the_batteries_last(seed):
    changes = FRUGAL | {"channel.loss": 0.3}
    summary = sparsemote.plan(logs(), nodes=batteries(), select=2, changes=changes, seed=seed).summary
    assert summary["lifetime_promised_days"] <= summary["battery_days"]


def test_the_plan_stands_among_the_baselines_with_its_own_days():
    summary = sparsemote.plan(logs(), nodes=batteries(), select=2).summary
    assert summary["baselines"][0]["lifetime_rounds"] / 144 == pytest.approx(summary["battery_days"], rel=0.001)


def test_logs_without_dates_are_told_what_period_the_days_are_for():
    summary = sparsemote.plan(logs().set_axis(pd.RangeIndex(70, name="time")), nodes=batteries(), select=2).summary
    assert "--set protocol.period_s" in " ".join(summary["warnings"])


@pytest.mark.parametrize("second", [{}, {"sensor": "bme280"}, {"sensor": "ds18b20"}], ids=["same", "bme280", "ds18b20"])
def test_a_second_quantity_adds_under_a_tenth_even_when_every_node_reports(second):
    def mah_a_day(**quantities):
        changes = {"quantities": quantities, "selection.policy": "all", "selection.count": 4, "network.nodes": 4}
        deployment = load_fleet("lora-thirty", changes).deployment
        return deployment.power.drain(deployment.costs.a_round(np.ones(4)), deployment.period_s).mah_a_day

    assert 1 < mah_a_day(air={}, other=second) / mah_a_day(air={}) < 1.1
