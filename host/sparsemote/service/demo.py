"""What `demo` tells of a LoRa network on made-up temperatures, and the logs that it leaves for a first `plan`."""

from collections.abc import Callable

import pandas as pd

from sparsemote.data.nodes import COULOMBS_A_MAH
from sparsemote.emulator.run import run
from sparsemote.emulator.setup import set_up
from sparsemote.locks import temporary_folder
from sparsemote.scenario.loading import load_scenario
from sparsemote.service.live_sink import live_sink

NETWORK = "lora-thirty"
LOGS_FILE, NODES_FILE = "logs.csv", "nodes.csv"
_TOLERANCE = 0.5
_ROUNDS = 72
_GUARANTEE = {
    "selection": {"tolerance": _TOLERANCE},
    "channel.region": "eu869",  # its duty cycle has room for bursts of reports
    "signal.history": 120,
    "rounds": _ROUNDS,
}
_LOGGED_HOURS = 96
_FREE_PORT = 0
_CELL_VOLTS = 3.3


def story() -> list[tuple[str, str]]:
    """From two emulated runs: one with a schedule, and one with a tolerance."""
    scheduled, guarded = (run(NETWORK, changes=changes).summary for changes in ({"rounds": _ROUNDS}, _GUARANTEE))
    days, reading_all = scheduled["battery_days"], scheduled["battery_days_reading_all"]
    return [
        (
            "Days of battery",
            f"{days:,.0f} days, with {scheduled['read_a_round']} of {scheduled['nodes']} nodes read in each round. "
            f"Reading them all gives {reading_all:,.0f} days. The others are estimated to "
            f"{scheduled['rmse_unread']:.2f} C (RMSE), and {scheduled['worst_error']:.2f} at worst.",
        ),
        (
            "A bound on the error",
            f"With a tolerance of {_TOLERANCE} C, the worst error is {guarded['worst_error']:.2f}. Nodes must then "
            f"wake in every round, and last {guarded['battery_days']:,.0f} days.",
        ),
        ("Hardware", scheduled["hardware"]),
    ]


def serve_map(tell: Callable[[str], None]) -> None:
    """Until Ctrl-C. Some rounds are played first, so that the page opens with a history."""
    with temporary_folder() as folder:
        live_sink(NETWORK, out=folder, emulate=True, rounds=_ROUNDS)
        live_sink(
            NETWORK, out=folder, emulate=True, page=_FREE_PORT, watch=lambda _, news: tell(news) if news else None
        )


def sample_files() -> dict[str, pd.DataFrame]:
    """Some days of that network's temperatures, as loggers would have recorded them, and its nodes file."""
    setup = set_up(load_scenario(NETWORK, {"signal.history": 0, "rounds": _LOGGED_HOURS + 1}))
    network, hourly = setup.network, setup.world.truth
    hourly = hourly.set_axis(pd.date_range("2025-04-01", periods=len(hourly), freq="h", name="time"))
    assert network.positions is not None
    assert setup.scenario.network.battery_j
    nodes = pd.DataFrame(
        network.positions[: len(network.ids), :2].round(), pd.Index(network.ids, name="id"), ["x", "y"]
    )
    cell = {"battery_mah": setup.scenario.network.battery_j / _CELL_VOLTS / COULOMBS_A_MAH, "volts": _CELL_VOLTS}
    return {LOGS_FILE: hourly.resample("10min").interpolate().round(2), NODES_FILE: nodes.assign(**cell)}
