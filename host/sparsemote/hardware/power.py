"""The power model: from the time that a node spends in each state to the charge that leaves its battery.

The emulator's meter gives it the times that it has seen, and the sink's budget the times that it foresees. A board, its
modem and its sensor hang on linear regulators, so their currents come from the cell whatever its voltage.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsemote.arrays import Floats
from sparsemote.data.nodes import COULOMBS_A_MAH
from sparsemote.hardware.boards import DeepSleep
from sparsemote.hardware.modems import Modem
from sparsemote.hardware.sensors import Sensor

DAY_S = 86_400
_YEAR_S = 365.25 * DAY_S
NO_DEEP_SLEEP = DeepSleep(0, 0)

USES = {
    "send": "the modem sending",
    "receive": "the modem receiving",
    "listen": "the modem listening",
    "sleep": "the modem between its slots",
    "compute": "solving",
    "board_awake": "the board awake",
    "board_asleep": "the board asleep",
    "wake": "waking from deep sleep",
    "start": "the firmware starting",
    "sensor": "the sensor",
    "leak": "the cell's own leak",
    "report": "cost_j",
    "round": "idle_j",
}
Joules = dict[str, Floats]  # by use, a node


class Activity(NamedTuple):
    """What each node did. Times are milliseconds, and those after the first lie within it."""

    powered_ms: Floats | float = 0
    awake_ms: Floats | float = 0  # the board
    deep_ms: Floats | float = 0  # the board is in deep sleep
    radio_ms: Floats | float = 0  # the modem is on, whatever it does
    sending_ms: Floats | float = 0
    receiving_ms: Floats | float = 0
    computing_ms: Floats | float = 0
    converting_ms: Floats | float = 0
    wakes: Floats | float = 0  # from deep sleep
    rounds: Floats | float = 0
    reports: Floats | float = 0


@dataclass(frozen=True)
class Drain:
    """Of the node whose battery empties first or, without batteries, the one that draws the most."""

    mah_a_day: float
    battery_days: float | None
    uses_mah_a_day: dict[str, float]  # the largest first


@dataclass(frozen=True)
class PowerModel:
    """Arrays have an entry a node."""

    hardware: str  # in words, to stand beside every figure in days
    modem: Modem
    sensor: Sensor
    awake_ma: float
    asleep_ma: float
    send_w: Floats  # which power control makes differ
    volts: Floats  # of the battery
    battery_j: Floats | None
    self_discharge: float  # the share of a full battery that leaks away in a year
    given_j: tuple[Floats, Floats] | None = None  # a round's and a report's, from the user, in place of the hardware's
    deep_sleep: DeepSleep = NO_DEEP_SLEEP
    start_ms: int = 0  # of each wake from it

    def joules(self, did: Activity) -> Joules:
        modem, ones = self.modem, np.ones(len(self.volts))
        if self.given_j:
            return {"report": did.reports * self.given_j[1], "round": did.rounds * self.given_j[0]}
        modem_scale = self.volts / modem.volts if modem.control else ones  # the others are specified in watts
        watts_a_ma = self.volts / 1000
        leak_w = 0 * ones if self.battery_j is None else self.battery_j * self.self_discharge / _YEAR_S
        converting_ma = self.sensor.converting_ma + self.sensor.bus_share * self.awake_ma
        sensor_ma_ms = self.sensor.resting_ma * did.powered_ms + converting_ma * did.converting_ms
        light_ms = did.powered_ms - did.awake_ms - did.deep_ms
        millijoules = {
            "send": modem_scale * self.send_w * did.sending_ms,
            "receive": modem_scale * modem.receive_w * did.receiving_ms,
            "listen": modem_scale * modem.listen_w * (did.radio_ms - did.sending_ms - did.receiving_ms),
            "sleep": modem_scale * modem.sleep_w * (did.powered_ms - did.radio_ms),
            "compute": ones * modem.compute_w * did.computing_ms,
            "board_awake": watts_a_ma * self.awake_ma * did.awake_ms,
            "board_asleep": watts_a_ma * (self.asleep_ma * light_ms + self.deep_sleep.asleep_ma * did.deep_ms),
            "wake": self.volts * self.deep_sleep.wake_mc * did.wakes,
            "start": watts_a_ma * self.awake_ma * self.start_ms * did.wakes,
            "sensor": watts_a_ma * sensor_ma_ms,
            "leak": leak_w * did.powered_ms,
        }
        return {use: spent / 1000 for use, spent in millijoules.items()}

    def total_j(self, did: Activity) -> Floats:
        return total(self.joules(did))

    def drain(self, a_round: Mapping[str, Floats], period_s: float) -> Drain:
        """If each node goes on spending these joules in a round."""
        a_day_j = total(a_round) * DAY_S / period_s
        node = int(np.argmax(a_day_j / (self.volts if self.battery_j is None else self.battery_j)))
        mah_a_day_a_joule = DAY_S / period_s / self.volts[node] / COULOMBS_A_MAH
        uses = {use: float(spent[node] * mah_a_day_a_joule) for use, spent in a_round.items() if spent[node] > 0}
        days = None if self.battery_j is None or not a_day_j[node] else float(self.battery_j[node] / a_day_j[node])
        return Drain(sum(uses.values()), days, dict(sorted(uses.items(), key=lambda use: -use[1])))


def total(joules: Mapping[str, Floats]) -> Floats:
    return np.asarray(np.sum(list(joules.values()), axis=0))


def uses_in_words(uses_mah_a_day: Mapping[str, float]) -> str:
    """Those that make a hundredth or more."""
    whole = sum(uses_mah_a_day.values())
    return ", ".join(f"{USES[use]} {mah:.3g}" for use, mah in uses_mah_a_day.items() if mah >= whole / 100)
