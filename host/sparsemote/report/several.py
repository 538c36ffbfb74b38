"""A plan or a run of several quantities: a whole result for each, and one that holds them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import Field, replace
from functools import reduce
from operator import or_
from typing import Any, ClassVar, Protocol, Self, TypeVar

import pandas as pd

_OF_NODES = ("selected", "reported")  # the tables that all quantities share
_OWN_FIGURES = (
    "unit", "full_turn", "rmse_", "worst_error", "coverage_95", "median_error", "median_reference_error", "guarantee",
    "baselines", "curve", "faults", "events", "map",
)  # fmt: skip


class _Result(Protocol):
    """A `Plan` or `Results`."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def summary(self) -> dict[str, Any]: ...

    @property
    def reported(self) -> pd.DataFrame: ...

    @property
    def quantities(self) -> Mapping[str, Self]: ...


Result = TypeVar("Result", bound=_Result)


def joined(each: list[Result], tables: Iterable[str]) -> Result:
    """Its own `tables` have a quantity's name above each column. Its summary is the first one's, and lists them all."""
    if len(each) == 1:
        return each[0]
    parts = {part.summary["quantity"]: part for part in each}
    stacked = {
        table: pd.concat({name: getattr(part, table) for name, part in parts.items()}, axis=1, names=["quantity"])
        for table in tables
        if table not in _OF_NODES and getattr(each[0], table) is not None
    }
    reported = reduce(or_, (part.reported for part in each))
    figures = {
        name: {key: value for key, value in part.summary.items() if key.startswith(_OWN_FIGURES)}
        for name, part in parts.items()
    }
    warnings = [
        f"{name}: {text}" if name else text
        for name, text in _merged({name: part.summary["warnings"] for name, part in parts.items()})
    ]
    summary = each[0].summary | {"quantities": figures, "warnings": warnings}
    return replace(each[0], **stacked, reported=reported, summary=summary, quantities=parts)


def joined_lines(lines: Mapping[str, list[tuple[str, str]]]) -> list[tuple[str, str]]:
    """From each quantity's headlines: those that all have, and then each one's own under its name."""
    return [(f"{name}: {label}" if name else label, text) for name, (label, text) in _merged(lines)]


_Line = TypeVar("_Line")


def _merged(lines: Mapping[str, list[_Line]]) -> list[tuple[str, _Line]]:
    shared = [line for line in next(iter(lines.values())) if all(line in others for others in lines.values())]
    own = [(name, line) for name, some in lines.items() for line in some if line not in shared]
    return [*(("", line) for line in shared), *own]


def table_files(result: _Result, tables: Iterable[str]) -> dict[str, pd.DataFrame]:
    """By file name."""
    found = {
        file_name(table, name, result.quantities): getattr(result if table in _OF_NODES else part, table)
        for table in tables
        for name, part in (result.quantities or {"": result}).items()
    }
    return {name: table for name, table in found.items() if table is not None}


def file_name(table: str, quantity: str, quantities: Collection[str]) -> str:
    stem = table.replace("_", "-")
    return f"{stem}-{quantity}.csv" if len(quantities) > 1 and table not in _OF_NODES else f"{stem}.csv"


def file_names(tables: Iterable[str], quantities: Collection[str]) -> list[str]:
    return list(dict.fromkeys(file_name(table, name, quantities) for table in tables for name in quantities or [""]))
