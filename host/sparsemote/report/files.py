"""Tables and summaries as the bytes of files."""

import csv
import io
import json
import math
import operator
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sparsemote.errors import InputError

Content = pd.DataFrame | dict[str, Any] | str | bytes | Callable[[], str]  # a text that is dear to make can wait
_FORMULA = re.compile(r"[=@\t\r]|[+-](?!\d+$)")


def write_files(folder: Path, files: Mapping[str, Content], private: bool = False) -> None:
    """Into a folder that holds none of them. Only their owner can read `private` ones."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with open(folder / name, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            file.write(encoded(content))


def replace_file(path: Path, content: Content) -> None:
    """Whole or not at all. A draft that a kill leaves behind is taken up by the next call."""
    draft = path.with_name(f".{path.name}.draft")
    with writing_to(path.parent):
        draft.write_bytes(encoded(content))
        draft.replace(path)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turns the system's errors into the user's."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None


def plain(value: object) -> Any:
    """As JSON can hold it: NumPy's numbers become Python's, and NaN becomes None."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and np.isnan(value) else value


def encoded(content: Content) -> bytes:
    if isinstance(content, pd.DataFrame):
        content = table_text(content)
    elif isinstance(content, dict):
        content = json.dumps(plain(content), indent=2) + "\n"
    elif callable(content):
        content = content()
    return content.encode() if isinstance(content, str) else content


def table_text(table: pd.DataFrame, exact: bool = False) -> str:
    """As CSV, with the index first. Numbers have ten digits, or with `exact` all that read back to the same bits."""
    header = map(as_text, [table.index.name or "", *table.columns])
    if (kinds := set(table.dtypes)) in ({np.dtype(float)}, {np.dtype(int)}):  # a row at a time is five times as fast
        line = (",%r" if exact or np.dtype(int) in kinds else ",%.10g") * table.shape[1] + "\n"
        labels = (_csv([[as_text(label), ""]])[:-2] for label in table.index)
        cells = ((line % tuple(row.tolist())).replace("nan", "") for row in table.to_numpy())
        return _csv([header]) + "".join(map(operator.add, labels, cells))
    cell = as_text if exact else _rounded
    rows = ([as_text(label), *map(cell, row)] for label, *row in table.itertuples(name=None))
    return _csv(chain([header], rows))


def rows_text(rows: Iterable[Iterable[object]]) -> str:
    """As lines of CSV, with numbers of ten digits."""
    return _csv(map(_rounded, row) for row in rows)


def _csv(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _rounded(cell: object) -> str:
    return f"{cell:.10g}" if isinstance(cell, float) and not math.isnan(cell) else as_text(cell)


def as_text(cell: object) -> str:
    """What is missing is empty. A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(cell, str):
        return f"'{cell}" if _FORMULA.match(cell) else cell
    if cell is None or cell is pd.NA or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    return cell.isoformat() if isinstance(cell, datetime) else str(cell)
