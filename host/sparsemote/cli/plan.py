"""`plan`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sparsemote.cli.options import BOARD_NAMES, Changes, Out, Overwrite
from sparsemote.hardware.modems import MODEMS
from sparsemote.hardware.sensors import SENSORS

_Each = list[str] | None  # an option that may be given for each quantity


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


def plan(
    readings: Annotated[
        list[Path],
        typer.Argument(help="For each quantity, a table or a folder with a file a logger."),
    ],
    nodes: Annotated[Path | None, _option("FILE", "Positions, batteries and deployment dates.")] = None,
    points: Annotated[Path | None, _option("FILE", "Places to estimate too, laid out as a nodes file.")] = None,
    select: Annotated[int | None, _option("M", "Read this many nodes a round.")] = None,
    target_error: Annotated[_Each, _option("[NAME=]E", "Find the fewest nodes whose RMSE is within this.")] = None,
    tolerance: Annotated[_Each, _option("[NAME=]T", "Guarantee that no estimate is further off than this.")] = None,
    alarm_below: Annotated[_Each, _option("[NAME=]LIMIT", "Report at once when a reading falls below this.")] = None,
    alarm_above: Annotated[_Each, _option("[NAME=]LIMIT", "Report at once when a reading rises above this.")] = None,
    train: Annotated[float, _option("SHARE", "Learn from this share of the rows, and replay the rest.")] = 0.6,
    lifetime: Annotated[float | None, _option("SHARE", "Promise this share of the longest lifetime: 0.9.")] = None,
    days: Annotated[float | None, _option("D", "Promise that the batteries last this many days.")] = None,
    fixed: Annotated[bool, typer.Option("--fixed", help="For loggers without radios: which ones to keep.")] = False,
    board: Annotated[str | None, _option("BOARD", f"The nodes' board: {BOARD_NAMES}.", "--board")] = None,
    modem: Annotated[str | None, _option("MODEM", f"Their modem: {', '.join(MODEMS)}.", "--modem")] = None,
    sensor: Annotated[str | None, _option("SENSOR", f"Their sensor: {', '.join(SENSORS)}.", "--sensor")] = None,
    changes: Changes = None,
    domain: Annotated[str | None, _option("KIND", "unbounded, non-negative, degrees or radians.")] = None,
    exclude: Annotated[list[str] | None, _option("NODE", "Leave a node out. Repeat for more.")] = None,
    start: Annotated[str | None, _option("TIME", "Leave out the rows before this.")] = None,
    end: Annotated[str | None, _option("TIME", "Leave out the rows after this.")] = None,
    time_column: Annotated[str | None, _option("NAME", "The column of times, by name or number.")] = None,
    node_column: Annotated[str | None, _option("NAME", "The column of node ids in a long table.")] = None,
    value_column: Annotated[_Each, _option("NAME", "The readings' column or quantity. Repeat for more.")] = None,
    columns: Annotated[list[str] | None, _option("NAME", "A node to keep, or a pattern. Repeat for more.")] = None,
    where: Annotated[list[str] | None, _option("COLUMN=CELL", "Keep only these rows. Repeat for more.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook.")] = None,
    missing: Annotated[list[str] | None, _option("MARK", "What stands for no reading, such as -9999.")] = None,
    interval: Annotated[str | None, _option("TIME", "Resample to rounds this far apart, such as 10min.")] = None,
    hold: Annotated[bool | None, typer.Option(help="Whether a value stands until the node's next row.")] = None,
    date_order: Annotated[str | None, _option("ORDER", "day-first or month-first.")] = None,
    zone: Annotated[str | None, _option("ZONE", "Of times that state none: Europe/Paris, UTC or -07:00.")] = None,
    seed: Annotated[int, _option("N", "For the random baseline and the written scenario.")] = 0,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """From your own logs: how few nodes to read, how wrong the rest will be, and how long the batteries last.

    A quantity is named after its file or its column. An option that takes NAME= holds for that one, or else for all.
    """
    options: dict[str, Any] = dict(locals())

    import sparsemote
    from sparsemote.cli.display import progress_bar, show
    from sparsemote.planning.question import BY_QUANTITY, parse_for_each
    from sparsemote.report.folders import given_or_new
    from sparsemote.scenario.loading import parse_changes

    options["changes"] = parse_changes(changes or [])
    options |= {key: parse_for_each(key, options[key] or []) for key in BY_QUANTITY}
    with given_or_new(out, "plan", f"plan-{readings[0].stem}") as folder, progress_bar() as progress:
        options["out"] = folder
        result = sparsemote.plan(**options, progress=progress)
    show(result.headlines(), result.summary["warnings"], folder.path / "report.html")
