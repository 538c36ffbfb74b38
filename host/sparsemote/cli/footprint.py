"""`footprint`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from sparsemote.cli.options import BOARD_NAMES, CHECK_FAILED, Changes


def footprint(
    scenario: Annotated[str, typer.Argument(help="A TOML file, or a bundled name such as field-five.")],
    board: Annotated[
        str | None, typer.Option("--board", metavar="BOARD", help=f"In place of the scenario's: {BOARD_NAMES}.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    assignments: Changes = None,
) -> None:
    """Heap, flash, duty cycle, charge and instructions that a scenario asks of a board."""
    import sparsemote
    from sparsemote.report.battery import battery_lines
    from sparsemote.scenario.loading import parse_changes

    found = sparsemote.footprint(scenario, board, changes=parse_changes(assignments or []))
    lines = [
        f"Free heap      {found.heap_bytes:,} bytes, for {found.code_bytes:,} of code, {found.buffer_bytes:,} of "
        "buffers and the interpreter's objects",
        f"Flash          {found.flash_bytes:,} bytes",
        f"Duty cycle     {found.duty_cycle:.2%} for the busiest station",
        *(f"{name:<14} {words}" for name, words in battery_lines(asdict(found))),
        f"Median solve   {_solve_cost(found.kernel_instructions, found.instructions_left_out)}",
        *(f"It does not fit: {problem}" for problem in found.problems),
    ]
    print(json.dumps(asdict(found), indent=2) if as_json else "\n".join(lines))
    raise typer.Exit(CHECK_FAILED if found.problems else 0)


def _solve_cost(instructions: int | None, left_out: str) -> str:
    if instructions is None:
        return "not counted: pip install 'sparsemote[arm]'"
    if not instructions:
        return "none on the nodes: the sink solves"
    return f"{instructions:,} Cortex-M0 instructions in kernels. That leaves out {left_out}."
