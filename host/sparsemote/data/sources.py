"""A delimited text file, a workbook or a DataFrame, as tables."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from sparsemote.data import words
from sparsemote.data.bodies import HEAD_ROWS, split_tables
from sparsemote.data.dates import DATE
from sparsemote.data.headers import Row
from sparsemote.data.table import Table, warn
from sparsemote.data.text import decode, read_bytes
from sparsemote.errors import InputError, some

MAX_FILE_BYTES = 200_000_000
SAMPLE_ROWS = 200  # The separator is found in this many rows.
FRAME_INDEX = "index"  # the last column, made of a DataFrame's unnamed index

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # Some loggers call a text file .xls, so its name is no guide.
_OTHER_SPACES = frozenset(filter(str.isspace, map(chr, range(0x3001)))).difference(" \n\r")
# Between spaces, AM/PM and a zone belong to the clock before them; the clock may belong to the date before it.
_CLOCK = r"\d\d?:\d\d\S*(?: [AP]M\b)?(?: UTC\b| [+-]\d\d:\d\d)?"
_CLOCK_APART = rf'"[^"]*"|{_CLOCK}|\S+'
_CLOCK_JOINED = rf'"[^"]*"|\S+(?: {_CLOCK})?'

Sheets = dict[str, Iterator[Row]]  # A text file is one sheet, with no name.


def read_table(source: Path | pd.DataFrame, sheet: str = "") -> Table:
    """The one table of a file, with at least one row. Of a workbook, that of `sheet`, or else of its first sheet."""
    if isinstance(source, pd.DataFrame):
        return _frame_table(source)
    sheets, separator = read_sheets(source)
    name = next((name for name in sheets if name.lower() == sheet), next(iter(sheets)))
    if len(sheets) > 1 and name.lower() != sheet:
        warn(str(source), f"of the sheets {some(list(sheets))} the first is read, as none is named {sheet!r}")
    return split_tables(_place(source, name), sheets[name], separator, timed=False)[0]


def read_timed_tables(source: Path | pd.DataFrame, sheet: str | None) -> list[Table]:
    """The tables of a readings file. Of a workbook, those of `sheet`, or else of every sheet that has one."""
    if isinstance(source, pd.DataFrame):
        return [_frame_table(source)]
    sheets, separator = read_sheets(source)
    if sheet and "" not in sheets:
        if not (names := [name for name in sheets if name.lower() == sheet.lower()]):
            raise InputError(f"{source} has no sheet {sheet!r}; its sheets are {some(list(sheets))}")
        sheets = {names[0]: sheets[names[0]]}
    elif len(sheets) > 1:
        sheets = _sheets_of_readings(source, sheets)
    return [
        replace(table, name=name) if len(sheets) > 1 else table
        for name, rows in sheets.items()
        for table in split_tables(_place(source, name), rows, separator, timed=True)
    ]


def _place(path: Path, sheet: str) -> str:
    return f"{path}, sheet {sheet!r}" if sheet else str(path)


def _sheets_of_readings(path: Path, sheets: Sheets) -> Sheets:
    """Beside sheets in which most rows have a date, the others hold notes, and very short ones a summary."""
    rows = {name: list(sheet) for name, sheet in sheets.items()}
    names = [name for name in rows if not words.NOT_A_LOGGER.fullmatch(name)] or list(rows)
    tails = {name: [row for _, row in rows[name][-SAMPLE_ROWS:]] for name in names}
    counts = {name: sum(any(map(DATE.fullmatch, row)) for row in tail) for name, tail in tails.items()}
    few = min(10, max(counts.values()) / 5)
    dated = [name for name, count in counts.items() if 2 * count > len(tails[name]) and count >= few]
    if others := [name for name in rows if name not in (dated or names)]:
        warn(str(path), f"sheet {some(others)} is not a table of readings and is left out")
    return {name: iter(rows[name]) for name in dated or names}


def read_sheets(path: Path) -> tuple[Sheets, str]:
    """At least one sheet, and the separator of their cells."""
    raw = read_bytes(path, MAX_FILE_BYTES)
    if raw.startswith(_WORKBOOK_MARKS):
        return _workbook_sheets(path, raw) or {"": iter([])}, ","
    text = unicodedata.normalize("NFC", decode(raw, path))
    separator = _find_separator(text)
    return {"": _split_at_spaces(text) if separator == " " else _split(path, text, separator)}, separator


def _workbook_sheets(path: Path, raw: bytes) -> Sheets:
    """Those that are shown and hold anything."""
    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        for name in [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]:
            cells: list[list[Any]] = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            rows = [(line, list(map(_cell_text, row))) for line, row in enumerate(cells, 1)]
            if rows := [(line, row) for line, row in rows if any(row)]:
                sheets[name] = iter(rows)
    except CalamineError as error:
        raise InputError(
            f"{path} is not a text file, nor a workbook that can be read ({error}); save it as CSV"
        ) from None
    return sheets


def _cell_text(cell: object) -> str:
    if isinstance(cell, datetime):  # stored as a fraction of a day, which is rarely exact
        return (cell + timedelta(microseconds=500)).isoformat(" ", "milliseconds").removesuffix(".000")
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return unicodedata.normalize("NFC", cell.value if isinstance(cell, CellError) else str(cell)).strip()


def _frame_table(frame: pd.DataFrame) -> Table:
    if not len(frame):
        raise InputError("the DataFrame has no rows")
    if frame.columns.nlevels > 1:
        raise InputError("the DataFrame has several levels of columns; select one quantity, with a column a node")
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    levels = [level for level in levels if level.name is None or level.name not in frame.columns]
    names = [*frame.columns, *(FRAME_INDEX if level.name is None else level.name for level in levels)]
    columns = [_frame_column(series) for _, series in frame.items()] + [_frame_column(level) for level in levels]
    return Table("the DataFrame", [str(name).strip() for name in names], columns, np.arange(len(frame)))


def _frame_column(column: "pd.Series[Any] | pd.Index") -> NDArray[Any]:
    if column.dtype.kind in "iuf":
        return column.to_numpy(np.float64, na_value=np.nan) if column.hasnans else np.asarray(column.to_numpy())
    codes, values = pd.factorize(column)
    return np.array([*(cell.strip() for cell in values.astype(str)), ""], dtype=object)[codes]


def _find_separator(text: str) -> str:
    """The first that most lines below the title hold. A comma comes late because it may be a decimal mark."""
    filled = filter(str.strip, io.StringIO(text[: 10**7], None))
    rows = chain(islice(filled, 1), filterfalse(re.compile(r"#(?!\d)").match, filled))
    lines: list[str] = []
    for line in islice(rows, HEAD_ROWS):  # A long preamble may have separators of its own.
        lines.append(line)
        if line.lstrip('"')[:1].isdigit():
            lines = [*lines[-6:], *islice(rows, SAMPLE_ROWS)]
            break
    lines = [re.sub(r'"[^"]*"', "q", line) for line in lines[:SAMPLE_ROWS]]
    only_decimal_commas = not any(re.search(r"\D,|,\D|[.:]\d+,|,\d+[.,]", line) for line in lines)
    for separator in "\t;|" if only_decimal_commas else "\t;|,":
        having = [separator in line for line in lines]
        if sum(having) > 1 and 2 * sum(having) > len(having) - having.index(True):
            return separator
    return " " if any(len(line.split()) > 1 for line in lines[-1:]) else ","


def _split(path: Path, text: str, separator: str) -> Iterator[Row]:
    if '" ' in text:  # The csv module allows padding before a quoted cell but not after it.
        text = re.sub(rf'(?<!")" +(?=[{separator}\r\n]|$)', '"', text)
    # Strict, or an unclosed quote would swallow the rows below it.
    reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True, strict=True)
    # Most files have nothing to strip, and stripping each cell takes as long as splitting.
    padded = any(space in text for space in _OTHER_SPACES.difference(separator))
    padded = padded or bool(re.search(rf' (?:[{separator}\r\n"]|\Z|(?<=" ))', text))
    line = 1
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row)) if padded or reader.line_num > line else row):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; check the quotation marks") from error


def _split_at_spaces(text: str) -> Iterator[Row]:
    """Spaces in a run are one separator, unless the row is then short and is whole with empty cells between them."""
    lines = [(number, line.rstrip("\n")) for number, line in enumerate(io.StringIO(text, None), 1) if line.strip()]
    sample = [line for _, line in lines[:: len(lines) // SAMPLE_ROWS + 1]]
    sample = [line for line in sample[len(sample) // 2 :] if re.match(r"(?!#\D).*\d", line)] or sample
    cells = (_CLOCK_APART, _CLOCK_JOINED)
    apart, joined = (max(len(re.findall(cell, line)) for line in sample) for cell in cells)
    unclocked = [line.removeprefix("# ") for _, line in lines[:SAMPLE_ROWS] if not re.search(_CLOCK, line)]
    headings = {len(re.findall(_CLOCK_APART, line)) for line in unclocked}
    pattern, width = (_CLOCK_JOINED, joined) if joined in headings and apart not in headings else (_CLOCK_APART, apart)
    cell, cell_or_gap = re.compile(pattern), re.compile(f"{pattern}|(?<= )(?= |$)")
    for number, line in lines:
        row = cell.findall(line)
        if len(row) < width and len(gapped := cell_or_gap.findall(line)) == width:
            row = gapped
        if any(row := [cell.strip('"').strip() for cell in row] if '"' in line else row):
            yield number, row
