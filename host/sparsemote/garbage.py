"""Python's collector of reference cycles, held back while many lasting objects are made."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 100_000  # between collections, in place of 700 or 2,000


@contextmanager
def collected_rarely() -> Iterator[None]:
    """Otherwise a third of a command's start goes on searching what it has just imported for garbage."""
    usual = gc.get_threshold()
    gc.set_threshold(_YOUNG_OBJECTS if usual[0] else 0, *usual[1:])  # 0 stands for never
    try:
        yield
    finally:
        gc.set_threshold(*usual)
