"""The rounds that have been committed, for any thread to read while the sink runs.

It shares the state's one connection, and holds that for a few rounds at a time, so the radio never waits for a reader.
"""

from bisect import bisect_left
from collections.abc import Iterator

from sparsemote.live.state import Round, State


class Archive:
    def __init__(self, state: State) -> None:
        self._state = state

    @property
    def count(self) -> int:
        """Of the rounds, which are numbered from 1."""
        return self._state.committed

    def rounds(self, after: int = 0, until: int | None = None) -> Iterator[Round]:
        """Those after the first number, up to and with the second."""
        return self._state.rounds(after, self.count if until is None else min(until, self.count))

    def before(self, time_ms: float) -> int:
        """How many rounds began before that Unix time."""
        return bisect_left(range(1, self.count + 1), time_ms, key=self._state.time_ms)
