"""The sink's output to the terminal: its news, and a table after each round."""

import math

from rich.table import Table

from sparsemote.cli.display import PrintableConsole
from sparsemote.live.events import Event, Source
from sparsemote.live.fleet import Fleet
from sparsemote.live.overview import Overview, Values
from sparsemote.report.metrics import DEVIATIONS_95
from sparsemote.scenario.quantities import Quantity
from sparsemote.tracking.model import Standing

_STANDINGS = {
    Standing.REPORTED: "reported",
    Standing.QUIET: "quiet",
    Standing.UNCONFIRMED: "lapsed: unconfirmed",
    Standing.NO_READING: "lapsed: no reading",
    Standing.OVERDUE: "lapsed: overdue",
}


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
            self._console.print(_table(self._fleet, event.overview))
        else:
            self._unshown = event.overview

    def close(self, hurried: bool) -> None:
        if self._unshown:
            self._console.print(_table(self._fleet, self._unshown))


def _table(fleet: Fleet, overview: Overview) -> Table:
    """Columns with nothing in them are left out."""
    assert overview.time
    rows = [_row(fleet, overview, name) for name in overview.ids]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    table = Table(*headings, title=f"{'Emulated: ' * fleet.made_up}{overview.time.astimezone():%Y-%m-%d %H:%M:%S}")
    for row in rows:
        table.add_row(*(row[heading] for heading in headings))
    if overview.days_left:
        table.caption = f"Days left are by the sink's books, for {overview.hardware}."
    return table


def _row(fleet: Fleet, overview: Overview, name: str) -> dict[str, str]:
    status, heard = overview.statuses.get(name), overview.last_heard.get(name)
    relayed = any(each.parent not in (None, len(overview.ids)) for each in overview.statuses.values())
    cells = {"node": name}
    for quantity in fleet.quantities:
        cells |= _values(quantity, overview.quantities[quantity.name], name, several=len(fleet.quantities) > 1)
    return cells | {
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
    state = "ALARM, " * (name in values.alarms) + (
        _STANDINGS[values.standings[name]] if name in values.standings else ""
    )
    unit = f" ({quantity.unit})" if quantity.unit else ""
    if several:
        return {f"{quantity.name}{unit} ": f"{read} read" if read else estimate, f"{quantity.name}: state": state}
    return {f"read{unit}": read, "estimate": estimate, "state": state}


def _number(form: str, value: float) -> str:
    return "" if math.isnan(value) else form.format(value)
