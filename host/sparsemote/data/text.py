"""A user's file as text, in whichever usual encoding it was saved."""

import math
from pathlib import Path

import charset_normalizer

from sparsemote.errors import InputError


def read_text(path: Path, most_bytes: int) -> str:
    return decode(read_bytes(path, most_bytes), path)


def read_bytes(path: Path, most_bytes: int) -> bytes:
    try:
        if path.stat().st_size > most_bytes:
            raise InputError(f"{path} is larger than {most_bytes // 10**6} MB, the most that is read; shorten it")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def decode(raw: bytes, path: Path) -> str:
    # A table of figures is not prose, so the library's test for garbled prose is off. So is its trust in a line that
    # names an encoding, which outlives the encoding when a file is saved again.
    matches = charset_normalizer.from_bytes(
        raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)  # which nearly any bytes fit
    if match is None or "\0" in str(match):
        raise InputError(f"{path} is not a text file; save it as plain text in UTF-8")
    return str(match)
