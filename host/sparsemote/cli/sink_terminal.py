"""The sink's output to the terminal: its news, and a table after each round."""

import math

from rich.cells import cell_len
from rich.table import Column, Table

from sparsemote.cli.display import PrintableConsole
from sparsemote.live.events import Event, Source
from sparsemote.live.fleet import Fleet
from sparsemote.live.overview import Overview, Values
from sparsemote.scenario.quantities import Quantity
from sparsemote.tracking.model import DEVIATIONS_95, Standing

_STANDINGS = {
    Standing.REPORTED: "reported",
    Standing.QUIET: "quiet",
    Standing.UNCONFIRMED: "lapsed: unconfirmed",
    Standing.NO_READING: "lapsed: no reading",
    Standing.OVERDUE: "lapsed: overdue",
}
_DISPENSABLE = ("booted by", "link", "signal", "through", "days left")  # the least needed first
_BORDER = 3  # letters between two columns


class Terminal:
    """See `Output`. Unless it is to show `every_round`, it shows the last."""

    def __init__(self, every_round: bool) -> None:
        self._every_round, self._console = every_round, PrintableConsole()
        self._unshown: Overview | None = None

    def open(self, source: Source) -> None:
        self._fleet = source.fleet

    def take(self, event: Event) -> None:
        if event.kind != "round":
            self._console.print(event.text, soft_wrap=True)
        elif self._every_round:
            self._console.print(_table(self._fleet, event.overview, self._console.width))
        else:
            self._unshown = event.overview

    def close(self, hurried: bool) -> None:
        if self._unshown:
            self._console.print(_table(self._fleet, self._unshown, self._console.width))


def _table(fleet: Fleet, overview: Overview, width: int) -> Table:
    """Columns with nothing in them are left out."""
    assert overview.time
    rows = [_row(fleet, overview, name) for name in overview.ids]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    widths = _widths({heading: [heading, *(row[heading] for row in rows)] for heading in headings}, width)
    columns = [Column(heading, width=letters, overflow="fold") for heading, letters in widths.items()]
    table = Table(*columns, title=f"{'Emulated: ' * fleet.made_up}{overview.time.astimezone():%Y-%m-%d %H:%M:%S}")
    for row in rows:
        table.add_row(*(row[heading] for heading in widths))
    if overview.days_left:
        table.caption = f"Days left are by the sink's books, for {overview.hardware}."
    return table


def _widths(columns: dict[str, list[str]], width: int) -> dict[str, int]:
    """Of the columns that a terminal has room for without breaking a word or a number. The first get what is spare."""
    widths = {heading: max(map(cell_len, " ".join(cells).split())) for heading, cells in columns.items()}
    spare = width - 1 - sum(widths.values()) - _BORDER * len(widths)
    for heading in _DISPENSABLE:
        if spare < 0 and heading in widths:
            spare += widths.pop(heading) + _BORDER
    for heading in widths:
        more = max(min(spare, max(map(cell_len, columns[heading])) - widths[heading]), 0)
        widths[heading] += more
        spare -= more
    return widths


def _row(fleet: Fleet, overview: Overview, name: str) -> dict[str, str]:
    status, heard = overview.statuses.get(name), overview.last_heard.get(name)
    relayed = any(each.parent not in (None, len(overview.ids)) for each in overview.statuses.values())
    cells = {"node": name}
    for quantity in fleet.quantities:
        cells |= _values(quantity, overview.quantities[quantity.name], name, several=len(fleet.quantities) > 1)
    return cells | {
        "state": _state(overview, name),
        "last heard": (f"{heard.astimezone():%m-%d %H:%M:%S}" if heard else "never")
        + " LATE" * (name in overview.late),
        "signal": _number("{:.0f} dBm", status.signal_dbm) if status else "",
        "through": status.parent_name(overview.ids) if status and relayed else "",
        "link": _number("{:.0%}", status.link_quality) if status else "",
        "battery": (_number("{:.2f} V", status.battery_v) if status else "") + " LOW" * (name in overview.low),
        "days left": _number("{:,.0f}", overview.days_left.get(name, math.nan)),
        "booted by": status.reset_cause if status else "",
        "result": {True: "agrees", False: "DISAGREES", None: ""}[status.agrees if status else None],
    }


def _values(quantity: Quantity, values: Values, name: str, several: bool) -> dict[str, str]:
    """Several quantities get one column each for their numbers, so that they fit."""
    value, deviation = values.estimates.get(name, (math.nan, math.nan))
    read = _number("{:.6g}", values.readings.get(name, math.nan))
    estimate = _number(f"{{:.5g}} +- {DEVIATIONS_95 * deviation:.2g}", value)
    unit = f" ({quantity.unit})" if quantity.unit else ""
    if several:
        return {f"{quantity.name}{unit} ": f"{read} read" if read else estimate}
    return {f"read{unit}": read, "estimate": estimate}


def _state(overview: Overview, name: str) -> str:
    """What holds for only some of a node's quantities is said of those."""
    each = overview.quantities
    alarms = [f"{quantity} " * (len(each) > 1) + "ALARM" for quantity, own in each.items() if name in own.alarms]
    standings = {quantity: _STANDINGS[own.standings[name]] for quantity, own in each.items() if name in own.standings}
    if len(alike := set(standings.values())) == 1:
        return ", ".join([*alarms, *alike])
    return ", ".join([*alarms, *(f"{quantity} {standing}" for quantity, standing in standings.items())])


def _number(form: str, value: float) -> str:
    return "" if math.isnan(value) else form.format(value)
