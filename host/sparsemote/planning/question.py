"""What the user asks of a plan, checked once."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import ConfigDict, Field, model_validator

from sparsemote.data.options import ReadOptions, Texts
from sparsemote.errors import InputError
from sparsemote.scenario.quantities import ForEach, check_named
from sparsemote.scenario.schema import WATCH_KEYS, Domain
from sparsemote.validation import validate_flat

DEFAULT_LIFETIME = 0.9
BY_QUANTITY = ("target_error", *WATCH_KEYS)  # options that take one number for all quantities, or some by name


class Question(ReadOptions):
    """Of one quantity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    select: int | None = Field(ge=1)
    target_error: float | None = Field(gt=0)
    tolerance: float | None = Field(ge=1e-100, le=1e100)
    alarm_below: float | None = Field(ge=-1e100, le=1e100)
    alarm_above: float | None = Field(ge=-1e100, le=1e100)
    train: float = Field(ge=0, lt=1)
    lifetime: float | None = Field(gt=0, le=1)
    days: float | None = Field(gt=0, le=1e6)
    fixed: bool
    exclude: Texts
    board: str | None
    modem: str | None
    sensor: str | None
    domain: Domain | None
    seed: int = Field(ge=0, lt=2**63)
    watch: dict[str, ForEach] = Field(default={}, exclude=True)  # in any quantity, as keys of a scenario's selection

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if self.select and self.target_error:
            raise ValueError("--select and --target-error are alternatives; keep one")
        if self.lifetime and self.days:
            raise ValueError("--lifetime and --days are alternatives; keep one")
        if self.fixed and (self.lifetime or self.days):
            raise ValueError("--fixed reads the same nodes in every round, so it takes neither --lifetime nor --days")
        if self.watch and (self.fixed or self.lifetime):
            raise ValueError("with a tolerance or an alarm any node may report, so remove --fixed and --lifetime")
        if self.alarm_below is not None and self.alarm_above is not None and self.alarm_below >= self.alarm_above:
            raise ValueError("--alarm-below must be less than --alarm-above")
        return self


def ask(columns: Mapping[str, object], values: Mapping[str, Any]) -> dict[str, Question]:
    """Of each quantity. `columns` has the value column of each, by name."""
    spellings = {name.casefold(): name for name in columns}
    by_name = {
        key: {spellings.get(str(name).casefold(), name): number for name, number in values[key].items()}
        for key in BY_QUANTITY
        if isinstance(values[key], Mapping)
    }
    try:
        for key, given in by_name.items():
            check_named(_spelled(key), given, columns)
    except ValueError as error:
        raise InputError(str(error)) from None
    own = {
        name: {**values, "value_column": column} | {key: given.get(name) for key, given in by_name.items()}
        for name, column in columns.items()
    }
    checked = {name: _checked(each) for name, each in own.items()}
    watch = {key: _for_each({name: getattr(each, key) for name, each in checked.items()}) for key in WATCH_KEYS}
    watch = {key: given for key, given in watch.items() if given is not None}
    return {name: _checked(each | {"watch": watch}) for name, each in own.items()}


def parse_for_each(key: str, texts: list[str]) -> dict[str, str] | str | None:
    """From an option's values on a command line: NUMBER, or NAME=NUMBER for each of some quantities."""
    pairs = [text.rpartition("=")[::2] for text in texts]
    by_name = {name.strip(): number for name, number in pairs}
    if "" in by_name and len(by_name) > 1:
        raise InputError(f"{_spelled(key)} takes one number for all quantities, or NAME=NUMBER for each, but not both")
    if "" in by_name and len({number for _, number in pairs}) > 1:
        raise InputError(f"{_spelled(key)} is given several times: say which quantity each is for, as NAME=NUMBER")
    return by_name.get("", by_name or None)


def _for_each(numbers: dict[str, float | None]) -> ForEach | None:
    if len(numbers) == 1:
        return next(iter(numbers.values()))
    return {name: number for name, number in numbers.items() if number is not None} or None


def _checked(values: Mapping[str, object]) -> Question:
    return validate_flat(Question, values, "an option of plan", spell=_spelled)


def _spelled(name: str) -> str:
    return f"--{name.replace('_', '-')}"
