"""A folder of format 1, in which the tables were the sink's only record, and `sink.json` held the rest."""

import json
from collections import Counter
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from sparsemote.data.sources import MAX_FILE_BYTES, read_table
from sparsemote.data.table import Table
from sparsemote.data.text import read_text
from sparsemote.data.times import read_times
from sparsemote.errors import InputError
from sparsemote.live.books import Books
from sparsemote.live.state import Round, State
from sparsemote.live.timekeeper import EARLIEST_MS, Timekeeper
from sparsemote.locks import temporary_folder
from sparsemote.report.files import as_text, rows_text
from sparsemote.sink.station import NodeStatus

OLD_FILE = "sink.json"
_WIDE = ("selected.csv", "readings.csv", "estimates.csv", "std.csv")  # in the order of a Round's fields


def migrate(state: State, period_ms: int) -> None:
    """Fill a new state from the folder. No file there is changed."""
    path = state.path.with_name(OLD_FILE)
    try:
        old = json.loads(path.read_bytes())
        if old["format"] != 1:
            raise ValueError("its format is not 1")
        columns, owed, notes = old["headers"], old["owed"], old["notes"]
        began_ms = round(1000 * notes["began_s"])
        heard = {name: datetime.fromisoformat(at).timestamp() for name, at in notes.get("last_heard", {}).items()}
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise InputError(f"cannot read {path} ({error}): choose another folder") from None
    try:
        tables = {name: _read(path.with_name(name), header, owed.get(name)) for name, header in columns.items()}
        rounds = _rounds(tables, columns)
    except InputError as error:
        raise InputError(f"{error}. To go on without that table's rows, move it away") from None
    for round_ in rounds:
        state.add(round_)

    # The timekeeper is left as if the computer had been switched off at the last moment that is known.
    last_ms = max([began_ms, *(round_.time_ms for round_ in rounds)])
    first_ms = next((round_.time_ms for round_ in rounds if round_.time_ms >= EARLIEST_MS), last_ms)
    age_ms = max(last_ms - first_ms, (len(rounds) - 1) * period_ms) + 1
    nodes = len(columns["selected.csv"]) - 1
    reports = np.nansum(np.reshape([round_.selected for round_ in rounds], (-1, nodes)), axis=0)
    state.notes |= {
        "columns": columns,
        "time": asdict(Timekeeper("", 0, last_ms, last_ms)),
        "books": asdict(Books([-age_ms] * nodes, reports.astype(int).tolist())),
        "session": {"network": None, "age_ms": 0},  # its boards are flashed again, and so join anew
        "last_heard": {name: round(1000 * time_s) for name, time_s in heard.items()},
    }


def _read(path: Path, header: list[str], owed: tuple[int, str] | None) -> pd.DataFrame:
    """With the rows that were still to be appended after the table's first so many bytes, and may be there in part."""
    size, text = owed or (0, "")
    try:
        present = path.read_bytes() if path.exists() else b""
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if text.encode().startswith(present[size:]):
        present = present[:size]
    parts = [present, (rows_text([header]) + text if size else text).encode()]
    frames = [_frame(table, header) for part in parts if (table := _parse(part, path))]
    return pd.concat(frames) if frames else pd.DataFrame(columns=range(len(header) - 1))


def _parse(content: bytes, path: Path) -> Table | None:
    """None if it has no rows."""
    with temporary_folder() as scratch:
        (copy := Path(scratch, path.name)).write_bytes(content)
        try:
            has_rows = len(read_text(copy, MAX_FILE_BYTES).strip().splitlines()) > 1
            return replace(read_table(copy), source=str(path)) if has_rows else None
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from None


def _frame(table: Table, header: list[str]) -> pd.DataFrame:
    """By Unix milliseconds. Columns are found by name, and numbered in the order of the header."""
    names = [as_text(name) for name in header]
    if unclear := [name for name in names if table.header.count(name) != 1]:
        raise table.header_error(f"there must be one column {unclear[0]!r}, as the sink wrote it")
    time, *places = map(table.header.index, names)
    times = read_times(table, time, None)
    if not isinstance(times, pd.DatetimeIndex):
        raise table.cell_error(0, time, "is not a date")
    times_ms = times.as_unit("ms").astype("int64")
    if Path(table.source).name in _WIDE:
        return pd.DataFrame(table.numbers_or_gaps(places, [], "leave it empty if there is none"), times_ms)
    node, volts, cause, agrees = places
    numbers = table.numbers_or_gaps([volts, agrees], [], "leave it empty if there is none")
    return pd.DataFrame(dict(enumerate([table.text(node), numbers[:, 0], table.text(cause), numbers[:, 1]])), times_ms)


def _rounds(tables: dict[str, pd.DataFrame], columns: dict[str, list[str]]) -> list[Round]:
    """A clock that was set back left rounds with the same time. They are told apart by their order."""
    wide = {
        name: dict(zip(_numbered(tables[name].index.tolist()), tables[name].to_numpy().tolist(), strict=True))
        for name in _WIDE
    }
    keys = list(dict.fromkeys(key for rows in wide.values() for key in rows))
    if any(list(rows) != keys for rows in wide.values()):  # some table was edited
        keys.sort()
    places = {as_text(name): node for node, name in enumerate(columns["selected.csv"][1:])}
    statuses: dict[tuple[int, int], list[NodeStatus]] = {key: [] for key in keys}
    seen = Counter[tuple[int, str]]()
    for time_ms, name, volts, cause, agrees in tables["status.csv"].itertuples(name=None):
        if name in places and (key := (time_ms, seen[time_ms, name])) in statuses:
            statuses[key].append(NodeStatus(places[name], volts, cause, None if np.isnan(agrees) else bool(agrees)))
        seen[time_ms, name] += 1
    rounds = []
    for key in keys:
        selected, readings, estimates, std = (wide[n].get(key, [np.nan] * (len(columns[n]) - 1)) for n in _WIDE)
        rounds.append(Round(key[0], selected, readings, estimates, std, statuses[key]))
    return rounds


def _numbered(times_ms: list[int]) -> list[tuple[int, int]]:
    """Each with the number of times that it came before."""
    return list(zip(times_ms, pd.Series(times_ms).groupby(times_ms).cumcount().tolist(), strict=True))
