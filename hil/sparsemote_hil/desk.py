"""`sink --stand-ins`: a scenario's first few nodes on stand-in boards, flashed and switched on, with the sink's radio.

Boards run in real time, so rounds are made short. They get a key of their own, which leaves the scenario's key and its
list of boards for the real ones. Their sensors follow the signal that `run` would emulate, a row in each round.
"""

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparsemote.arrays import Indices
from sparsemote.emulator.micropython import find_micropython
from sparsemote.emulator.setup import set_up
from sparsemote.errors import InputError, NodeError
from sparsemote.flashing.flash import Flashed, flash
from sparsemote.live.events import Event, Source
from sparsemote.live.fleet import Fleet, check_sensor, load_fleet
from sparsemote.locks import temporary_folder
from sparsemote.network.timing import PeriodError
from sparsemote.report.folders import given_or_new
from sparsemote.scenario.loading import scenario_name
from sparsemote.scenario.plugins import load_with_plugins
from sparsemote.scenario.schema import Scenario
from sparsemote_hil.ether import Ether
from sparsemote_hil.modems import Modem
from sparsemote_hil.nm3 import NM3
from sparsemote_hil.standin import StandIn
from sparsemote_node.link.words import NO_READING

MOST_BOARDS = 6  # each is a process
_PERIODS_S = (10, 20, 30, 60, 120, 300)
_QUICK_LORA = {"channel.region": "us915", "channel.frequency_mhz": None, "channel.spreading_factor": 7}  # no duty cycle
_STRAPS: dict[str, dict[str, int]] = {"e22": {"M0": 0, "M1": 0}, "hc-12": {"SET": 1}, "nm3": {"EN": 1}}
_WIRES = {
    "tx_pin": ("RXD",),
    "rx_pin": ("TXD",),
    "busy_pin": ("AUX", "BUSY"),
    "reset_pin": ("NRESET",),
    "sensor_pin": ("DQ", "ANALOG"),
    "sensor_power_pin": ("POWER",),
    **{f"{wire.lower()}_pin": (wire,) for wire in ("NSS", "SCK", "MOSI", "MISO", "DIO1", "SDA", "SCL")},
}
_SENSED_AS = {"temperature": "celsius", "humidity": "humidity", "pressure": "hpa"}
_NM3_SPACING_M = 50

Changes = dict[str, object]


@dataclass(frozen=True)
class Desk:
    """What `live_sink` needs to gather these boards' readings. As one of its outputs, it moves the signal on."""

    port: str
    key: Path
    changes: Changes
    boards: list[StandIn]
    scenario: Scenario
    rows: list[Indices]  # [round][node, quantity], in sensor steps

    def open(self, source: Source) -> None:
        pass

    def take(self, event: Event) -> None:
        self.expose(event.overview.rounds)

    def close(self, hurried: bool) -> None:
        pass

    def expose(self, round_: int) -> None:
        for board, counts in zip(self.boards, self.rows[round_ % len(self.rows)], strict=True):
            probes = iter(board.probe_codes)
            for alone, quantity, count in zip(self.scenario.apart, self.scenario.measured, counts, strict=False):
                part = next(probes) if quantity.sensor == "ds18b20" else alone.board.address
                if count != NO_READING and quantity.measures:
                    value = int(count) * alone.board.part.outputs[quantity.measures].step
                    sensed: dict[str, Any] = {_SENSED_AS[quantity.measures]: value}
                    board.sense(**sensed, part=part)
                elif count != NO_READING and quantity.sensor == "adc":
                    board.sense(adc=int(count))


def new_folder(scenario: str | Path, out: Path | None) -> Path:
    """The boards are new each time, so their sink goes on with no folder, least of all a real network's."""
    if out and out.is_dir() and any(out.iterdir()):
        raise InputError(f"{out} is not empty, and stand-in boards begin anew each time: choose another folder")
    with given_or_new(out, "sink", f"{scenario_name(scenario)}-stand-ins") as folder:
        folder.make()
    return folder.path


@contextmanager
def desk(
    scenario: str | Path,
    changes: Mapping[str, object],
    tell: Callable[[str], None] = lambda text: None,
    watch: Callable[[Flashed], None] = lambda flashed: None,
) -> Iterator[Desk]:
    """`tell` is given what differs from the scenario, and `watch` each board as it is flashed."""
    find_micropython()
    whole = load_fleet(scenario, changes)
    check_sensor(whole.scenario, whole.logs)
    if not whole.deployment.network.has_sink:
        raise InputError(f"{scenario} has no sink: set network.sink, or try `desk-three`")
    fleet, changes = _made_small(scenario, whole, changes)
    keys, nodes = fleet.scenario, len(fleet.ids)
    band = " and no duty cycle" if keys.duty_cycle > whole.scenario.duty_cycle else ""
    tell(
        f"Flashing {nodes} of the {len(whole.ids)} nodes onto stand-in boards, with a round every "
        f"{fleet.deployment.period_s:g} s{band}. No physical board is used."
    )
    rows = list(set_up(load_with_plugins(scenario, changes)[0]).world.sensed())
    with ExitStack() as stack:
        folder, ether = stack.enter_context(temporary_folder()), stack.enter_context(Ether(nodes + 1))
        key = folder / "desk.key"  # no secret, as nothing goes on the air. A steady one keeps the names in MQTT steady.
        key.write_text(hashlib.sha256(ascii(("stand-ins", whole.name)).encode()).hexdigest())

        def powered(station: int) -> StandIn:
            return stack.enter_context(_stand_in(keys, folder / str(station), ether, station))

        def flash_onto(board: StandIn, **role: Any) -> None:
            if problems := flash(scenario, [board.port], key=key, changes=changes, watch=watch, **role).problems:
                raise NodeError("\n".join(problems))

        if keys.modem.needs_gateway:
            flash_onto(gateway := powered(nodes), gateway=True)
            port = gateway.port
        else:
            ether.fit(nodes, _modem(keys, nodes), **_STRAPS.get(keys.modem_name, {}))
            port = ether.ports[nodes]
        boards = [powered(node) for node in range(nodes)]
        changes |= _probe_keys(fleet, boards)
        ready = Desk(port, key, changes, boards, keys, rows)
        ready.expose(0)
        for node, board in zip(fleet.ids, boards, strict=True):
            flash_onto(board, node=node)
            board.power_cut()  # or it would search for the sink less and less often
        for board in boards:
            board.usb_host = False
            board.power_on()
        yield ready


def _made_small(scenario: str | Path, whole: Fleet, given: Mapping[str, object]) -> tuple[Fleet, Changes]:
    """With few nodes, and the shortest period that fits them. The user's own changes stand."""
    keys, changes = whole.scenario, Changes({"channel.duty_cycle": 1})
    if left_out := whole.ids[MOST_BOARDS:]:
        changes["network.exclude"] = [*keys.network.exclude, *left_out]
        if keys.selection.count:
            changes["selection.count"] = math.ceil(keys.selection.count * MOST_BOARDS / len(whole.ids))
    if keys.region and not given.keys() & _QUICK_LORA.keys():
        changes |= _QUICK_LORA
    changes = {**changes, **given, **{key: changes[key] for key in changes.keys() & {"network.exclude"}}}
    for period_s in (period_s for period_s in _PERIODS_S if period_s < whole.deployment.period_s):
        with suppress(PeriodError):
            quick = {"protocol.period_s": period_s, "protocol.deadline_s": None, **changes}
            fleet = load_fleet(scenario, quick)
            if fleet.deployment.period_s:  # which raises if a round does not fit
                return fleet, quick
    return load_fleet(scenario, changes), changes


def _stand_in(keys: Scenario, folder: Path, ether: Ether, station: int) -> StandIn:
    """With the scenario's parts, on the pins that it names."""
    sensors = [alone.board for alone in keys.apart]
    given = keys.board.model_dump() | {"sensor_pin": next((own.sensor_pin for own in sensors if own.sensor_pin), None)}
    wires = {wire: given[key] for key, names in _WIRES.items() for wire in names if type(given[key]) in (int, str)}
    if keys.board.mode_pins == []:
        wires |= {wire: "3V3" if high else "GND" for wire, high in _STRAPS.get(keys.modem_name, {}).items()}
    elif keys.board.mode_pins:
        first, last = keys.board.mode_pins[0], keys.board.mode_pins[-1]
        wires |= {"M0": first, "SET": first, "EN": first, "M1": last}
    return StandIn(
        folder,
        kind=keys.board_kind,
        uart=ether.ports[station],
        modem=_modem(keys, station),
        oscillator=("crystal" if keys.board.tcxo_v is False else "tcxo") if keys.modem.lora else None,
        wires=wires,
        i2c={own.address: own.sensor for own in sensors if own.address and own.sensor},
        probes=max(1, sum(own.sensor == "ds18b20" for own in sensors)),
    )


def _modem(keys: Scenario, station: int) -> str | Modem:
    if keys.modem_name == "nm3":
        return NM3((_NM3_SPACING_M * station, 0, 0), start_s=keys.modem.wake_ms / 1000)
    return "transparent" if keys.modem.needs_gateway else keys.modem_name


def _probe_keys(fleet: Fleet, boards: list[StandIn]) -> Changes:
    """Where a node has several DS18B20s, the scenario must say which is which."""
    names = [quantity.name for quantity in fleet.scenario.measured if quantity.sensor == "ds18b20"]
    codes = {node: board.probe_codes for node, board in zip(fleet.ids, boards, strict=True)}
    return {
        f"quantities.{name}.probes": {node: own[probe] for node, own in codes.items()}
        for probe, name in enumerate(names if fleet.scenario.quantities else [])
    }
