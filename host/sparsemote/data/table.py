"""Columns of cells that remember their lines, and the numbers in those cells."""

import difflib
import logging
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import filterfalse, islice
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemote.errors import InputError, some

MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--"})
# What a portal or a spreadsheet writes for no reading. Unlike the above, these are pointed out.
_NO_READING = re.compile(
    r"(?i:unavailable|unknown|undefined|missing|no ?data|n\.a\.|#[^\W\d][\w/]*[!?]|#(nv|n/[bdv])|(err|fehler):\d+)"
    r"|MM|-{3,}|[\N{EN DASH}\N{EM DASH}]|#{3,}|\*{3,}"
)
LEAST_NUMBERS = 10  # Among fewer, a word may as well show that the column is misunderstood.
FIXED_DECIMALS_CELLS = 20  # This many different cells, all like 21.375, were printed with three decimals.

_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")

_remarks: ContextVar[dict[str, dict[str, None]] | None] = ContextVar("remarks", default=None)  # and their sources

_CELLS_AT_ONCE = 10_000  # which stay in the processor's cache

Cells = NDArray[np.object_]
Mask = NDArray[np.bool_]
Codes = NDArray[np.intp]  # each row's place in a list of ids or other cells


class NoReadingsError(InputError):
    """A table lacks rows, or what was asked for. Among several, such a one is left out."""


@dataclass(frozen=True)
class Table:
    """Rows and columns count from 0. A column holds stripped text or, from a DataFrame, numbers."""

    source: str
    header: list[str]  # "1", "2" and so on if the file has none
    columns: list[NDArray[Any]]
    lines: NDArray[np.int64]  # each row's line in the file, or its position in the DataFrame
    header_line: int | None = None
    separator: str | None = None  # None for a DataFrame
    headings: list[list[str]] = field(default_factory=list)  # the other rows of the header, from the top
    units: list[str] = field(default_factory=list)  # the one of those that follows the names, if any
    title: list[str] = field(default_factory=list)  # the lines above the header
    name: str = ""  # what tells it from the other tables of its file
    _coded: dict[int, tuple[Codes, Cells]] = field(default_factory=dict, init=False, repr=False)
    _samples: dict[int, list[str]] = field(default_factory=dict, init=False, repr=False)

    @property
    def has_header(self) -> bool:
        return self.header_line is not None or self.separator is None

    def place(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.lines[row]}"

    def header_error(self, problem: str) -> InputError:
        return InputError(f"{self.source}{f', line {self.header_line}' if self.header_line else ''}: {problem}")

    def cell_error(self, row: int, column: int, problem: str) -> InputError:
        name = repr(self.header[column]) if self.header[column] else column + 1
        cell = str(self.columns[column][row])
        return InputError(f"{self.source}, {self.place(row)}, column {name}: {cell!r:.60} {problem}")

    def require(self, valid: NDArray[np.bool_], columns: Sequence[int], problem: str) -> None:
        """Refuse the first cell that is not `valid`, an array with an entry for each row of each of `columns`."""
        if not valid.all():
            row, place = divmod(int(valid.argmin()), len(columns))
            raise self.cell_error(row, columns[place], problem)

    def require_unique(self, keys: pd.Index, column: int, remedy: str) -> None:
        if keys.has_duplicates:
            codes = keys.factorize()[0]
            row = int(keys.duplicated().argmax())
            raise self.cell_error(row, column, f"repeats {self.place(int((codes == codes[row]).argmax()))}; {remedy}")

    def take(self, rows: slice | NDArray[np.bool_]) -> Self:
        return replace(self, columns=[column[rows] for column in self.columns], lines=self.lines[rows])

    def with_column(self, column: int, cells: Cells) -> Self:
        return replace(self, columns=[*self.columns[:column], cells, *self.columns[column + 1 :]])

    def with_further_column(self, name: str, cells: Cells) -> Self:
        headings, units = [[*row, ""] for row in self.headings], [*self.units, ""] if self.units else []
        return replace(
            self, header=[*self.header, name], columns=[*self.columns, cells], headings=headings, units=units
        )

    def unit(self, column: int) -> str:
        return self.units[column] if self.units else ""

    def find_columns(self, spellings: Mapping[str, str], required: Sequence[str]) -> dict[str, int]:
        """Where the named columns are, in any letter case. A near miss is refused, so that no typo drops one.

        `spellings` gives each name's other spellings, the preferred ones first, between spaces.
        """
        names = [re.sub(r"[\W_]+", "_", name.lower()).strip("_") for name in self.header]
        found = {}
        for name, others in spellings.items():
            if spelling := next((other for other in [name, *others.split()] if other in names), None):
                found[name] = names.index(spelling)
                if names.count(spelling) > 1:
                    raise self.header_error(f"column {self.header[found[name]]!r} appears twice; keep one")
        absent = [name for name in spellings if name not in found]
        for column, name in enumerate(names):
            close = [other for other in absent if name.startswith(other if len(other) > 3 else f"{other}_")]
            close = close or difflib.get_close_matches(name, absent, cutoff=0.75)
            if close and column not in found.values() and name != "state":  # a word of its own, not "start"
                raise self.header_error(
                    f"column {self.header[column]!r} looks like {close[0]!r}; "
                    "spell it so, or rename it if it is something else"
                )
        if lacking := [name for name in required if name in absent]:
            raise self.header_error(
                f"no column {lacking[0]!r} in {self.header!r:.80}; the header must name {', '.join(required)}"
            )
        return found

    def text(self, column: int, rows: slice = slice(None)) -> Cells:
        cells = self.columns[column][rows]
        if cells.dtype == object:
            return cells
        codes, values = pd.factorize(cells)
        return np.array([*(str(value).removesuffix(".0") for value in values), ""], dtype=object)[codes]

    def coded(self, column: int) -> tuple[Codes, Cells]:
        """Each row's place among the column's different cells, and those cells. Both are kept for the next call."""
        if column not in self._coded:
            self._coded[column] = pd.factorize(self.text(column))
        return self._coded[column]

    def sample(self, column: int) -> list[str]:
        """Some different cells from all along a column, none of them missing."""
        if column not in self._samples:
            cells = pd.unique(self.text(column, slice(None, None, len(self.lines) // 50 + 1)))
            if len(found := list(filterfalse(is_missing, cells))) < 2:
                found = list(islice(filterfalse(is_missing, self.coded(column)[1]), 100))
            self._samples[column] = found
        return self._samples[column]

    def ids(self, column: int) -> Cells:
        codes, ids = self.coded(column)
        self.require((ids != "")[codes], [column], "is empty; give a node id")
        return self.text(column)

    def numbers(self, columns: Sequence[int]) -> NDArray[np.float64]:
        values = self.numbers_or_gaps(columns, [], "write it with no unit or thousands mark")
        self.require(~np.isnan(values), columns, "is not a number; this column needs one in every row")
        return values

    def numbers_or_gaps(
        self, columns: Sequence[int], missing: Sequence[str], remedy: str, *, any_word: bool = False
    ) -> NDArray[np.float64]:
        """A (rows, columns) array. The columns are read together because they share one decimal mark.

        With `any_word`, a cell with no digit is a gap too, in a column that is clearly one of numbers.
        """
        if not missing and (plain := self._plain_numbers(columns)) is not None:
            return plain
        values = np.empty((len(columns), len(self.lines)))
        markers = {marker.strip().lower() for marker in missing}
        blanks = [number for number in map(to_number, markers) if math.isfinite(number)]
        spelled: list[str] = []
        said: set[str] = set()
        for place, column in enumerate(columns):
            if self.columns[column].dtype != object:
                values[place] = self.columns[column]
                continue
            codes, cells = pd.factorize(self.columns[column])
            numbers = to_numbers(cells)
            odd = ~np.isfinite(numbers)
            numbers[odd] = [math.nan if cell.lower() in markers else to_number(cell) for cell in cells[odd]]
            if any_word and np.isfinite(numbers)[codes].sum() >= max(LEAST_NUMBERS, np.isinf(numbers)[codes].sum()):
                numbers[odd] = np.where([any(map(str.isdigit, cell)) for cell in cells[odd]], numbers[odd], np.nan)
            said.update(cell for cell in cells[np.isnan(numbers)] if cell.lower() not in MISSING | markers)
            values[place] = numbers[codes]
            spelled.extend(cells[np.isfinite(numbers) & ~np.isin(numbers, blanks)])
        values[np.isin(values, blanks)] = np.nan
        self.require(~np.isinf(values.T), columns, f"is not a finite number; {remedy}")
        self._check_decimal_mark(columns, spelled)
        if said:
            warn(self.source, f"{some(sorted(said))} is taken for no reading")
        return values.T

    def _plain_numbers(self, columns: Sequence[int]) -> NDArray[np.float64] | None:
        """If every cell is empty or a plain number. They are taken by rows, as they lie in memory."""
        parts = [self.columns[column] for column in columns]
        if self.separator == ";" or len(parts) < 2 or any(part.dtype != object for part in parts):
            return None
        values, rows = np.empty((len(self.lines), len(parts))), max(_CELLS_AT_ONCE // len(parts), 100)
        for first in range(0, len(values), rows):
            cells = np.column_stack([part[first : first + rows] for part in parts]).ravel()
            numbers = to_numbers(cells)
            if "," in "".join(cells.tolist()) or any(cells[~np.isfinite(numbers)]):
                return None
            values[first : first + rows] = numbers.reshape(-1, len(parts))
        return values

    def _check_decimal_mark(self, columns: Sequence[int], cells: list[str]) -> None:
        usual, unusual = ",." if self.separator == ";" else ".,"
        if unusual not in "".join(cells):
            return
        marked = [cell for cell in cells if unusual in cell]
        if not (any(usual in cell for cell in cells) or all(map(_MAYBE_THOUSANDS.fullmatch, marked))):
            return
        if len(marked) == len(cells) >= FIXED_DECIMALS_CELLS:
            warn(self.source, f"the {unusual!r} in {marked[0]} is read as a decimal mark, not as a mark of thousands")
            return
        self.require(
            np.column_stack([self.text(column) != marked[0] for column in columns]),
            columns,
            f"is ambiguous: its {unusual!r} may mark thousands; use {usual!r} for decimals and no other mark",
        )


def warn(source: str, remark: str) -> None:
    """For what was left out or assumed. Unless the caller sets up logging, it goes to standard error."""
    if (remarks := _remarks.get()) is None:
        logging.getLogger("sparsemote.data").warning("%s: %s", source, remark)
    else:
        remarks.setdefault(remark, {})[source] = None


@contextmanager
def remarks_merged() -> Iterator[None]:
    """What holds for many files is said once, at the end."""
    remarks: dict[str, dict[str, None]] = {}
    token = _remarks.set(remarks)
    try:
        yield
    finally:
        _remarks.reset(token)
        for remark, (first, *others) in remarks.items():
            warn(f"{first} and {len(others)} more" if others else first, remark)


def to_number(cell: str) -> float:
    """NaN for a missing value; infinity for whatever else is not a finite number."""
    try:
        return math.inf if "_" in cell else float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan if is_missing(cell) else math.inf


def to_numbers(cells: Cells) -> NDArray[np.float64]:
    """As `to_number`, which takes twice as long where the cells are plain."""
    numbers, filled = np.full(len(cells), np.nan), cells != ""
    with suppress(ValueError):
        if "_" not in "".join(cells.tolist()):
            numbers[filled] = cells[filled].astype(np.float64)
            return numbers
    return np.fromiter(map(to_number, cells), np.float64, len(cells))


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING or bool(_NO_READING.fullmatch(cell))


def is_number(cell: str) -> bool:
    return math.isfinite(to_number(cell))
