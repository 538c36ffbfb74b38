"""The sink's own file, which holds all that a restart needs: every round so far, and notes on where things stand.

It is an SQLite database. Changes count from `commit` on, all of them or none, wherever the program is killed. A round
costs the same to add however many came before it. One thread changes it, and any may call `rounds` and `time_ms`.
"""

import json
import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import starmap
from pathlib import Path
from threading import RLock
from typing import Any

from sparsemote.errors import InputError
from sparsemote.sink.station import NodeStatus
from sparsemote.tracking.model import Standing

STATE_FILE = "sink.db"
STATE_FORMAT = 3  # format 1 was sink.json, and the rounds of format 2 end with their statuses or standings
_BATCH = 16  # rounds that are fetched at once
EPOCH = datetime.fromtimestamp(0, UTC)


def date_of(time_ms: int) -> datetime:
    return EPOCH + timedelta(milliseconds=time_ms)


@dataclass(frozen=True)
class Round:
    """A round that has ended. What is not known is NaN."""

    time_ms: int  # Unix time of its start
    selected: list[float]  # 1 for a node that was asked
    readings: list[float]  # a row of the model
    estimates: list[float]  # a sample
    std: list[float]
    statuses: list[NodeStatus] = field(default_factory=list)
    standings: list[float] = field(default_factory=list)  # a `Standing` for each reading, if the nodes watch
    alarms: dict[str, dict[str, float]] = field(
        default_factory=dict
    )  # by quantity and node id, the reading that began it
    late: list[str] = field(default_factory=list)  # node ids
    low: list[str] = field(default_factory=list)

    @property
    def lapsed(self) -> list[float]:
        return [each if math.isnan(each) else int(each > Standing.QUIET) for each in self.standings]


def _text(round_: Round) -> str:
    statuses = [list(vars(status).values()) for status in round_.statuses]
    _, *parts = (vars(round_) | {"statuses": statuses}).values()
    return json.dumps(parts, separators=(",", ":"))


def _round(time_ms: int, text: str) -> Round:
    selected, readings, estimates, std, statuses, *rest = json.loads(text)
    return Round(time_ms, selected, readings, estimates, std, [NodeStatus(*cells) for cells in statuses], *rest)


class State:
    def __init__(self, folder: Path, durable: bool = True) -> None:
        """Open the folder's, or begin one. Nobody else can until `close`, or until this process ends.

        Unless it is `durable`, a commit does not wait for the disk: it outlasts a kill, but not a power cut.
        """
        self.durable = durable
        self.path = folder / STATE_FILE
        self.notes: dict[str, Any] = {}  # as JSON can hold them; empty in a new file
        self.count = 0  # of the rounds, which are numbered from 1
        self.committed = 0  # of those
        self._turn = RLock()  # at the connection
        with self._explaining():
            folder.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=0, check_same_thread=False)
            try:
                self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
                if not durable:
                    self._db.execute("PRAGMA synchronous = OFF")
                self.revert()
            except BaseException:
                self._db.close()
                raise

    def revert(self) -> None:
        """Go back to the last commit."""
        with self._explaining():
            self._db.rollback()
        self._sql("BEGIN EXCLUSIVE")
        [(known,)] = self._sql("PRAGMA user_version")
        if known > STATE_FORMAT:
            raise InputError(f"{self.path} was written by a later sparsemote: upgrade, or choose another folder")
        if not known:
            self._sql("CREATE TABLE notes (json TEXT NOT NULL)")
            self._sql("INSERT INTO notes VALUES ('{}')")
            self._sql("CREATE TABLE rounds (number INTEGER PRIMARY KEY, time_ms INTEGER NOT NULL, json TEXT NOT NULL)")
        if known < STATE_FORMAT:
            self._sql(f"PRAGMA user_version = {STATE_FORMAT}")
        self.notes = json.loads(self._sql("SELECT json FROM notes")[0][0])
        self.count = self.committed = self._sql("SELECT max(number) FROM rounds")[0][0] or 0

    def commit(self) -> None:
        self._sql("UPDATE notes SET json = ?", json.dumps(self.notes))
        with self._explaining():
            self._db.commit()
        self.committed = self.count

    def close(self) -> None:
        """A file to which nothing was ever committed is removed."""
        with self._turn:
            self._db.close()
        if self.path.exists() and not self.path.stat().st_size:
            self.path.unlink()

    def add(self, round_: Round) -> None:
        self.count += 1
        self._sql("INSERT INTO rounds VALUES (?, ?, ?)", self.count, round_.time_ms, _text(round_))

    def rewrite(self, changed: Callable[[Round], Round]) -> None:
        """Every round, but for its time."""
        for number in range(1, self.count + 1):
            [stored] = self._sql("SELECT time_ms, json FROM rounds WHERE number = ?", number)
            self._sql("UPDATE rounds SET json = ? WHERE number = ?", _text(changed(_round(*stored))), number)

    def rounds(self, after: int = 0, until: int | None = None) -> Iterator[Round]:
        """Those after the first number, up to and with the second."""
        until = self.count if until is None else until
        for first in range(max(after, 0) + 1, until + 1, _BATCH):
            last = min(first + _BATCH - 1, until)
            yield from starmap(
                _round, self._sql("SELECT time_ms, json FROM rounds WHERE number BETWEEN ? AND ?", first, last)
            )

    def time_ms(self, number: int) -> int:
        """Of that round, or 0 if there is none."""
        found = self._sql("SELECT time_ms FROM rounds WHERE number = ?", number)
        return int(found[0][0]) if found else 0

    def move(self, after: int, shift_ms: int) -> None:
        """Add this to the times of the later rounds."""
        self._sql("UPDATE rounds SET time_ms = time_ms + ? WHERE number > ?", shift_ms, after)

    def _sql(self, statement: str, *values: object) -> list[Any]:
        with self._explaining():
            return self._db.execute(statement, values).fetchall()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            with self._turn:
                yield
        except OSError as error:
            raise InputError(f"cannot write to {self.path.parent}: {error.strerror}") from None
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError(
                    f"another sink or program is using {self.path}: stop it, or choose another folder"
                ) from None
            raise InputError(f"cannot use {self.path} ({error}): put that right, or choose another folder") from None
