"""The scenario that a plan stands on, and the files with which `run` repeats it and `flash` puts it on boards."""

import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from sparsemote.data.options import ReadOptions
from sparsemote.data.together import of_quantity
from sparsemote.emulator.setup import Setup
from sparsemote.errors import InputError, some
from sparsemote.hardware.boards import BOARDS
from sparsemote.hardware.modems import MODEMS
from sparsemote.hardware.sensors import ADC_STEP_V
from sparsemote.planning.question import Question
from sparsemote.report.files import Content, as_text, table_text
from sparsemote.report.several import file_name
from sparsemote.scenario.loading import SCENARIO_FILE, Place, changed_scenario, place_of, put, scenario_text
from sparsemote.scenario.packing import copy_input, input_paths
from sparsemote.scenario.quantities import UNNAMED
from sparsemote.scenario.schema import FORMAT, Scenario

_NODES_FILE, _READINGS_FILE = "nodes.csv", "readings.csv"
_OPEN_TABLES = ("network", "channel", "protocol", "board", "node")
REFERENCE_BOARD = "heltec-wsl3"
_STAR_BOARDS, _STAR_MODEMS = (REFERENCE_BOARD, "esp32-s3"), ("sx1262", "espnow")
_ON_ANY_HARDWARE = {
    *("network.sink", "network.battery_j", "protocol.exchange", "protocol.period_s", "signal.resolution"),
    "selection.heartbeat",
    *("channel.loss", "channel.region", "channel.spreading_factor", "channel.frequency_mhz"),
    *("board.sensor", "board.sensor_ma", "board.self_discharge", "board.deep_sleep_ma", "board.wake_mc"),
}
_OPTIONS = {  # keys that plan sets itself, and what to use in their place
    "selection": "--select, --target-error, --tolerance, --alarm-below, --alarm-above, --lifetime, --days or --fixed",
    "signal": "--train, or the options that read the logs",
    "signal.domain": "--domain",
    "seed": "--seed",
    "network.positions": "--nodes",
    "network.nodes": "--nodes",
    "network.exclude": "--exclude",
}


def names_no_hardware(question: Question, changes: Mapping[str, object]) -> bool:
    """Whether all that the user has said would hold for the reference hardware too."""
    open_exchange = changes.get("protocol.exchange", "star") == "star"
    particular = [key for key in changes if key not in _ON_ANY_HARDWARE and not quantity_in(key)]
    return not (question.board or question.modem or question.fixed or particular) and open_exchange


def base_scenario(question: Question, changes: Mapping[str, object], units: Mapping[str, str | None]) -> Scenario:
    """With every node read. It names the board and the modem that it assumes, but no sensor unless the user did.

    `units` has each quantity's, by name, where the logs state it.
    """
    named = {"board.kind": question.board, "channel.modem": question.modem, "board.sensor": question.sensor}
    for key, value in named.items():
        if value is not None and key in changes:
            raise InputError(f"{key} is given twice, by its option and by --set: keep one")
    for key in changes.keys() - {"signal.resolution", "selection.heartbeat"}:
        table, dot, _ = key.partition(".")
        if name := quantity_in(key):
            _check_quantity_key(key, name, list(units))
        elif (
            not dot
            or table not in _OPEN_TABLES
            or key in (*_OPTIONS, "protocol.solver")
            or (key == "protocol.exchange" and changes[key] not in ("direct", "star"))
        ):
            remedy = _OPTIONS.get(key) or _OPTIONS.get(table) or f"`run` on the plan's {SCENARIO_FILE}"
            raise InputError(f"plan takes no --set {key}: use {remedy}")
    given: dict[str, object] = {
        key: value for key, value in (*named.items(), ("signal.domain", question.domain)) if value is not None
    }
    given |= changes
    for_star = str(given.get("board.kind")).lower() in _STAR_BOARDS or given.get("channel.modem") in _STAR_MODEMS
    for_star |= given.get("channel.modem") == "nm3" and str(given.get("board.kind")).lower() in BOARDS
    if question.watch and changes.get("protocol.exchange") == "direct":
        raise InputError("a tolerance and alarms need a star, in which nodes report unasked: remove protocol.exchange")
    keys: dict[str, Any] = {
        "version": FORMAT,
        "seed": question.seed,
        "network": {"topology": "disc"},
        "signal": {"kind": "field", "readings": _READINGS_FILE, "train": question.train},
        "protocol": {"exchange": "star" if for_star or question.watch else "direct", "solver": "tracker"},
    }
    if units != {UNNAMED: None} or any(map(quantity_in, changes)):
        keys["quantities"] = {name: {"unit": unit} if unit else {} for name, unit in units.items()}
    scenario = changed_scenario(keys, given, "plan")
    scenario = scenario.changed("board", kind=scenario.board_kind).changed("channel", modem=scenario.modem_name)
    if question.watch and scenario.region and not changes.keys() & {"channel.region", "channel.frequency_mhz"}:
        scenario = scenario.changed(
            "channel", region="eu869"
        )  # reports come in bursts, for which 1% is soon too little
    if MODEMS[scenario.modem_name].reach_m and "channel.model" not in changes:
        scenario = scenario.changed("channel", model="acoustic")
    return _with_own(
        scenario,
        "resolution",
        [ADC_STEP_V if each.sensor == "adc" and not each.step else None for each in scenario.measured],
    )


def quantity_in(key: str) -> str | None:
    """The name in a key such as quantities.humidity.unit."""
    table, *inner = place_of(key)
    return inner[0] if table == "quantities" and inner[1:] else None


def _check_quantity_key(key: str, name: str, names: list[str]) -> None:
    if name not in names:
        raise InputError(f"--set {key} names {name!r}, but the quantities are {some(names)}")
    if place_of(key)[2] in ("readings", *ReadOptions.model_fields):
        raise InputError(f"plan takes no --set {key}: use the options that read the logs")


def _with_own(scenario: Scenario, key: str, values: Sequence[object]) -> Scenario:
    """With each quantity's value of a key of `signal`, unless that is None."""
    if len(values) == 1 or not scenario.quantities:
        return scenario if values[0] is None else scenario.changed("signal", **{key: values[0]})
    quantities = {
        name: keys if value is None else keys.model_copy(update={key: value})
        for (name, keys), value in zip(scenario.quantities.items(), values, strict=True)
    }
    return scenario.model_copy(update={"quantities": quantities})


def scenario_files(setup: Setup, rounds: int, logs: pd.DataFrame, nodes: pd.DataFrame) -> dict[str, Content]:
    names = [each.name for each in setup.scenario.measured]
    readings = [file_name("readings", name, names) for name in names]
    scenario = _with_own(setup.scenario, "domain", [part.domain for part in setup.model.quantities])
    scenario = _with_own(scenario, "readings", list(map(Path, readings)))
    tables: dict[str, Any] = scenario.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    files: dict[str, Content] = {
        name: partial(table_text, of_quantity(logs, place).astype(float), exact=True)
        for place, name in enumerate(readings)
    }
    files[_NODES_FILE] = table_text(nodes.astype(float), exact=True)
    for place, path in users_files(scenario).items():
        copied, copies = copy_input(place[-1], path)
        put(tables, place, copied)
        files |= copies
    for key in tables["selection"].keys() & {"required", "forbidden"}:
        tables["selection"][key] = list(map(as_text, tables["selection"][key]))  # as the tables spell them
    tables["network"] |= {"positions": _NODES_FILE} if len(nodes.columns) else {}
    # The columns go by name, or a node called x or count would be left out.
    tables["signal"]["columns"] = list(map(as_text, setup.network.ids))
    if len(names) > 1:
        del tables["signal"]["readings"]
    notes = [f"To emulate this plan: {run_command(setup.plugins.names)}"]
    if not all(each.sensor for each in scenario.measured):
        notes.append('Before you flash it, name the sensor under [board], such as: sensor = "ds18b20"')
    return {SCENARIO_FILE: scenario_text({"rounds": rounds} | tables, notes)} | files


def run_command(plugins: Mapping[str, str]) -> str:
    own = [word for key, name in plugins.items() for word in ("--set", f"{key}={name}")]
    return shlex.join(["sparsemote", "run", SCENARIO_FILE, *own])


def users_files(scenario: Scenario) -> dict[Place, Path]:
    """Those that came with --set."""
    return {place: path for place, path in input_paths(scenario).items() if place[-1] != "readings"}
