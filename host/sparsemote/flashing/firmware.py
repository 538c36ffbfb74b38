"""The firmware as an .mpy file: what a node needs of it, compiled for a board's processor."""

import builtins
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from sparsemote.fixed.mpy import cross_compile
from sparsemote.flashing.bundle import BUNDLE, LINES, Bundle, Target, bundle
from sparsemote.flashing.flatten import FOLDER, PACKAGE, paths
from sparsemote.flashing.wiring import radio_wiring, wiring
from sparsemote.hardware.boards import Board
from sparsemote.network.settings import image
from sparsemote.scenario.schema import Scenario
from sparsemote_node.link.cipher import KEY_BYTES
from sparsemote_node.node import Node
from sparsemote_node.settings import DIRECT, FLOOD, STAR, Settings

_SENSOR_MODULES = {"adc": "analog", "sht3x": "sht", "sht4x": "sht", "code": "custom"}  # the others go by their names
_SWITCHES = ("exchange", "signal", "solver", "is_sink", "announced", "status_words", "call_slots", "framed")
_FEW_NODES, _FEW_WORDS = 8, 96
CODE_OUTSIDE_HEAP = ("xtensawin", "rv32imc")  # an ESP32 keeps machine code elsewhere


def loader() -> bytes:
    """main.py, which a wheel holds inside the package and a checkout beside the firmware."""
    packaged = Path(__file__).parents[1] / "boot" / "main.py"
    return (packaged if packaged.exists() else FOLDER.parent / "main.py").read_bytes()


def board_modules(scenario: Scenario, board: Board) -> list[str]:
    """What a board imports in the field, beyond the parts of a node."""
    wired = wiring(scenario, board)
    names = ["board.loop", *(f"sensor.{_SENSOR_MODULES.get(part['name'], part['name'])}" for part in wired["sensors"])]
    if wired["code"]:
        names.append("sensor.custom")
    if wired["battery_pin"] is not None:
        names.append("sensor.analog")
    if wired.get("sensor_power_pin") is not None or wired["battery_gate_pin"] is not None:
        names.append("sensor.switched")
    return [*(f"sparsemote_node.{name}" for name in names), *radio_modules(scenario, board)]


def radio_modules(scenario: Scenario, board: Board) -> list[str]:
    """Those of them that a gateway imports too."""
    wired = radio_wiring(scenario, board)
    names = [f"radio.{wired['radio']}"]
    if "spi_pins" in wired:
        names.append("radio.sx1262")
    if board.name == "pyboard":
        names.append("board.pyboard")
    return [f"sparsemote_node.{name}" for name in names]


def settings_file(
    settings: Settings, air_key: bytes, scenario: Scenario, board: Board, node: str | None = None
) -> bytes:
    return image(settings) + air_key + json.dumps(wiring(scenario, board, node)).encode()


def compile_firmware(
    settings: Settings, modules: Iterable[str], user_code: Path | None, architecture: str, port: str | None = None
) -> dict[str, bytes]:
    """Each file's path in a slot, and its contents. `port` is the board's `sys.platform`, if that is known."""
    joined = bundle(modules, _node_modules(settings), target=node_target(settings, architecture, port))
    files = compile_bundle(joined, architecture)
    if user_code:
        files["user.mpy"] = cross_compile(user_code.read_bytes(), "user.py", architecture)
    return files


def node_target(settings: Settings, architecture: str, port: str | None) -> Target:
    """What decides which of the firmware a node needs. Nodes of one network mostly agree on it."""
    facts: dict[str, int | str] = {f"settings.{name}": getattr(settings, name) for name in _SWITCHES}
    facts["sys.implementation.name"] = "micropython"
    if architecture != "x64":
        facts["sys.maxsize"] = 2**31 - 1
    if port:
        facts["sys.platform"] = port
    light = () if architecture in CODE_OUTSIDE_HEAP else _light_modules(settings)
    return Target(tuple(facts.items()), tuple(f"{PACKAGE}.{module}" for module in light), settings.exchange == STAR)


def _light_modules(settings: Settings) -> tuple[str, ...]:
    """Those whose kernels have so few bytes to handle in a round that they are not worth their machine code."""
    words = settings.most_selected * (settings.rows + settings.status_words)
    if settings.exchange not in (FLOOD, DIRECT) or settings.nodes > _FEW_NODES or words > _FEW_WORDS:
        return ()
    if settings.exchange == FLOOD or settings.call_slots:
        return "exchange.gossip", "exchange.table"
    return "exchange.gossip", "exchange.table", "exchange.direct.clock", "link.framing", "link.cipher"


def compile_bundle(joined: Bundle, architecture: str) -> dict[str, bytes]:
    return {
        BUNDLE: cross_compile(joined.source.encode(), PACKAGE, architecture),
        LINES: json.dumps(joined.lines, separators=(",", ":")).encode(),
    }


def mpy_version() -> tuple[int, int]:
    """Of the files that this mpy-cross makes. Machine code loads only where both numbers match."""
    header = cross_compile(b"@micropython.viper\ndef kernel(): pass", "kernel.py", "armv6m")
    return header[1], header[2] & 3


def _node_modules(settings: Settings) -> set[str]:
    """What is imported while such a node is built."""
    names, real_import = {Node.__module__}, builtins.__import__

    def noting(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        names.add(name)
        return real_import(name, globals, locals, fromlist, level)

    with patch("builtins.__import__", noting):
        Node(settings, bytes(KEY_BYTES), b"", 0, 0, 0)
    return names & paths().keys()
