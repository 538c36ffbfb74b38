"""What a node measures: one quantity, or several that travel in one report."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from sparsemote.errors import some

MOST_QUANTITIES = 8
UNNAMED = "value"  # the only quantity of a scenario that names none
UNFIT_FOR_FILES = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]')
_LONGEST_NAME = 64

ForEach = float | dict[str, float]  # one number for every quantity, or a number for some, by name


@dataclass(frozen=True)
class Quantity:
    name: str
    unit: str | None
    step: float | None  # what one count of its sensor is worth, if the part or the scenario says
    sensor: str | None
    measures: str | None  # which of that part's outputs it is
    tolerance: float | None
    alarm_below: float | None
    alarm_above: float | None


def value_for(name: str, given: ForEach | None) -> float | None:
    return given.get(name) if isinstance(given, dict) else given


def check_names(names: Collection[str]) -> None:
    """Raise ValueError unless each can stand in the names of its own files."""
    if not 1 <= len(names) <= MOST_QUANTITIES:
        raise ValueError(f"a node measures 1 to {MOST_QUANTITIES} quantities, not {len(names)}")
    for name in names:
        if not 1 <= len(name.encode()) <= _LONGEST_NAME or name != name.strip() or UNFIT_FOR_FILES.search(name):
            raise ValueError(
                f"{name!r:.80} cannot name a quantity, as it goes into file names: use up to {_LONGEST_NAME} letters, "
                "digits, hyphens and underscores"
            )
    folded = [name.casefold() for name in names]
    if twins := [name for name in names if folded.count(name.casefold()) > 1]:
        raise ValueError(f"the quantities {some(twins)} have the same name: give each its own")


def check_named(key: str, given: ForEach | None, names: Collection[str]) -> None:
    if isinstance(given, dict) and (unknown := [name for name in given if name not in names]):
        raise ValueError(f"{key} names {some(unknown)}, but the quantities are {some(list(names))}")
