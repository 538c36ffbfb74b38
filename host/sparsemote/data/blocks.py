"""One table as blocks of readings: the nodes that share their rows."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemote.data import labels, layout, quantities, words, zones
from sparsemote.data.nodes import loosely
from sparsemote.data.options import ReadOptions, option, parse_zone
from sparsemote.data.table import Codes, Mask, Table, warn
from sparsemote.data.times import timed_rows
from sparsemote.errors import InputError, some

MOST_NODES = 10_000
STRAY_RATIO = 100  # An id with one row, where most have this many, was garbled on its way.


@dataclass(frozen=True)
class Block:
    frame: pd.DataFrame  # by ascending time, with a column a node, named as in the table
    source: str
    logger: str  # the name of the file, the sheet or the table
    by_id: bool  # whether the names are cells of a column of ids, and not headers
    by_header: bool  # whether --columns chose among the headers
    unit: str  # or the quantity, as the header or the cells state it; empty if they do not
    quantity: str  # as a column of quantities states it
    of_changes: bool  # whether the header says that a row marks a change
    title_zone: tzinfo | None

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)


@dataclass(frozen=True)
class _Rows:
    """A table's rows with their times and their nodes, which are places in `ids`."""

    table: Table
    times: pd.Index
    nodes: Codes
    ids: list[str]

    def take(self, keep: Mask) -> Self:
        if keep.all():
            return self
        return replace(self, table=self.table.take(keep), times=self.times[keep], nodes=self.nodes[keep])


def read_blocks(table: Table, options: ReadOptions, logger: str | None) -> list[Block]:
    """`logger` names a table that is one of several."""
    if logger is None:
        layout.require_names(table, options)
    if options.where:
        table = table.take(labels.rows_where(table, options.where))
    table, timing = layout.find_time(table, options)
    stated, asked = zones.heading_zone(table, timing), parse_zone(options.zone) if options.zone else None
    table, times = timed_rows(table, timing[0], options.date_order, stated or asked)
    rest = [column for column in range(len(table.header)) if column not in timing]
    named = layout.named_column(table, "node_column", options.node_column) if options.node_column else None
    zone_column = zones.find_zone_column(table, [column for column in rest if column != named])
    rest = [column for column in rest if column != zone_column]

    rows, node, columns, rest = _picked(table, times, options, rest, logger is not None)
    of_changes = bool(words.TIME_OF_CHANGE.fullmatch(words.plain(table.header[timing[0]])))
    if node is not None and logger is None:
        rows = rows.take(np.isin(rows.nodes, _chosen_ids(rows, options, of_changes)))

    values, carried = _values(rows.table, options, columns, wide=node is None)
    present = ~np.isnan(values)
    first = pd.Series(values[np.arange(len(values)), present.argmax(axis=1)], rows.times)  # of each row's readings
    unit, quantity = labels.stated_in_rows(rows.table, options, rest, rows.nodes, first)
    keep = ~labels.rows_of_other_quantities(rows.table, rest, rows.nodes, first.notna().to_numpy())
    rows, values = rows.take(keep), values if keep.all() else values[keep]
    quantity = quantity or words.stated_in_title(table.title)
    naming = layout.naming_row(table, columns)
    names = [naming[column] for column in columns]
    units = [carried[column] or unit or layout.column_quantity(table, column, naming) for column in columns]
    require_ids(names, table.source, "columns")
    # A node that never reports has no cell to carry a unit.
    kinds = {name: own for name, own, seen in zip(names, units, map(np.any, present.T), strict=True) if own or seen}
    quantities.require_one_quantity(kinds, table.source, chosen=bool(options.columns))

    if isinstance(times := rows.times, pd.DatetimeIndex) and times.tz is None:
        if zone_column is None or stated:
            rows = replace(rows, times=zones.localize(rows.table, times, rows.nodes, timing[0], stated, asked))
        else:
            rows = replace(rows, times=zones.localize_by_row(rows.table, times, rows.nodes, zone_column, asked))
    frame = pd.DataFrame(quantities.without_sentinels(values, table.source), index=rows.times, columns=names)
    keep = _without_repeats(rows, timing[0], frame, options)
    rows, frame = rows.take(keep), frame if keep.all() else frame[keep]
    if node is not None:
        frames = _by_node(rows, frame)
    elif options.hold:  # An empty cell is then no row of that node's.
        frames = [frame.iloc[rows.table.text(column) != "", [place]] for place, column in enumerate(columns)]
    else:
        frames = [frame]
    block = Block(
        frame,
        table.source,
        logger or "",
        by_id=node is not None,
        by_header=not options.value_column and any(layout.matching_columns(table, name) for name in options.columns),
        unit=max(units),
        quantity=quantity,
        of_changes=of_changes,
        title_zone=zones.title_zone(table),
    )
    return [replace(block, frame=frame.sort_index()) for frame in frames if len(frame)]


def _picked(
    table: Table, times: pd.Index, options: ReadOptions, rest: list[int], one_of_several: bool
) -> tuple[_Rows, int | None, list[int], list[int]]:
    """The rows of the quantity asked for, the column of their ids, those of their readings, and the other columns."""
    wanted, probes = options.value_column, None
    if wanted and not layout.numbered_or_matching(table, wanted):
        wide = not (one_of_several or options.node_column)
        if wide and layout.heads_several(table, wanted, times) and not labels.has_rows_of(table, rest, wanted):
            options = options.model_copy(update={"value_column": f"*{wanted}*"})
        else:
            probes, keep = labels.rows_of_quantity(table, rest, wanted)
            table, times, options = table.take(keep), times[keep], options.model_copy(update={"value_column": None})
    several = probes is not None and len(table.coded(probes)[1]) > 1  # A pattern may fit several probes.
    try:
        node = layout.find_node_column(
            table, options, [column for column in rest if column != probes or several], times, one_of_several
        )
        node = probes if node is None and several else node
        rest = [column for column in rest if column not in (node, probes)]
        columns = layout.find_reading_columns(table, options, rest, node is not None, one_of_several)
    except layout.UnclearColumnError as error:
        if probes is None:
            raise
        condition = option("where", repr(f"{table.header[probes]}={wanted}"))
        raise InputError(f"{error} in place of {wanted!r}, and keep those rows with {condition}") from None
    codes, ids = np.zeros(len(times), np.intp), np.array([""], dtype=object)
    if node is not None:
        cells, (codes, ids) = table.ids(node), table.coded(node)
        if several and probes is not None:
            both = pd.factorize(cells + " " + table.text(probes))
            codes, ids = both if len(both[1]) > len(ids) else (codes, ids)
    return _Rows(table, times, codes, list(ids)), node, columns, [column for column in rest if column not in columns]


def _values(
    table: Table, options: ReadOptions, columns: list[int], *, wide: bool
) -> tuple[NDArray[np.float64], dict[int, str]]:
    """The readings, and the unit that the cells of each column carry."""
    units = {}
    for column in columns:
        table, units[column] = quantities.without_units(table, column)
    remedy = f"if it stands for no reading, pass it to {option('missing')}"
    values = table.numbers_or_gaps(columns, options.missing, remedy, any_word=True)
    for column, counter in zip(columns, quantities.counters(values), strict=True) if wide else []:
        if not (name := table.header[column]):
            raise table.header_error(f"column {column + 1} has no name; give it a node id or remove it")
        if counter and name not in options.columns and not options.value_column:
            raise table.header_error(f"column {name!r} counts the rows; name the nodes with {option('columns')}")
    return values, units


def _without_repeats(rows: _Rows, time: int, frame: pd.DataFrame, options: ReadOptions) -> Mask:
    """Overlapping downloads repeat rows, which is harmless. Two different rows for one time are refused."""
    keys = pd.Index(frame.index.factorize()[0] * (rows.nodes.max() + 1) + rows.nodes)
    if not keys.has_duplicates:
        return np.ones(len(frame), dtype=bool)
    keep = ~frame.set_axis(keys).set_axis(range(frame.shape[1]), axis=1).reset_index().duplicated().to_numpy()
    read = frame.notna().to_numpy().any(axis=1)
    keep &= read | ~keys.isin(keys[read])  # A logger's event may share its time with a reading.
    remedies = [f"keep one, or choose the rows with {option('where', 'COLUMN=CELL')}"]
    if isinstance(frame.index, pd.DatetimeIndex) and not options.zone:
        remedies.append(f"if the clocks went back pass {option('zone', 'Europe/Paris')} or the like")
    if not rows.nodes.any() and not options.node_column:
        remedies.append(f"if a column holds node ids, pass {option('node_column')}")
    rows.table.take(keep).require_unique(keys[keep], time, "; ".join(remedies))
    return keep


def _chosen_ids(rows: _Rows, options: ReadOptions, of_changes: bool) -> list[int]:
    ids, source = rows.ids, rows.table.source
    chosen = chosen_names(ids, options, source)
    require_ids([ids[code] for code in chosen], source, "ids")
    quantities.require_one_quantity({ids[code]: "" for code in chosen}, source, chosen=bool(options.columns))
    if options.columns:
        return chosen
    spellings: dict[str, str] = {}
    for node in ids:
        if (other := spellings.setdefault(loosely(node), node)) != node:
            raise InputError(
                f"{source}: ids {other!r} and {node!r} look like one node; "
                f"spell them alike, or pass {option('columns', repr('*'))} if they are two"
            )
    counts = np.bincount(rows.nodes)
    strays = [ids[code] for code in chosen if counts[code] == 1]
    if strays and np.median(counts) >= STRAY_RATIO and not (options.hold or of_changes):
        warn(source, f"node {some(strays)} has only one row and is left out")
        return [code for code in chosen if counts[code] > 1]
    return chosen


def _by_node(rows: _Rows, frame: pd.DataFrame) -> list[pd.DataFrame]:
    """A node with several probes is several nodes."""
    places = np.split(np.argsort(rows.nodes, kind="stable"), np.cumsum(np.bincount(rows.nodes)))
    return [
        frame.iloc[own].set_axis([f"{node} {probe}" for probe in frame] if frame.shape[1] > 1 else [node], axis=1)
        for node, own in zip(rows.ids, places, strict=False)
    ]


def chosen_names(names: list[str], options: ReadOptions, source: str) -> list[int]:
    chosen = set() if options.columns else set(range(len(names)))
    for wanted in options.columns:
        if not (found := layout.matching(names, wanted)):
            raise layout.unknown_node(source, wanted, names)
        chosen.update(found)
    return sorted(chosen)


def require_ids(ids: list[str], source: str, things: str) -> None:
    if len(ids) > MOST_NODES:
        raise InputError(f"{source} has {len(ids):,} nodes; at most {MOST_NODES:,} are read")
    node, count = Counter(ids).most_common(1)[0]
    if count > 1:
        raise InputError(f"{source}: node {node!r} has {count} {things}; give each its own id")
