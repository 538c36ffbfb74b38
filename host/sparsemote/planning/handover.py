"""The scenario that a plan stands on, and the files with which `run` repeats it and `flash` puts it on boards."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from sparsemote.errors import InputError
from sparsemote.hardware.boards import BOARDS
from sparsemote.hardware.modems import MODEMS
from sparsemote.hardware.sensors import ADC_STEP_V
from sparsemote.planning.question import Question
from sparsemote.report.files import as_text, table_text
from sparsemote.scenario.loading import SCENARIO_FILE, Place, changed_scenario, put, scenario_text
from sparsemote.scenario.packing import copy_input, input_paths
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
    return (
        not (question.board or question.modem or question.fixed or changes.keys() - _ON_ANY_HARDWARE) and open_exchange
    )


def base_scenario(question: Question, changes: Mapping[str, object]) -> Scenario:
    """With every node read. It names the board and the modem that it assumes, but no sensor unless the user did."""
    named = {"board.kind": question.board, "channel.modem": question.modem, "board.sensor": question.sensor}
    for key, value in named.items():
        if value is not None and key in changes:
            raise InputError(f"{key} is given twice, by its option and by --set: keep one")
    for key in changes.keys() - {"signal.resolution", "selection.heartbeat"}:
        table, dot, _ = key.partition(".")
        if (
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
    keys = {
        "version": FORMAT,
        "seed": question.seed,
        "network": {"topology": "disc"},
        "signal": {"kind": "field", "readings": _READINGS_FILE, "train": question.train},
        "protocol": {"exchange": "star" if for_star or question.watch else "direct", "solver": "tracker"},
    }
    scenario = changed_scenario(keys, given, "plan")
    scenario = scenario.changed("board", kind=scenario.board_kind).changed("channel", modem=scenario.modem_name)
    if question.watch and scenario.region and not changes.keys() & {"channel.region", "channel.frequency_mhz"}:
        scenario = scenario.changed(
            "channel", region="eu869"
        )  # reports come in bursts, for which 1% is soon too little
    if MODEMS[scenario.modem_name].reach_m and "channel.model" not in changes:
        scenario = scenario.changed("channel", model="acoustic")
    if scenario.board.sensor == "adc" and not scenario.resolution:
        scenario = scenario.changed("signal", resolution=ADC_STEP_V)
    return scenario


def scenario_files(
    scenario: Scenario, rounds: int, logs: pd.DataFrame, nodes: pd.DataFrame, plugins: Mapping[str, str]
) -> dict[str, str | bytes]:
    """`plugins` are the names of the user's own parts, by key."""
    tables: dict[str, Any] = scenario.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    files: dict[str, str | bytes] = {
        _READINGS_FILE: table_text(logs.astype(float), exact=True),
        _NODES_FILE: table_text(nodes.astype(float), exact=True),
    }
    for place, path in users_files(scenario).items():
        copied, copies = copy_input(place[-1], path)
        put(tables, place, copied)
        files |= copies
    for key in tables["selection"].keys() & {"required", "forbidden"}:
        tables["selection"][key] = list(map(as_text, tables["selection"][key]))  # as the tables spell them
    tables["network"] |= {"positions": _NODES_FILE} if len(nodes.columns) else {}
    # The columns go by name, or a node called x or count would be left out.
    tables["signal"] |= {"readings": _READINGS_FILE, "columns": list(map(as_text, logs.columns))}
    notes = [f"To emulate this plan: {run_command(plugins)}"]
    if not scenario.board.sensor:
        notes.append('Before you flash it, name the sensor under [board], such as: sensor = "ds18b20"')
    return {SCENARIO_FILE: scenario_text({"rounds": rounds} | tables, notes)} | files


def run_command(plugins: Mapping[str, str]) -> str:
    own = [word for key, name in plugins.items() for word in ("--set", f"{key}={name}")]
    return shlex.join(["sparsemote", "run", SCENARIO_FILE, *own])


def users_files(scenario: Scenario) -> dict[Place, Path]:
    """Those that came with --set."""
    return {place: path for place, path in input_paths(scenario).items() if place[-1] != "readings"}
