"""What a user hands to `plan`, as the logs of one quantity or more, each with its name."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sparsemote.data.words import quantities_in
from sparsemote.errors import InputError
from sparsemote.scenario.quantities import UNFIT_FOR_FILES, UNNAMED, check_names

Source = str | Path | pd.DataFrame
Sources = Source | Sequence[Source] | Mapping[str, Source]
ONE_A_LOGGER = "if each logger has a file of its own, pass their folder"


class Logs(NamedTuple):
    source: Path | pd.DataFrame
    value_column: object


def name_logs(readings: Sources, value_column: object, mentioned: Sequence[str]) -> dict[str, Logs]:
    """A quantity is named by its key in a mapping, by its column if one file has several, or else by its file.

    A single one takes the name by which other options have `mentioned` it.
    """
    given = list(readings.values()) if isinstance(readings, Mapping) else _listed(readings)
    sources, columns = list(map(located, given)), _listed(value_column) or [None]
    if isinstance(readings, Mapping):
        names = list(map(str, readings))
    elif len(sources) == 1 and (len(columns) > 1 or columns[0]):
        names, sources = [_fit(str(column).strip("*")) for column in columns], sources * len(columns)
    elif len(sources) > 1 and any(isinstance(source, pd.DataFrame) for source in sources):
        raise InputError('DataFrames need names for their quantities: pass {"temperature": ..., "humidity": ...}')
    else:
        names = [
            _fit(source.resolve().stem if source.is_dir() else source.stem) if isinstance(source, Path) else UNNAMED
            for source in sources
        ]
    if len(names) == 1 and not isinstance(readings, Mapping):
        names = [_only_name(names[0], mentioned)]
    if len(columns) not in (1, len(sources)):
        raise InputError(f"--value-column is given {len(columns)} times for {len(sources)} files: give 1, or 1 each")
    try:
        check_names(names)
    except ValueError as error:
        raise InputError(f"{error}. Each file is taken for a quantity; {ONE_A_LOGGER}") from None
    return dict(zip(names, map(Logs, sources, columns * (len(sources) // len(columns))), strict=True))


def _only_name(name: str, mentioned: Sequence[str]) -> str:
    """Of a single quantity, whose file's name, such as logs-march, need not say what it is."""
    return next(iter([*mentioned, *quantities_in(name, sure=True)]), UNNAMED)


def located(source: object) -> Path | pd.DataFrame:
    if not isinstance(source, str | Path | pd.DataFrame):
        raise InputError(f"expected a path or a DataFrame, not {type(source).__name__}")
    return source if isinstance(source, pd.DataFrame) else Path(source)


def _listed(given: object) -> list[object]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _fit(name: str) -> str:
    return UNFIT_FOR_FILES.sub("_", name).encode(errors="replace")[:64].decode(errors="ignore").strip() or UNNAMED
