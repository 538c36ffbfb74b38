"""Columns that name each row's quantity or unit. They pick the rows, and rows that they set apart are never mixed."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemote.data import layout, words
from sparsemote.data.dates import as_numbers
from sparsemote.data.options import ReadOptions, option
from sparsemote.data.table import Codes, Mask, NoReadingsError, Table, is_number, to_number, warn
from sparsemote.data.words import plain
from sparsemote.errors import InputError, some

MOST_LABELS = 50
SAMPLE_ROWS = 5000  # of one node, which show whether its rows take turns


def rows_where(table: Table, conditions: list[str]) -> Mask:
    """Those that meet a condition for each column that has any."""
    met: dict[int, Mask] = {}
    for condition in conditions:
        name, _, wanted = map(str.strip, condition.partition("="))
        column = layout.named_column(table, "where", name)
        met[column] = met.get(column, False) | _rows_with(table, column, wanted)
    keep: Mask = np.all([np.ones(len(table.lines), dtype=bool), *met.values()], axis=0)
    if not keep.any():
        held = "; ".join(f"{table.header[column]!r} holds {some(table.sample(column))}" for column in met)
        raise NoReadingsError(f"{table.source}: no row meets {option('where')}; {held}")
    return keep


def _rows_with(table: Table, column: int, wanted: str) -> Mask:
    codes, cells = table.coded(column)
    found = layout.matching(list(cells), wanted)
    if not found and is_number(wanted):
        found = [place for place, cell in enumerate(cells) if to_number(cell) == to_number(wanted)]
    return np.isin(codes, found)


def _labels(table: Table, column: int, rows: Mask) -> list[str]:
    codes, cells = table.coded(column)
    return list(cells[np.bincount(codes[rows], minlength=len(cells)) > 0])


def _label_columns(table: Table, rest: list[int]) -> list[int]:
    """Those named like a column of quantities or units, and then the others of text or of codes."""

    def has_labels(column: int) -> bool:
        coded = words.CODE.fullmatch(plain(table.header[column])) and all(map(str.isdecimal, table.sample(column)))
        return bool(coded) or layout.why_not_readings(table, column) == "text"

    named = [column for column in rest if _is_named(table, column)]
    return named + [column for column in rest if column not in named and has_labels(column)]


def _is_named(table: Table, column: int) -> bool:
    if not words.LABEL.fullmatch(name := plain(table.header[column])):
        return False
    # "Field" may be a node, whose cells are readings; a parameter may be given by its code.
    cells = table.sample(column)
    return not any(map(is_number, cells)) or (name.startswith("param") and all(map(str.isdecimal, cells)))


def _quantity_columns(table: Table, rest: list[int]) -> list[int]:
    """Those whose header or whose words suggest quantities."""
    return [
        column
        for column in _label_columns(table, rest)
        if words.QUANTITY.fullmatch(name := plain(table.header[column]))
        or words.MAYBE_QUANTITY.fullmatch(name)
        or any(map(words.quantities_in, table.sample(column)))
    ]


def _say_left_out(table: Table, column: int, rows: Mask) -> None:
    if rows.any():
        warn(table.source, f"rows whose {table.header[column]!r} is {some(_labels(table, column, rows))} are left out")


def has_rows_of(table: Table, rest: list[int], wanted: str) -> bool:
    return any(_rows_with(table, column, wanted).any() for column in _label_columns(table, rest))


def rows_of_quantity(table: Table, rest: list[int], wanted: str) -> tuple[int, Mask]:
    """The column whose cells name the quantity, and its rows that do."""
    for column in _label_columns(table, rest):
        if (rows := _rows_with(table, column, wanted)).any():
            _say_left_out(table, column, ~rows)
            return column, rows
    choices = f"give a number from 1, or one of {some(table.header)}"
    if named := _quantity_columns(table, rest):
        choices += f", or of the quantities {some(table.sample(named[0]))}"
    raise NoReadingsError(
        table.header_error(f"{option('value_column')} is {wanted!r}, which is not a column; {choices}")
    )


def rows_of_other_quantities(table: Table, rest: list[int], nodes: Codes, read: Mask) -> Mask:
    """Where each quantity has both its own rows and its own column: the rows of those that are never `read`."""
    other = np.zeros(len(read), dtype=bool)
    for column in [] if read.all() else _quantity_columns(table, rest):
        codes, cells = table.coded(column)
        if len(own := np.unique(codes[read])) == 1:
            rows = (codes != own[0]) & (cells != "")[codes] & np.isin(nodes, nodes[read]) & ~other
            _say_left_out(table, column, rows)
            other |= rows
    return other


def stated_in_rows(
    table: Table, options: ReadOptions, rest: list[int], nodes: Codes, series: "pd.Series[float]"
) -> tuple[str, str]:
    """The one unit and the one quantity that the rows name, each empty if they name none. A mixture is refused."""
    read = series.notna().to_numpy()
    unit, quantity, mixed = "", "", []
    for column in _label_columns(table, rest):
        name, named = plain(table.header[column]), _is_named(table, column)
        if not (cells := list(filter(None, _labels(table, column, read)))):
            continue
        if words.UNIT.fullmatch(name) or (all(map(words.known_unit, cells)) and max(map(len, cells)) > 1):
            unit = words.known_unit(cells[0])
            if len(set(map(words.one_spelling, cells[:MOST_LABELS]))) > 1:
                mixed.append(column)
        elif len(set(map(str.casefold, cells))) > 1:
            if named or _take_turns(table, column, nodes, series):
                mixed.insert(0, column)
        elif named or words.MAYBE_QUANTITY.fullmatch(name):
            quantity = quantity or next(iter(words.quantities_in(cells[0])), cells[0].casefold() if named else "")
    if mixed:
        raise _mixture(table.take(read), mixed[0], options)
    return unit, quantity


def _take_turns(table: Table, column: int, nodes: Codes, series: "pd.Series[float]") -> bool:
    """Whether the column's words, or the readings that go with them, show series that are not one."""
    read, name = series.notna().to_numpy(), plain(table.header[column])
    if len(labels := _labels(table, column, read)) > MOST_LABELS or "" in labels:
        return False
    own = np.flatnonzero(read & (nodes == np.bincount(nodes[read]).argmax()))
    own = own[np.argsort(as_numbers(series.index)[own], kind="stable")][:SAMPLE_ROWS]
    codes, values = pd.factorize(table.text(column)[own])[0], series.to_numpy(np.float64)[own]
    suggestive = words.MAYBE_QUANTITY.fullmatch(name)
    if not codes.any():  # A word that never changes for a node may describe its place, as "wind farm" does.
        return bool(suggestive) and words.name_several_quantities([label.split()[-1] for label in labels])
    if words.name_several_quantities(labels) and (suggestive or _are_apart(values, codes)):
        return True
    changes, turn = np.diff(codes) != 0, codes.max() + 1
    if len(own) < 3 * turn or changes.mean() < 0.3:
        return False
    cyclic = np.mean(codes[turn:] == codes[:-turn]) > 0.8
    if cyclic and (words.CODE.fullmatch(name) or any(map(words.quantities_in, labels))):
        return True
    # The readings jump where the word changes, and barely move from one row with that word to the next.
    within = pd.Series(values).groupby(codes).diff().abs().mean()
    return bool(np.abs(np.diff(values))[changes].mean() > 5 * within and 5 * turn <= len(own))


def _are_apart(values: NDArray[np.floating], groups: Codes) -> bool:
    """Whether the readings of some groups all lie above those of the others."""
    spans = pd.Series(values).groupby(groups).agg(["min", "max", "size"]).query("size >= 5").sort_values("min")
    return bool((spans["min"] > spans["max"].cummax().shift()).any())


def _mixture(table: Table, column: int, options: ReadOptions) -> InputError:
    cells, name = table.text(column), table.header[column]
    first, *others = labels = [cell for cell in pd.unique(cells) if cell]
    other = next((cell for cell in others if words.one_spelling(cell) != words.one_spelling(first)), others[0])
    example = next((label for label in labels if "temperature" in words.quantities_in(label)), first)
    pick = option("where", repr(f"{name}={example}"))
    if words.UNIT.fullmatch(plain(name)) or words.known_unit(first):
        remedy = f"convert them to one unit, or keep the rows of one, as in {pick}"
    else:
        pick = pick if options.value_column or is_number(example) else option("value_column", repr(example))
        remedy = f"keep the rows of one quantity, as in {pick}"
        remedy += "" if options.node_column else f"; if these are nodes, pass {option('node_column', repr(name))}"
    problem = f"differs from {first!r}, so the rows are not all of one kind ({some(labels)}); {remedy}"
    return table.cell_error(int((cells == other).argmax()), column, problem)
