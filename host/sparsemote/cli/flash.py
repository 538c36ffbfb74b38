"""`build`, `boards` and `flash`."""

import sys
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from sparsemote.cli.options import CHECK_FAILED, Changes, Key, Out, Overwrite, Ports
from sparsemote.errors import some
from sparsemote.hardware.boards import BOARDS

if TYPE_CHECKING:
    from sparsemote.flashing.flash import Flashed

_Scenario = Annotated[str, typer.Argument(help="A TOML file, or a bundled name such as field-five.")]
_KINDS = ", ".join(BOARDS)


def build(
    scenario: _Scenario,
    board: Annotated[
        str | None, typer.Option("--board", metavar="BOARD", help=f"One of {_KINDS}. Default: the scenario's.")
    ] = None,
    out: Out = None,
    key: Key = None,
    assignments: Changes = None,
    overwrite: Overwrite = False,
) -> None:
    """Write each node's firmware and settings, and for a Pico an image to drag and drop."""
    import sparsemote
    from sparsemote.flashing.build import default_board
    from sparsemote.report.folders import given_or_new, results_around
    from sparsemote.scenario.loading import parse_changes

    changes = parse_changes(assignments or [])
    board = board or default_board(scenario, changes)
    results = results_around(Path())  # which may be sent on, so files that hold the key do not go there
    with given_or_new(out, "build", f"{Path(scenario).stem}-{board}", results.parent if results else Path()) as folder:
        built = sparsemote.build(scenario, board, folder, key=key, changes=changes, overwrite=overwrite)
    for node, path in (built.images or built.folders).items():
        print(f"node {node!r}: {path}")
    print(f"These files hold the network's key, as {built.key_path} does. Keep them private.")
    if built.images:
        print("An image replaces the board's whole file system, your own files included. `flash` keeps them.")
    for note in built.notes:
        print(note)


def boards(ports: Ports = None) -> None:
    """List the boards that are plugged in. Each is stopped for a moment and started again."""
    import sparsemote

    survey = sparsemote.boards(ports or [])
    for found in survey.boards:
        print(f"{found.port}: {found.unique_id}, {found.machine}, MicroPython {found.version} {found.architecture}")
        role = "the gateway" if found.gateway else f"node {found.node!r}"
        print(f"  {role} of {found.scenario!r}" if found.scenario else "  not flashed")
        if found.error:
            print(indent(f"Its first failure since it was flashed:\n{found.error}", "  "))
    _end(survey.problems + [found.unsupported for found in survey.boards if found.unsupported])


def flash(
    scenario: _Scenario,
    ports: Ports = None,
    node: Annotated[str | None, typer.Option(metavar="ID", help="Make the one board this node.")] = None,
    gateway: Annotated[bool, typer.Option("--gateway", help="Make the one board the sink's radio.")] = False,
    board: Annotated[
        str | None, typer.Option("--board", metavar="BOARD", help=f"If it is not recognised: one of {_KINDS}.")
    ] = None,
    key: Key = None,
    assignments: Changes = None,
    erase_old: Annotated[
        bool, typer.Option("--erase-old", help="Make room first. A cut then leaves no firmware until the next flash.")
    ] = False,
    unwired: Annotated[bool, typer.Option("--unwired", help="The boards have no modem or sensor yet.")] = False,
) -> None:
    """Give each board its node's firmware and settings, test it there, and start it."""
    import sparsemote
    from sparsemote.scenario.loading import parse_changes

    changes = parse_changes(assignments or [])
    results = sparsemote.flash(
        scenario, ports or [], node=node, gateway=gateway, board=board, key=key, changes=changes, erase_old=erase_old,
        unwired=unwired, watch=show_flashed,
    )  # fmt: skip
    for note in results.notes if results.flashed else []:
        print(note)
    waiting = bool(results.missing and results.flashed)
    if waiting:
        print(f"Still to be flashed: {some(results.missing)}. Plug in those boards and run this again.")
    _end(results.problems, waiting)


def show_flashed(flashed: "Flashed") -> None:
    found, installed = flashed.board, flashed.installed
    done = f"{installed.files_sent} files sent" if installed.changed else "up to date"
    verdict = "but not all of its parts work" if installed.parts.faults else "self-test passed"
    role = "gateway" if flashed.node is None else f"node {flashed.node!r}"
    print(f"{role}: {found.machine} {found.unique_id} on {found.port}: {done}, {verdict}")
    for line in installed.parts.seen:
        print(f"  {line}")
    if installed.parts.faults:
        print("  The firmware is installed. Mend what is listed below and flash again, or pass --unwired.")
    if installed.saved_main:
        print(f"  Its main.py is kept on the board as {installed.saved_main}.")


def _end(problems: list[str], failed: bool = False) -> None:
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    raise typer.Exit(CHECK_FAILED if problems or failed else 0)
