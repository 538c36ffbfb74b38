"""The users' CSV tables. Whatever is done to them, each ends up holding every round of the state, once.

The state notes how many rounds a table holds, and the mark of its file. Rows are appended only to a file that still has
that mark. Any other is compared with what it should hold. If an append was merely cut short, it is finished. If not,
the file is the user's work: it is moved to `edited/`, and the table is written anew. A table that cannot be written
waits for the next try.
"""

import math
import os
import zlib
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from sparsemote.live.fleet import Fleet
from sparsemote.live.roll import folder_ids, folder_quantities
from sparsemote.live.state import Round, State, date_of
from sparsemote.report.files import rows_text
from sparsemote.report.several import file_name

_MARKED_BYTES = 1 << 16
_NO_HEADER = -1  # as the rounds that a file holds
_PIECE_ROUNDS = 64  # no more of a table than this is ever in memory
_OF_LINKS = {"star": ["signal_dbm"], "direct": ["parent", "link_quality"]}  # the last columns of status.csv


def table_columns(fleet: Fleet) -> dict[str, list[str]]:
    """The header of each table, by file name."""
    ids, model, names = fleet.ids, fleet.deployment.model, [each.name for each in fleet.scenario.measured]
    samples = ids if model.is_field else list(map(str, range(model.samples)))
    rows_a_node = model.rows_a_node // len(names)
    rows = ids if rows_a_node == 1 else [f"{node}/{row}" for node in ids for row in range(rows_a_node)]
    headers = {"estimates": samples, "std": samples, "selected": ids, "readings": rows}
    if fleet.scenario.selection.watches:
        headers["lapsed"] = ids
    columns = {file_name(table, name, names): header for table, header in headers.items() for name in names}
    columns["status.csv"] = [
        "node",
        "battery_v",
        "reset_cause",
        "agrees",
        *_OF_LINKS.get(fleet.scenario.protocol.exchange, []),
    ]
    return {name: ["time", *header] for name, header in columns.items()}


class Tables:
    def __init__(self, state: State, say: Callable[[str], None]) -> None:
        self._state, self._say = state, say
        self._refused: set[str] = set()

    def outdate(self) -> None:
        """Rounds that are in the tables have changed."""
        for note in self._state.notes["tables"].values():
            note["rounds"] = None

    def take_back(self, kept: int) -> None:
        """The rounds after so many are about to change. Their rows are cut off at the next update."""
        for name, note in self._state.notes["tables"].items():
            if note["rounds"] is not None and note["rounds"] > kept:
                note["size"] -= sum(len(text) for _, text in self._pieces(name, kept, note["rounds"]))
                note["rounds"] = kept

    def update(self) -> None:
        """Bring the tables up to the state, which must have been committed."""
        for name in self._state.notes["columns"]:
            path = self._state.path.with_name(name)
            try:
                self._update(path)
            except OSError as error:
                if name not in self._refused:
                    self._say(f"Cannot write {path} ({error.strerror}). Its rows are kept, and added once that works.")
                self._refused.add(name)
                continue
            if name in self._refused:
                self._refused.remove(name)
                self._say(f"{path} is up to date again.")
        self._state.commit()

    def _update(self, path: Path) -> None:
        notes = self._state.notes["tables"]
        note = notes.get(path.name, {"rounds": None, "size": 0, "mark": None})
        untouched = path.exists() and _mark(path) == note["mark"]
        if untouched and note["rounds"] is not None:
            rounds, size = note["rounds"], note["size"]
        else:
            rounds, size = self._clear_way(path, note["size"], untouched)
        if rounds < self._state.count:
            with path.open("ab") as file:
                if file.tell() > size:
                    file.truncate(size)
                size += sum(file.write(text) for _, text in self._pieces(path.name, rounds))
                file.flush()
                if self._state.durable:
                    os.fsync(file.fileno())
        mark = _mark(path)
        notes[path.name] = {"rounds": self._state.count, "size": size, "mark": mark if mark[0] == size else None}

    def _clear_way(self, path: Path, written: int, untouched: bool) -> tuple[int, int]:
        """Leave no file, or one with which the table begins. Return the rounds and bytes of it that can stay."""
        if not path.exists():
            if written:
                self._say(f"{path} was gone. It is written anew, with all of its rows.")
        elif path.stat().st_size >= written and (sound := self._sound_part(path)):
            return sound
        elif untouched:
            path.unlink()
        else:
            copies = (path.parent / "edited" / f"{path.stem}-{number}.csv" for number in count(1))
            copy = next(copy for copy in copies if not copy.exists())
            copy.parent.mkdir(exist_ok=True)
            path.rename(copy)
            self._say(f"{path} was changed. That version is kept as {copy}, and the table is written anew.")
        return _NO_HEADER, 0

    def _sound_part(self, path: Path) -> tuple[int, int] | None:
        """None unless the table begins with the whole file."""
        rounds, size = _NO_HEADER, 0
        with path.open("rb") as file:
            for until, text in self._pieces(path.name, _NO_HEADER):
                if (present := file.read(len(text))) != text:
                    return (rounds, size) if text.startswith(present) else None
                rounds, size = until, size + len(text)
            return None if file.read(1) else (rounds, size)

    def _pieces(self, name: str, after: int, until: int | None = None) -> Iterator[tuple[int, bytes]]:
        """The text of those rounds, each piece with the number of its last."""
        until = self._state.count if until is None else until
        if after == _NO_HEADER:
            yield 0, rows_text([self._state.notes["columns"][name]]).encode()
        for first in range(max(after, 0), until, _PIECE_ROUNDS):
            last = min(first + _PIECE_ROUNDS, until)
            rows = (row for round_ in self._state.rounds(first, last) for row in self._rows(name, round_))
            yield last, rows_text(rows).encode()

    def _rows(self, name: str, round_: Round) -> list[list[object]]:
        time, columns = date_of(round_.time_ms), self._state.notes["columns"]
        if name != "status.csv":
            table, _, quantity = name.removesuffix(".csv").partition("-")
            names = folder_quantities(self._state)
            cells = slice(names.index(quantity), None, len(names)) if quantity else slice(None)
            row = [time, *getattr(round_, table)[cells]]
            return [row + [math.nan] * (len(columns[name]) - len(row))]  # for nodes that have left
        ids, rows = folder_ids(self._state), []
        for each in round_.statuses:
            agrees = "" if each.agrees is None else int(each.agrees)
            named = vars(each) | {"time": time, "node": ids[each.node], "agrees": agrees}
            named["parent"] = each.parent_name(ids)
            rows.append([named[column] for column in columns[name]])
        return rows


def _mark(path: Path) -> list[int]:
    """Some file systems keep times to 2 s only. So the start of the file, with its header, is checked as well."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        return [status.st_size, status.st_mtime_ns, zlib.crc32(file.read(_MARKED_BYTES))]
