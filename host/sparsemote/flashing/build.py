"""`build`: each node's files for a kind of board, without the board."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparsemote.errors import some
from sparsemote.flashing.board_files import HOME, LABEL, LOADER, SETTINGS
from sparsemote.flashing.firmware import board_modules, compile_firmware, loader, settings_file
from sparsemote.flashing.footprint import check_fits
from sparsemote.flashing.identity import label
from sparsemote.flashing.sensor_wiring import check_probes
from sparsemote.flashing.uf2 import uf2_image
from sparsemote.flashing.wiring import power_by_hand, wiring
from sparsemote.hardware.boards import BOARDS, Board, board_named
from sparsemote.live.fleet import Fleet, check_nodes, check_sensor, load_fleet
from sparsemote.report.folders import Out, reserve
from sparsemote.scenario.plugins import load_with_plugins
from sparsemote_node.link.cipher import KEY_BYTES


@dataclass(frozen=True)
class Built:
    folders: dict[str, Path]  # for each node id: the files of an otherwise empty board
    images: dict[str, Path]  # and, for the Picos, the same as a UF2 file
    key_path: Path
    notes: list[str]  # what the owner has yet to know or do


def build(
    scenario: str | Path,
    board: str,
    out: Out,
    *,
    key: str | Path | None = None,
    changes: Mapping[str, object] | None = None,
    overwrite: bool = False,
) -> Built:
    """The key's file is made if it is absent. Only the owner can read what is written, since it holds the key."""
    model, fleet = board_named(board), load_fleet(scenario, changes, key)
    check_nodes(fleet)
    check_sensor(fleet.scenario, None)  # before the wiring, which would take a missing sensor for an adc
    notes, fleet = board_notes(fleet, [model]), fleet.on(model)
    names = _file_names(fleet.ids)
    images = [f"{name}.uf2" for name in names if model.uf2]
    check_board(fleet, model, model.architecture)
    with reserve(out, "build") as folder:
        folder.check([*(f"{name}/{LOADER}" for name in names), *images], overwrite)
        secret, written = fleet.key_place.read_or_make(), dict[str, bytes]()
        for station, name in enumerate(names):
            slot = slot_files(fleet, Path(scenario).stem, station, model, model.architecture, secret)
            files = {LOADER: slot[LOADER]} | {f"{HOME}/a/{path}": data for path, data in slot.items()}
            written |= {f"{name}/{path}": data for path, data in files.items()}
            if images:
                written[images[station]] = uf2_image(files, model)
        folder.write(written, outdated=folder.own(), private=True)
    folders = {node: folder.path / name for node, name in zip(fleet.ids, names, strict=True)}
    uf2 = {node: folder.path / name for node, name in zip(fleet.ids, images, strict=False)}
    return Built(folders, uf2, fleet.key_place.key_path, notes)


def check_board(fleet: Fleet, board: Board, architecture: str) -> None:
    """Raise InputError, before anything is written anywhere, if the scenario cannot run on such a board."""
    fleet = fleet.on(board)
    check_sensor(fleet.scenario, fleet.logs)
    check_probes(fleet.scenario, fleet.ids)
    slot_files(fleet, "", 0, board, architecture, bytes(KEY_BYTES))
    check_fits(fleet.deployment, board)


def default_board(scenario: str | Path, changes: Mapping[str, object]) -> str:
    """The scenario's, or a Pico in place of the ideal one."""
    kind = load_with_plugins(scenario, changes)[0].board_kind
    return kind if kind in BOARDS else "pico"


def board_notes(fleet: Fleet, boards: Sequence[Board]) -> list[str]:
    """What firmware for these boards leaves to the owner."""
    scenario, notes = fleet.scenario, []
    if named := BOARDS.get(scenario.board.kind or ""):
        others = {
            board.name for board in boards if (board.awake_ma, board.asleep_ma) != (named.awake_ma, named.asleep_ma)
        }
        notes = [
            f"The scenario's board.kind is {scenario.board.kind}, so its battery figures do not hold for the {name}: "
            f"see `sparsemote footprint --board {name}`."
            for name in sorted(others)
        ]
    if how := power_by_hand(scenario):
        setting = f"to {scenario.modem.power_dbm} dBm yourself, once: {how}."
        if any(wiring(scenario, board)["power"] is None for board in boards):
            notes.append(f"Without all of its mode pins, a node cannot set its modem's power. Set each {setting}")
        if scenario.has_sink:
            notes.append(f"Set the sink's modem {setting}")
    shares = boards and _lacks_probes(wiring(scenario, boards[0]))
    if shares and (unknown := [node for node in fleet.ids if _lacks_probes(wiring(scenario, boards[0], node))]):
        notes.append(
            f"Node {some(unknown)} will not read a DS18B20 that shares its wire until the scenario has that probe's "
            "code, under [quantities.NAME.probes]. `sparsemote flash` prints the codes."
        )
    if scenario.network.positions:  # other places are made up
        notes += fleet.deployment.range_warnings
    return notes + fleet.key_place.notes()


def _lacks_probes(wired: Mapping[str, Any]) -> bool:
    return any(None in part.get("probes", ()) for part in wired["sensors"])


def slot_files(
    fleet: Fleet, name: str, station: int, board: Board, architecture: str, key: bytes, recognised: bool = True
) -> dict[str, bytes]:
    """A node's slot, for a fleet that is `on` this board. One that is not `recognised` may be of another port."""
    settings, keys, node = fleet.deployment.settings[station], fleet.scenario, fleet.ids[station]
    port = board.port if recognised else None
    return compile_firmware(settings, board_modules(keys, board), keys.board.code, architecture, port) | {
        LOADER: loader(),
        LABEL: label(name, node),
        SETTINGS: settings_file(settings, fleet.deployment.node_key(fleet.air_key(key), station), keys, board, node),
    }


def _file_names(ids: list[str]) -> list[str]:
    """The ids if every file system can tell them apart; otherwise what is safe of them, after their positions."""
    safe = [re.sub(r"[^A-Za-z0-9_-]", "_", node)[:40] for node in ids]
    if safe == ids and len({node.lower() for node in ids}) == len(ids):
        return [f"node-{node}" for node in ids]
    return [f"node-{position}-{node}" for position, node in enumerate(safe, 1)]
