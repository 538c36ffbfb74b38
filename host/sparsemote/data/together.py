"""The logs of several quantities, on the same nodes and the same rounds."""

import os.path
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import pandas as pd

from sparsemote.data.grid import on_one_grid
from sparsemote.data.nodes import loosely, spelled_as
from sparsemote.data.options import ReadOptions, option
from sparsemote.data.table import warn
from sparsemote.errors import InputError, some

_SEPARATORS = " _-.:/()[]"
_MOST_CUTS = 16  # at each end of a name, since every pair of them is tried


def together(logs: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Each quantity's table, with the same rows and columns. They span the time that all of them cover."""
    if len(logs) == 1:
        return dict(logs)
    source = f"the logs of {some(list(logs))}"
    tables = _on_the_same_nodes(dict(logs), source)
    if not all(table.index.equals(next(iter(tables.values())).index) for table in tables.values()):
        tables = _on_the_same_rounds(tables, source)
    return tables


def _on_the_same_nodes(logs: dict[str, pd.DataFrame], source: str) -> dict[str, pd.DataFrame]:
    for names in (list, _bare):
        first = names(list(next(iter(logs.values())).columns))
        ids = {
            name: spelled_as(pd.DataFrame(index=names(list(each.columns))), first).index for name, each in logs.items()
        }
        if all(own.isin(first).any() for own in ids.values()):
            break
    else:
        listing = "; ".join(f"{name} has {some(list(table.columns))}" for name, table in logs.items())
        raise InputError(
            f"{source} are not of the same nodes: {listing}. Give a node the same id in each. "
            "Each file is taken for a quantity; if each logger has a file of its own, pass their folder"
        )
    every = list(dict.fromkeys(node for own in ids.values() for node in own))
    for name, own in ids.items():
        if lacking := list(pd.Index(every).difference(own, sort=False)):
            warn(source, f"node {some(lacking)} has no {name}, which is estimated there from the other nodes alone")
    return {name: table.set_axis(ids[name], axis=1).reindex(columns=every) for name, table in logs.items()}


def named_as(readings: pd.DataFrame, ids: Sequence[str]) -> pd.DataFrame:
    """If no column is one of `ids`, without the shared words that keep them from it: north for north_temp."""
    names, known = list(readings.columns), set(map(loosely, ids))
    if known.intersection(map(loosely, names)):
        return readings
    best = max(_trimmed(names), key=lambda own: len(known.intersection(map(loosely, own))))
    return readings.set_axis(best, axis=1)


def _bare(names: list[str]) -> list[str]:
    """Without the words that all of them begin or end with, such as those of temp_north and temp_south."""
    return min(_trimmed(names), key=lambda own: len(own[0]))


def _trimmed(names: list[str]) -> Iterator[list[str]]:
    """The names, and then each way to leave out words that all of them begin or end with."""
    yield names
    for start, end in product(_shared_words(names), _shared_words([name[::-1] for name in names])):
        own = [name[start : len(name) - end].strip() for name in names]
        if all(own) and len(set(own)) == len(names):
            yield own


def _shared_words(names: list[str]) -> list[int]:
    """The lengths at which the names' common beginning can be cut."""
    shared = os.path.commonprefix(names)  # noqa: RUF071  # names, not paths
    return [0, *[place for place, letter in enumerate(shared, 1) if letter in _SEPARATORS][-_MOST_CUTS:]]


def _on_the_same_rounds(logs: dict[str, pd.DataFrame], source: str) -> dict[str, pd.DataFrame]:
    kinds = {name: _kind_of_times(table.index) for name, table in logs.items()}
    if len(set(kinds.values())) > 1:
        listing = "; ".join(f"{name} has {kind}" for name, kind in kinds.items())
        raise InputError(f"{source} do not tell the time alike: {listing}. If one lacks a zone, pass {option('zone')}")
    tables = list(logs.values())
    if zone := getattr(tables[0].index, "tz", None):
        tables = [table.tz_convert(zone) for table in tables]
    every = on_one_grid(tables, ReadOptions(), source, hold=False)
    nodes = tables[0].shape[1]
    parts = {name: every.iloc[:, at * nodes : (at + 1) * nodes] for at, name in enumerate(logs)}
    spans = {name: part.dropna(how="all").index[[0, -1]] for name, part in parts.items()}
    start, end = max(span[0] for span in spans.values()), min(span[1] for span in spans.values())
    if start >= end:
        listing = "; ".join(f"{name} runs from {span[0]} to {span[1]}" for name, span in spans.items())
        raise InputError(f"{source} share no time: {listing}")
    if (start, end) != (every.index[0], every.index[-1]):
        warn(source, f"only the rows from {start} to {end} are used, which all of them cover")
    return {name: part.loc[start:end] for name, part in parts.items()}


def _kind_of_times(times: pd.Index) -> str:
    if not isinstance(times, pd.DatetimeIndex):
        return "plain numbers"
    return "dates with a zone" if times.tz else "dates without a zone"


def side_by_side(logs: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Tables that are `together`, as one: each node's quantities in turn. That of a single quantity stays as it is."""
    first = next(iter(logs.values()))
    if len(logs) == 1:
        return first
    columns = pd.MultiIndex.from_product([first.columns, list(logs)])
    return pd.concat(logs, axis=1).swaplevel(axis=1).reindex(columns=columns)


def of_quantity(table: pd.DataFrame, place: int) -> pd.DataFrame:
    """From a table that is `side_by_side`."""
    if not isinstance(table.columns, pd.MultiIndex):
        return table
    return table.iloc[:, place :: len(table.columns.unique(1))].droplevel(1, axis=1)
