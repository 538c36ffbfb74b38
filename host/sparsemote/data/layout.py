"""Which columns of a readings table hold the time, the node ids and the readings."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from sparsemote.data import words
from sparsemote.data.dates import CLOCK, DATE, as_numbers
from sparsemote.data.options import ReadOptions, option
from sparsemote.data.sources import FRAME_INDEX
from sparsemote.data.table import MISSING, Codes, NoReadingsError, Table, is_number, to_number, warn
from sparsemote.data.words import plain
from sparsemote.errors import InputError, some

LEAST_ROWS_A_NODE = 10  # Whole numbers that repeat this often may be ids.

# Also with marks of thousands or a unit, so that such a column is refused and not left out.
_FIGURE = re.compile(r"\W?[\d.,]+([\s']\d{3}[\d.,]*)*(e\W?\d+)? ?\S{0,4}", re.IGNORECASE)


class UnclearColumnError(InputError):
    """Its message asks for the column of readings."""


def require_names(table: Table, options: ReadOptions) -> None:
    if not table.has_header and not options.node_column and not options.columns:
        row = ", ".join(f"{column + 1} = {cells[0]:.30}" for column, cells in enumerate(table.columns[:12]))
        raise table.header_error(
            f"there is no header, and the columns begin {row}. If a row is one node's reading, pass "
            f"{option('node_column', 'N')} and {option('value_column', 'N')}; "
            f"if each column is a node, pass {option('columns', repr('*'))}"
        )


def matching(names: Sequence[str], wanted: str) -> list[int]:
    """The places of the names that are `wanted`, or else fit it as a pattern, or else are it but for a unit."""
    if exact := [place for place, name in enumerate(names) if name == wanted]:
        return exact
    for pattern in (wanted.lower().replace("[", "[[]"), wanted.lower()):  # A bracket more often holds a unit.
        if found := [place for place, name in enumerate(names) if fnmatchcase(name.lower(), pattern)]:
            return found
    found = [place for place, name in enumerate(names) if plain(name) == plain(wanted).lstrip("#") != ""]
    return found if len(found) == 1 and not re.search(r"[*?(\[,]|^\W*\d", wanted) else []


def _header_rows(table: Table) -> list[list[str]]:
    """The names, the other rows, and the names joined to the row that tells most columns apart."""
    other = max(table.headings, key=lambda row: len(set(row[1:])), default=[""] * len(table.header))
    both = [f"{one} {name}".strip() for one, name in zip(other, table.header, strict=True)]
    return [table.header, *table.headings, both]


def matching_columns(table: Table, wanted: str) -> list[int]:
    return next(filter(None, (matching(row, wanted) for row in _header_rows(table))), [])


def naming_row(table: Table, columns: list[int]) -> list[str]:
    """The first row of the header that tells the columns apart."""
    for row in _header_rows(table):
        names = [row[column] for column in columns]
        if len(set(names)) == len(names) and (row is table.header or all(names)):
            return row
    return table.header


def numbered_or_matching(table: Table, wanted: str) -> list[int]:
    if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(table.header):
        return [int(wanted) - 1]
    return matching_columns(table, wanted)


def heads_several(table: Table, wanted: str, times: pd.Index) -> bool:
    """Whether it is a word in several headers of a wide table, as Humidity is in "north Humidity (%)"."""
    word = re.compile(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])", re.IGNORECASE)
    names = [table.header[column] for column in matching_columns(table, f"*{wanted}*")]
    return len(names) > 1 and not (wanted.isdecimal() or _mostly_repeat(times)) and all(map(word.search, names))


def named_column(table: Table, key: str, wanted: str) -> int:
    if len(found := numbered_or_matching(table, wanted)) != 1:
        problem = f"fits {len(found)} columns" if found else "is not a column"
        raise table.header_error(
            f"{option(key)} is {wanted!r}, which {problem}; give a number from 1, or one of {some(table.header)}"
        )
    return found[0]


def _typical_row(table: Table) -> list[str]:
    """The first row, unless it has no date and a later one has."""
    rows = [
        [table.text(column, slice(row, row + 1))[0] for column in range(len(table.header))]
        for row in sorted({0, len(table.lines) // 2, 3 * len(table.lines) // 4})
    ]
    return next((row for row in rows if any(map(DATE.fullmatch, row))), rows[0])


def _calendar_columns(names: list[str]) -> list[int]:
    """Year, month, day and so on, as far as they go. A second "mm" is the minute."""
    columns: list[int] = []
    for part, spellings in words.CALENDAR.items():
        found = [column for column, name in enumerate(names) if spellings.fullmatch(name) and column not in columns]
        # "min" and "sec" are also readings, so a short name counts only beside the part before it.
        found = [column for column in found if names[column] == part or len(columns) < 3 or column == columns[-1] + 1]
        if not found:
            break
        columns.append(min(found, key=lambda column: names[column] != part))
    return columns


def _dated_column(table: Table, dated: list[int], headed: list[int], cells: list[str]) -> int:
    """Of several, copies and those that only give the span of the export are passed over."""
    if table.separator is None and dated[-1] == len(table.header) - 1:  # a DataFrame's own index
        return dated[-1]
    if len(dated) > 1:
        dated = dated[:1] + [other for other in dated if (table.columns[other] != table.columns[dated[0]]).any()]
        varying = [column for column in dated if len(table.sample(column)) > 1]
        dated = varying or [column for column in dated if column in headed] or dated
    if dated[-1] - dated[0] >= len(dated):
        choices = some([table.header[column] for column in dated])
        raise table.header_error(f"columns {choices} all hold times; pass {option('time_column')} with one")
    return max(dated, key=lambda column: ":" in cells[column])


def find_time(table: Table, options: ReadOptions) -> tuple[Table, list[int]]:
    """The columns that give the time, and the table with all of the time in the first of them."""
    names, typical = [plain(name) for name in table.header], _typical_row(table)
    dated = [column for column, cell in enumerate(typical) if DATE.fullmatch(cell)]
    # After a date, 18.00.00 is a clock.
    clocks = [column for column, cell in enumerate(typical) if CLOCK.fullmatch(cell) and [column] != dated[:1]]
    dated = [column for column in dated if column not in clocks]
    headed = [column for column, name in enumerate(names) if words.TIME.fullmatch(name) or (column, name) == (0, "t")]
    if options.time_column:
        time = named_column(table, "time_column", options.time_column)
        if time - 1 in dated and time in clocks:
            time -= 1
    elif dated:
        time = _dated_column(table, dated, headed, typical)
    elif len(parts := _calendar_columns(names)) >= 3:
        fields = table.numbers_or_gaps(parts, [], "write it in figures", any_word=True)
        fields = np.pad(fields, ((0, 0), (0, len(words.CALENDAR) - len(parts))))
        fields[:, 0] += np.select([fields[:, 0] < 69, fields[:, 0] < 100], [2000, 1900])  # as POSIX has it
        stamps = ["{:04g}-{:02g}-{:02g} {:02g}:{:02g}:{:02g}".format(*row) for row in fields]
        return table.with_column(parts[0], np.array(stamps, dtype=object)), parts
    else:
        time = headed[0] if headed else len(names) - 1 if table.separator is None else 0
        if not headed and words.NODE.fullmatch(names[time]):
            raise table.header_error(
                f"the first column is {table.header[0]!r}, and none holds dates; a table has a row a time, "
                f"so turn it round or pass {option('time_column')}"
            )
    if time not in dated and not re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", typical[time]):
        return table, [time]
    named = [column for column, name in enumerate(names) if words.CLOCK.fullmatch(name) and column != time]
    return _with_clock(table, time, clocks or [column for column in named if _clock_figures(table.sample(column))])


def _with_clock(table: Table, time: int, clocks: list[int]) -> tuple[Table, list[int]]:
    """A column of days takes its clock from the nearest of `clocks`."""
    if not clocks:
        return table, [time]
    codes, written = table.coded(time)
    days = [re.sub(r"[T ]0?0:00(:00)?$", "", cell) for cell in written]  # A spreadsheet adds midnight to a date.
    if any(":" in day for day in days if DATE.fullmatch(day)):
        return table, [time]
    clock = min(clocks, key=lambda column: abs(column - time - 0.5))
    cells = table.text(clock)
    if figures := _clock_figures(table.sample(clock)):
        cells = np.array([cell.zfill(figures).ljust(4, "0") if cell else "" for cell in cells], dtype=object)
    return table.with_column(time, np.array(days, dtype=object)[codes] + " " + cells), [time, clock]


def _clock_figures(cells: list[str]) -> int:
    """2 if the cells are hours, 4 if they are such as 930 for 09:30, or else 0."""
    clocks = {2: r"[01]?\d|2[0-4]", 4: r"([01]?\d|2[0-4])?[0-5]\d|0"}
    fitting = (figures for figures, clock in clocks.items() if all(re.fullmatch(clock, cell) for cell in cells))
    return next(fitting, 0) if len(cells) > 1 else 0


def find_node_column(
    table: Table, options: ReadOptions, rest: list[int], times: pd.Index, one_of_several: bool
) -> int | None:
    """The node ids of a long table; None for a wide one. Among several tables, one may well have a single node."""
    if options.node_column:
        return named_column(table, "node_column", options.node_column)
    asked = numbered_or_matching(table, options.value_column) if options.value_column else []
    reasons = {column: why_not_readings(table, column) for column in rest}
    figures = [column for column in rest if not reasons[column]]
    names = {column: plain(table.header[column]) for column in rest if column not in asked}
    constant = []
    for column in sorted(names, key=lambda column: not words.NODE.fullmatch(names[column])):
        usual, others = words.NODE.fullmatch(names[column]), set(figures) - {column}
        if not (usual or words.MAYBE_NODE.fullmatch(names[column])) or not others:
            continue
        numbers = list(filter(is_number, table.sample(column)))
        if not all(cell.lstrip("+-").isdecimal() for cell in numbers):
            continue
        (codes, ids), numeric = table.coded(column), numbers and reasons[column] != "text"
        telling = not numeric or (usual and names[column] != "id")  # Other numbers may count or rate the rows.
        if len(ids) == 1:
            # A number that never changes would otherwise pass for a node's readings.
            mistakable = numeric and column in figures and len(codes) >= LEAST_ROWS_A_NODE and to_number(ids[0]) > 0
            lone = usual and len(others) == 1 and len(codes) > 1
            if ids[0] and (one_of_several or lone or (mistakable and not (options.columns or asked))):
                constant.append(column)
        elif usual and not one_of_several:
            if len(ids) < len(codes) or times.has_duplicates:
                return column
        elif all(ids) and _side_by_side(times, codes) and (telling or _mostly_repeat(times)):
            return column
    if one_of_several:
        return next(iter(constant), None)

    # No header is a usual one for ids, so the cells must show them.
    valued = [column for column in figures if words.VALUE.fullmatch(plain(table.header[column]))]
    texts = [column for column, name in names.items() if reasons[column] == "text" and not words.LABEL.fullmatch(name)]
    varying = [column for column in texts if all(ids := table.coded(column)[1]) and len(ids) > 1]
    plain_long = len(figures) == 1 and not constant and times.has_duplicates
    if len(varying) == 1 and (plain_long or ((len(figures) == 1 or valued or asked) and _mostly_repeat(times))):
        return varying[0]
    if not (constant or options.columns or options.value_column):
        _require_wide(table, figures, valued, varying)
    return next(iter(constant), None)


def _require_wide(table: Table, figures: list[int], valued: list[int], texts: list[int]) -> None:
    """Refuse a table that looks long, though no column is sure to hold its ids."""
    whole_numbers = [all(map(str.isdecimal, table.sample(column))) for column in figures[:3]]
    if not (valued or len(figures) == 1 or whole_numbers == [True, False]):
        return
    most = dict.fromkeys(texts, len(table.lines) - 1)
    most |= {column: len(table.lines) // LEAST_ROWS_A_NODE for column in figures[:-1] if column not in valued}
    if suspects := [column for column, ids in most.items() if 1 < len(table.coded(column)[1]) <= ids]:
        name, value = repr(table.header[suspects[0]]), repr(table.header[(valued or figures)[-1]])
        remedy = f"if so pass {option('node_column', name)}, and if not, {option('value_column', value)}"
        raise UnclearColumnError(table.header_error(f"column {name} may hold node ids; {remedy}"))
    if valued and not all(words.VALUE.match(plain(table.header[column])) for column in figures):
        raise _not_one_column(table, figures)


def _mostly_repeat(times: pd.Index) -> bool:
    return times.nunique() < 0.7 * len(times)


def _side_by_side(times: pd.Index, groups: Codes) -> bool:
    """Whether groups of rows cover the same time, and do not just follow each other."""
    spans = pd.Series(as_numbers(times)).groupby(groups).agg(["min", "max"]).sort_values("min").to_numpy()
    return bool((spans[1:, 0] <= spans[:-1, 1]).any())


def why_not_readings(table: Table, column: int) -> str | None:
    name = plain(table.header[column])
    if meaning := next((meaning for meaning, names in words.NOT_READINGS.items() if names.fullmatch(name)), None):
        return meaning
    if not (cells := table.sample(column)):
        return "text" if any(cell.lower() not in MISSING for cell in table.coded(column)[1]) else None
    if DATE.fullmatch(cells[0]) or CLOCK.fullmatch(cells[0]):
        return "a time"
    if len(cells) == 1 and re.fullmatch(r"0+[1-9]\d*", cells[0]):
        return "a code"
    return "text" if 2 * sum(map(_is_figure, cells)) < len(cells) else None


def _is_figure(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell) or ((match := words.WITH_UNIT.fullmatch(cell)) and words.known_unit(match[2])))


def find_reading_columns(
    table: Table, options: ReadOptions, rest: list[int], long: bool, one_of_several: bool
) -> list[int]:
    """Among several tables, --columns may name nodes of other tables too."""
    if rest[:1] == [0] and not table.header[0] and all(map(str.isdecimal, table.sample(0))):  # as pandas numbers rows
        others = [column for column in rest[1:] if not why_not_readings(table, column)]
        rest = rest[1:] if others and not options.value_column else rest
    present = [wanted for wanted in options.columns if not one_of_several or matching_columns(table, wanted)]
    if not options.value_column and (present if one_of_several else not long):
        return _node_columns(table, present, rest)
    return _value_columns(table, options.value_column, rest, several=not long)


def _value_columns(table: Table, wanted: str | None, rest: list[int], *, several: bool) -> list[int]:
    """The readings of a long table, or of a logger's own file: a column a probe. Unasked, only if `several`."""
    if wanted:
        found = numbered_or_matching(table, wanted)
        if not (columns := [column for column in found if column in rest]):
            raise table.header_error(f"{option('value_column')} names the column of the times or of the node ids")
        if len(columns) == 1:
            return columns
        # A pattern also fits the flags beside the readings.
        return _without_other_things(table, {column: why_not_readings(table, column) for column in columns})
    valued = [column for column in rest if words.VALUE.fullmatch(plain(table.header[column]))]
    states = [column for column in rest if plain(table.header[column]) == "state"]
    figures = [column for column in rest if not why_not_readings(table, column) and table.sample(column)]
    # With no figures, a sensor may have failed, or most of its states may be words.
    figures = [column for column in figures if column in valued] or figures or valued + states
    if len(figures) > 1 and several and len({column_quantity(table, column) for column in figures}) == 1:
        return figures
    if len(figures) != 1:
        raise _not_one_column(table, figures)
    return figures


def _not_one_column(table: Table, figures: list[int]) -> InputError:
    choices = some([table.header[column] for column in figures or range(len(table.header))])
    problem = "expected one column of readings" if len(figures) != 1 else "most columns are empty or hold text"
    error = table.header_error(f"{problem}; pass {option('value_column')} with one of {choices}")
    return (UnclearColumnError if figures else NoReadingsError)(error)


def column_quantity(table: Table, column: int, names: list[str] | None = None) -> str:
    """What the header says that a column measures. `names` is its row that names the nodes."""
    unit = "" if table.units is names and not words.known_unit(table.unit(column)) else table.unit(column)
    others = tuple(row[column] for row in table.headings if row is not names and row is not table.units)
    return words.quantity(table.header[column], unit, others)


def _node_columns(table: Table, asked: list[str], rest: list[int]) -> list[int]:
    """The nodes of a wide table. A column that looks like something else is one only if its own name is given."""
    reasons = {column: why_not_readings(table, column) for column in rest}
    chosen = set() if asked else set(rest)
    for wanted in asked:
        found = [column for column in matching_columns(table, wanted) if column in rest]
        if not found and wanted.isdecimal() and not any(name.isdecimal() for name in table.header):
            found = [column for column in rest if str(column + 1) == wanted]
        if not found:
            raise unknown_node(table.source, wanted, [table.header[column] for column in rest])
        chosen.update(found)
        if not re.search(r"[*?]", wanted):
            reasons.update(dict.fromkeys(found))
    columns = _without_other_things(table, {column: reasons[column] for column in sorted(chosen)})
    if not asked and "text" in reasons.values():  # a portal's form, of which this export fills little
        filled = [column for column in columns if table.sample(column)]
        if 3 * len(filled) < len(columns):
            raise _not_one_column(table, filled)
    return columns


def _without_other_things(table: Table, reasons: dict[int, str | None]) -> list[int]:
    for reason in dict.fromkeys(reasons.values()):
        names = [table.header[column] for column in reasons if reasons[column] == reason]
        names = [name for name in names if table.separator or name != FRAME_INDEX]
        if names and reason and reason != "a remark":
            warn(table.source, f"column {some(names)} looks like {reason}, so it is not taken for a node")
    if not (columns := [column for column, reason in reasons.items() if not reason]):
        raise table.header_error(
            f"no column of readings among {some(table.header)}; expected the time and a column a node, "
            f"separated by commas, semicolons or tabs, or else {option('columns')}"
        )
    return columns


def unknown_node(source: str, wanted: str, names: list[str]) -> InputError:
    return NoReadingsError(f"{source}: {option('columns')} has {wanted!r}, which fits none of {some(names)}")
