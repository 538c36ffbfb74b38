"""A rig file: what runs nodes besides this process, and the limits that they are held to."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from sparsemote.data.text import read_text
from sparsemote.errors import InputError
from sparsemote.validation import validate_flat

MOST_PLACES = 6  # the nodes of the suite's smallest network


class RigKeys(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    ports: list[str] = []  # devices or pyserial URLs
    unique_ids: list[str] = []  # of boards to find on USB
    stand_ins: int = Field(0, ge=0)
    processes: int = Field(0, ge=0)
    least_free_heap_bytes: int = Field(8192, ge=0)
    longest_solve_s: float = Field(10, gt=0)


def read_rig(path: Path | None, ports: list[str]) -> RigKeys:
    """With `ports` added. A rig that names nothing gets a stand-in board and a process."""
    try:
        values = tomllib.loads(read_text(path, 100_000)) if path else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not TOML: {error}") from None
    keys = validate_flat(RigKeys, values, "a key of a rig", str(path))
    keys = keys.model_copy(update={"ports": list(dict.fromkeys(keys.ports + ports))})
    places = len(keys.ports) + len(keys.unique_ids) + keys.stand_ins + keys.processes
    if places > MOST_PLACES:
        raise InputError(f"a rig has up to {MOST_PLACES} boards and processes, not {places}")
    return keys if places else keys.model_copy(update={"stand_ins": 1, "processes": 1})
