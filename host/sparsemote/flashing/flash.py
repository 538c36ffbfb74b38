"""`flash`. One board's trouble is reported, and does not stop the others."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from sparsemote.errors import BoardError, InputError, some
from sparsemote.flashing.build import board_notes, check_board, slot_files
from sparsemote.flashing.gateway import check_gateway, gateway_files, try_gateway
from sparsemote.flashing.identity import Identity, reach
from sparsemote.flashing.install import Installed, clear_spare, install
from sparsemote.flashing.roster import Entry, Roster
from sparsemote.flashing.self_test import SelfTest
from sparsemote.hardware.boards import BOARDS, board_named
from sparsemote.live.fleet import Fleet, check_nodes, check_sensor, load_fleet


@dataclass(frozen=True)
class Flashed:
    node: str | None  # None for a gateway
    board: Identity  # as it was before
    installed: Installed


@dataclass(frozen=True)
class FlashResults:
    flashed: list[Flashed]
    problems: list[str]  # one for each board that was not, and for each part of one that does not work
    missing: list[str]  # nodes, of those asked for, whose board has never been given this firmware
    notes: list[str]  # what the owner has yet to know or do


def flash(
    scenario: str | Path,
    ports: Sequence[str] = (),
    *,
    node: str | None = None,
    gateway: bool = False,
    board: str | None = None,
    key: str | Path | None = None,
    changes: Mapping[str, object] | None = None,
    erase_old: bool = False,
    unwired: bool = False,
    watch: Callable[[Flashed], None] = lambda flashed: None,
) -> FlashResults:
    """Flash the boards on these ports, or all that are on USB. `node` makes the only one of them that node.

    `gateway` makes the only one of them the sink's radio, which later calls leave alone unless they give a `node`.
    `board` names the kind whose pins to use, where a board does not say. `unwired` leaves the parts out of the
    self-test. `watch` is called as each board is done.
    """
    fleet, name = load_fleet(scenario, changes, key), Path(scenario).stem
    named = None if board is None else board_named(board).name
    if gateway and node is not None:
        raise InputError("a gateway is no node: pass --gateway or --node, not both")
    if gateway:
        return _flash_gateway(fleet, name, ports, named, erase_old, unwired, watch)
    check_sensor(fleet.scenario, None)  # whether it can give the logs depends on the board
    check_nodes(fleet)
    fleet.key_place.check()
    if node is not None and node not in fleet.ids:
        raise InputError(f"{scenario} has no node {node!r}: its nodes are {some(fleet.ids)}")
    roster, flashed = Roster(fleet.key_place.boards_path, fleet.ids), []
    with ExitStack() as stack:
        reached, problems = reach(stack, ports)
        if node is not None and len(reached) + len(problems) > 1:
            raise InputError("--node takes one board: name it with --port")
        usable, spared = [], []
        for connection, found in reached:
            if found.gateway and node is None:
                spared.append(f"the gateway on {found.port} was left as it is. To make it a node, pass --node")
            elif model := _model(found, named, fleet, problems):
                check_board(fleet, BOARDS[model], found.architecture)
                usable.append((connection, found, Entry(found.unique_id, model, found.architecture)))
        if not usable:
            return FlashResults([], problems + spared, [] if node is None else [node], [])
        secret, self_test = fleet.key_place.read_or_make(), SelfTest(fleet, unwired)
        nodes = roster.choose([found for _, found, _ in usable], name)

        on = cache(lambda kind: fleet.on(BOARDS[kind]))

        def files(given: str, entry: Entry, recognised: bool) -> dict[str, bytes]:
            kind = BOARDS[entry.model]
            return slot_files(on(kind.name), name, fleet.ids.index(given), kind, entry.architecture, secret, recognised)

        for connection, found, entry in usable:
            if (given := nodes.get(found.unique_id) if node is None else node) is None:
                problems.append(f"every node has a board: to let the one on {found.port} replace one, pass --node")
                continue
            roster.note(given, entry)
            slot, kind = files(given, entry, found.model is not None), BOARDS[entry.model]
            check = partial(self_test.check, connection, kind, found.model is not None, fleet.ids.index(given))
            try:
                flashed.append(Flashed(given, found, install(connection, slot, check, erase_old)))
            except BoardError as error:
                problems.append(str(error))
            else:
                roster.note(given, replace(entry, digest=_digest(slot)))
                problems += [f"node {given!r} on {found.port}: {fault}" for fault in flashed[-1].installed.parts.faults]
                watch(flashed[-1])
    asked = {given: roster.entries.get(given) for given in (fleet.ids if node is None else [node])}
    missing = [
        given
        for given, entry in asked.items()
        if not (entry and any(entry.digest == _digest(files(given, entry, known)) for known in (True, False)))
    ]
    notes = [f"Note: {note}." for note in spared] + board_notes(fleet, [BOARDS[entry.model] for *_, entry in usable])
    return FlashResults(flashed, problems, missing, notes)


def _flash_gateway(
    fleet: Fleet,
    name: str,
    ports: Sequence[str],
    named: str | None,
    erase_old: bool,
    unwired: bool,
    watch: Callable[[Flashed], None],
) -> FlashResults:
    check_gateway(fleet.scenario)
    roster = Roster(fleet.key_place.boards_path, fleet.ids)
    with ExitStack() as stack:
        reached, problems = reach(stack, ports)
        if len(reached) + len(problems) > 1:
            raise InputError("--gateway takes one board: name it with --port")
        if not (reached and (model := _model(reached[0][1], named, fleet, problems))):
            return FlashResults([], problems, [], [])
        (connection, found), kind = reached[0], BOARDS[model]
        files = gateway_files(fleet.scenario, name, kind, found.architecture)
        check = partial(try_gateway, connection, fleet.scenario, kind, unwired)
        try:
            installed = install(connection, files, check, erase_old)
            clear_spare(connection)
        except BoardError as error:
            return FlashResults([], [str(error)], [], [])
        notes = [f"This board was node {was!r}, which now needs another." for was in roster.forget(found.unique_id)]
        watch(flashed := Flashed(None, found, installed))
    return FlashResults(
        [flashed], [f"the gateway on {found.port}: {fault}" for fault in installed.parts.faults], [], notes
    )


def _model(found: Identity, named: str | None, fleet: Fleet, problems: list[str]) -> str | None:
    """Its name in BOARDS, or None with the reason added to the `problems`."""
    model = None if found.unsupported else found.kind(named, fleet.scenario.board_kind)
    if not model:
        unknown = f"the {found.machine} on {found.port} is not a known board: name its like with --board"
        problems.append(found.unsupported or unknown)
    return model


def _digest(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()
