"""How to read a readings file. Commands and scenarios share these options; docs/reference/data.md describes them."""

import re
from datetime import UTC, date, timedelta, timezone, tzinfo
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo, field_validator

DateOrder = Literal["day-first", "month-first"]

UTC_OFFSET = re.compile(r"(?:UTC|GMT)? *([+-]) *(0?\d|1[0-4])(?::?([0-5]\d)(?::00)?)?", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"d": 86_400, "day": 86_400}


def _as_text(value: object) -> object:
    """TOML and Python have numbers and dates where a command line has only text."""
    return str(value) if isinstance(value, int | float | date) and not isinstance(value, bool) else value


def _as_list(value: object) -> object:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]


class ReadOptions(BaseModel):
    """A column is given by its name, or by its number from 1."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    time_column: Text | None = None
    node_column: Text | None = None  # the node ids of a long table
    value_column: Text | None = None  # the readings of a long table or of each file in a folder, or their quantity
    columns: Texts = []  # the nodes to keep: names or patterns such as AirTemp*
    where: Texts = []  # the rows to keep, such as depth=5
    sheet: Text | None = None  # of a workbook
    missing: Texts = []  # what stands for no reading, such as -9999
    interval: str | None = None  # the time between rounds, such as 10min
    hold: bool | None = None  # whether a value stands until the next; None if the file is to show it
    date_order: DateOrder | None = None
    zone: str | None = None  # of times that state none: Europe/Paris, UTC or -07:00
    start: Text | None = None
    end: Text | None = None

    @field_validator("where")
    @classmethod
    def _are_conditions(cls, conditions: list[str]) -> list[str]:
        for text in conditions:
            if "=" not in text[1:]:
                raise ValueError(f"{text!r:.60} is not a condition; write it as COLUMN=CELL, such as depth=5")
        return conditions

    @field_validator("interval", "zone")
    @classmethod
    def _parses(cls, text: str | None, info: ValidationInfo) -> str | None:
        if text is not None:
            (parse_zone if info.field_name == "zone" else parse_interval)(text)
        return text


def option(name: str, value: str = "") -> str:
    """An option as a message names it: for the command line, and for a scenario."""
    return f"--{name.replace('_', '-')}{f' {value}' if value else ''} (signal.{name})"


def parse_interval(text: str) -> timedelta:
    match = re.fullmatch(rf"(\d{{1,6}}(?:\.\d+)?) ?({'|'.join(_SECONDS)})s?", text.strip().lower())
    if not match or (seconds := float(match[1]) * _SECONDS[match[2]]) < 0.001 or seconds > 366 * 86_400:
        raise ValueError(f"{text!r:.60} is not an interval from 1ms to 366d; write it as 30s, 10min, 1h or 1d")
    return timedelta(seconds=seconds)


def parse_zone(text: str) -> tzinfo:
    if text.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if match := UTC_OFFSET.fullmatch(text):
        return timezone(int(f"{match[1]}1") * timedelta(hours=int(match[2]), minutes=int(match[3] or 0)))
    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{text!r:.60} is not a time zone; write it as Europe/Paris, UTC or -07:00") from None
