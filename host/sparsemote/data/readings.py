"""Readings from a file, a folder or a DataFrame. docs/reference/data.md describes them.

A source gives tables, and a table gives blocks of readings. Here the blocks of several tables are named and joined: a
table is a logger of its own, or else one period of nodes that go on in the next.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd

from sparsemote.data import layout, quantities, words
from sparsemote.data.blocks import Block, chosen_names, read_blocks, require_ids
from sparsemote.data.grid import logs_changes_only, on_one_grid
from sparsemote.data.nodes import spelled_as
from sparsemote.data.options import ReadOptions, option, parse_zone
from sparsemote.data.sources import read_timed_tables
from sparsemote.data.table import NoReadingsError, Table, remarks_merged, warn
from sparsemote.data.times import within
from sparsemote.errors import InputError, some

_TEXT_FILES, _WORKBOOKS = (".csv", ".tsv", ".txt", ".dat"), (".xlsx", ".xlsm", ".xls", ".ods")
# What may tell one logger's files apart: a date or, failing that, the last or the first word.
_DATE_IN_NAME = (
    r"[-_ .]?(?<!\d)((\d\d[-_.]){2}(19|20)\d\d(?![-_.]?\d)"
    r"|(19|20)\d\d([-_.]?(0[1-9]|1[0-2])([-_.]?[0-3]\d([-_ T]\d{4,6}Z?(?!-\d))?)?)?)(?!\d)"
)
_PERIOD_IN_NAME = (_DATE_IN_NAME, r"[-_ .][^-_ .]+$", r"^[^-_ .]+[-_ .]")
_NO_OPTIONS = ReadOptions()


def read_readings(source: Path | pd.DataFrame, options: ReadOptions = _NO_OPTIONS) -> pd.DataFrame:
    """A float column a node, NaN where it has no reading, and a row a round, indexed by ascending time."""
    return read_with_unit(source, options)[0]


def read_with_unit(source: Path | pd.DataFrame, options: ReadOptions) -> tuple[pd.DataFrame, str | None]:
    """The readings, and their unit if the source states one of the usual ones."""
    name = "the DataFrame" if isinstance(source, pd.DataFrame) else str(source)
    with remarks_merged():
        if isinstance(source, Path) and source.is_dir():
            blocks = _read_folder(source, options)
        else:
            blocks = _read_file(read_timed_tables(source, options.sheet), options, name)
    if not blocks:
        raise InputError(f"{name} has no readings: every cell is empty")
    frames = [block.frame for block in blocks]
    hold = options.hold
    if hold is None and (hold := all(block.of_changes for block in blocks) or logs_changes_only(frames)):
        remedy = "if the gaps are outages, pass --no-hold (signal.hold = false)"
        warn(name, f"a row seems to be written only when a value changes, so each is held until the next; {remedy}")
    elif hold is None:
        warn(name, f"many rows are missing; if one is written only when a value changes, pass {option('hold')}")
    readings = on_one_grid(frames, options, name, hold=bool(hold))
    quantities.point_out_far_nodes(readings, name)
    units = {block.unit for block in blocks if block.unit}
    return readings, words.SYMBOLS.get(units.pop().lower()) if len(units) == 1 else None


def cut_to_deployments(readings: pd.DataFrame, nodes: pd.DataFrame) -> pd.DataFrame:
    """The readings, blank before each node's `start` and after its `end`."""
    dates = spelled_as(nodes, list(readings.columns)).reindex(index=readings.columns, columns=["start", "end"])
    deployed = [within(readings.index, start, end, f"node {node!r}") for node, start, end in dates.itertuples()]
    return readings.where(np.column_stack(deployed))


def logger_files(folder: Path) -> list[Path]:
    """The text files or, if there are none, the workbooks: one beside text files is a copy or a summary."""
    paths = _candidates(folder)
    texts, workbooks = ([path for path in paths if path.suffix.lower() in kind] for kind in (_TEXT_FILES, _WORKBOOKS))
    return texts or workbooks


def _candidates(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if not words.NOT_A_LOGGER.fullmatch(path.name))


def _read_file(tables: list[Table], options: ReadOptions, source: str) -> list[Block]:
    if tables[1:] and (wanted := options.value_column):  # Each sheet or table may hold a quantity of its own.
        titles = [[table.name, *(words.key_and_value(line)[1] for line in table.title)] for table in tables]
        named = [table for table, title in zip(tables, titles, strict=True) if layout.matching(title, wanted)]
        if named and not any(layout.numbered_or_matching(table, wanted) for table in tables):
            warn(source, f"of its {len(tables)} sheets or tables, only those titled {wanted!r} are read")
            tables, options = named, options.model_copy(update={"value_column": None})
    if len(tables) == 1:
        return read_blocks(tables[0], options, None)
    loggers = [(table.name or f"table {place}", table) for place, table in enumerate(tables, 1)]
    return _read_several(loggers, options, source, named_loggers=len({table.source for table in tables}) > 1)


def _read_folder(folder: Path, options: ReadOptions) -> list[Block]:
    if not (paths := logger_files(folder)):
        remedy = "expected one for each logger, in the folder itself and not in folders within it"
        raise InputError(f"{folder} has no .csv, .tsv, .txt or .dat file and no workbook; {remedy}")
    if others := sorted(path.name for path in set(_candidates(folder)).difference(paths)):
        read = f"{', '.join(_TEXT_FILES)} files" if paths[0].suffix.lower() in _TEXT_FILES else "workbooks"
        warn(str(folder), f"{some(others)} is left out, as only the folder's {read} are read")
    paths.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name))
    stems = [path.stem for path in paths]
    chosen = bool(options.columns)
    if not options.node_column and all(layout.matching(stems, wanted) for wanted in options.columns):
        paths = [paths[place] for place in chosen_names(stems, options, str(folder))]
        require_ids([path.stem for path in paths], str(folder), "files")
        options = options.model_copy(update={"columns": []})
    return _read_several(_loggers(paths, options), options, str(folder), named_loggers=True, chosen=chosen)


def _loggers(paths: list[Path], options: ReadOptions) -> Iterator[tuple[str, Table]]:
    for path in paths:
        try:
            yield from ((path.stem, table) for table in read_timed_tables(path, options.sheet))
        except NoReadingsError:
            warn(str(path), "the file has no data rows and is left out")


def _read_several(
    loggers: Iterable[tuple[str, Table]],
    options: ReadOptions,
    source: str,
    *,
    named_loggers: bool,
    chosen: bool = False,
) -> list[Block]:
    """With `named_loggers`, as files and sheets are, a table's name is the first choice for its node's."""
    blocks: list[Block] = []
    refusals = {}
    for logger, table in loggers:
        try:
            blocks += read_blocks(table, options, logger)
        except NoReadingsError as error:
            refusals[table.source, table.place(0)] = error
    if not blocks:
        raise next(iter(refusals.values()), InputError(f"{source} has no readings"))
    for file, place in refusals:
        warn(file, f"the table at {place} has none of the readings asked for and is left out")
    if len({block.title_zone for block in blocks} - {None}) > 1:  # Titles matter only where they differ.
        blocks = list(map(_in_title_zone, blocks))
    blocks = _on_one_clock(blocks, options, source)
    if by_header := [block for block in blocks if block.by_header]:
        for block in [block for block in blocks if not block.by_header]:
            warn(block.source, f"{option('columns')} fits none of {some(block.names)}, which are left out")
    blocks = _named(by_header or blocks, options, source, named_loggers)
    if options.columns and not by_header:
        names = list(_by_name(blocks))
        kept = {names[place] for place in chosen_names(names, options, source)}
        blocks = [replace(block, frame=block.frame.loc[:, block.frame.columns.isin(kept)]) for block in blocks]
        blocks = [block for block in blocks if block.names]
    _require_one_quantity(blocks, source, chosen or bool(options.columns))
    return _joined(blocks, source)


def _in_title_zone(block: Block) -> Block:
    if not isinstance(block.frame.index, pd.DatetimeIndex) or block.frame.index.tz:
        return block
    return replace(block, frame=block.frame.tz_localize(block.title_zone, ambiguous=True, nonexistent="shift_forward"))


def _on_one_clock(blocks: list[Block], options: ReadOptions, source: str) -> list[Block]:
    kinds = {(own.frame.index.dtype.kind == "M", getattr(own.frame.index, "tz", None) is None): own for own in blocks}
    if len(kinds) > 1:
        examples = " but ".join(f"{block.logger!r} begins at {block.frame.index[0]}" for block in kinds.values())
        dated = all(is_dated for is_dated, _ in kinds)
        remedy = f"pass {option('zone')} for those that state no zone" if dated else "give all of them dates"
        raise InputError(f"{source}: {examples}; {remedy}")
    if len({block.frame.index.dtype for block in blocks}) > 1 and blocks[0].frame.index.dtype.kind == "M":
        return [replace(block, frame=block.frame.tz_convert(parse_zone(options.zone or "UTC"))) for block in blocks]
    return blocks


def _by_name(blocks: list[Block]) -> dict[str, list[Block]]:
    """For each node, the blocks that have it."""
    groups: dict[str, list[Block]] = {}
    for block in blocks:
        for name in block.names:
            groups.setdefault(name, []).append(block)
    return groups


def _are_periods(blocks: list[Block]) -> bool:
    """Whether blocks with the same node follow each other, or agree where they overlap."""
    for name, group in _by_name(blocks).items():
        series = sorted((block.frame[name] for block in group), key=lambda own: own.index[0])
        for one, later in pairwise(series):
            end = min(one.index[-1], later.index[-1])
            shared, again = one.loc[later.index[0] : end], later.loc[:end]
            if not (np.array_equal(shared, again, equal_nan=True) and shared.index.equals(again.index)):
                return False
            if len(shared) == len(one) == len(later):  # two loggers that happen to agree
                return False
    return True


def _named(blocks: list[Block], options: ReadOptions, source: str, named_loggers: bool) -> list[Block]:
    """The blocks with their nodes' final names."""
    groups, by_id = _by_name(blocks), all(block.by_id for block in blocks)
    probes: dict[str, set[str]] = {}
    for block in blocks:
        probes.setdefault(block.logger, set()).update(block.names)
    shared, several = any(len(group) > 1 for group in groups.values()), max(map(len, probes.values())) > 1
    if options.node_column or (by_id and not named_loggers):
        return blocks
    if (not named_loggers or (by_id and (shared or several)) or (shared and several)) and _are_periods(blocks):
        return blocks

    def renamed(block: Block, logger: str) -> Block:
        names = [f"{logger} {name}" for name in block.names] if len(probes[block.logger]) > 1 else [logger]
        return replace(block, frame=block.frame.set_axis(names, axis=1))

    vague = [block for block in blocks if len(probes[block.logger]) > 1 and not (block.unit or block.by_id)]
    if vague and not (options.value_column or options.columns):
        choices = f"{option('value_column')} with one of {some(vague[0].names)}, or '*' if each is a probe"
        sheet = f", or {option('sheet')}" if ", sheet " in vague[0].source else ""
        raise InputError(f"{vague[0].source}: expected one column of readings; pass {choices}{sheet}")
    whole = [renamed(block, block.logger) for block in blocks]
    for period in _PERIOD_IN_NAME:
        stems = [re.sub(period, "", block.logger).strip("-_ .") or block.logger for block in blocks]
        # logger_1 and logger_2 alone are two loggers, even if one follows the other.
        if (0 if period is _DATE_IN_NAME else 1) < len(set(stems)) < len(probes):
            parts = list(map(renamed, blocks, stems))
            if len(_by_name(parts)) < len(_by_name(whole)) and _are_periods(parts):
                return parts
    return whole


def _require_one_quantity(blocks: list[Block], source: str, chosen: bool) -> None:
    groups = _by_name(blocks)
    for stated in (attrgetter("quantity"), attrgetter("unit")):
        kinds: dict[str, str] = {}
        for name, group in groups.items():
            own = {stated(block): block for block in group if stated(block)}
            if len(own) > 1:
                listing = " but ".join(f"{kind} in {block.logger!r}" for kind, block in own.items())
                raise InputError(f"{source}: node {name!r} is {listing}; convert them, or keep the readings of one")
            if own:
                kinds[name] = next(iter(own))
        quantities.require_one_quantity(kinds, source, chosen=chosen)
    if not kinds:
        quantities.require_one_quantity(dict.fromkeys(groups, ""), source, chosen=chosen)


def _joined(blocks: list[Block], source: str) -> list[Block]:
    """One block for each node."""
    groups = _by_name(blocks)
    require_ids(list(groups), source, "ids")
    if not (parted := [name for name, group in groups.items() if len(group) > 1]):
        return blocks
    warn(source, f"node {some(parted)} has readings in several files or tables, which are joined")
    joined = []
    for name, group in groups.items():
        series = pd.concat([block.frame[name] for block in group]).sort_index(kind="stable")
        if series.index.has_duplicates:
            if len(differing := (counts := series.groupby(level=0).nunique()).index[counts > 1]):
                places = [block.logger for block in group if differing[0] in block.frame.index]
                raise InputError(f"{source}: {some(places)} differ for node {name!r} at {differing[0]}; keep one")
            series = series.groupby(level=0).first()
        joined.append(replace(group[0], frame=series.to_frame()))
    return joined
