"""Timers for the stand-ins' hardware.

Whoever looks at the hardware first runs what has fallen due, each action at the time for which it was set. So a busy
host can make the hardware slow to look at, but cannot change the order or the spacing of what it does.
"""

import heapq
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count


class Timeline:
    def __init__(self, on_sooner: Callable[[], None], clock: Callable[[], float] = time.monotonic) -> None:
        """`on_sooner` is called when `next_s` has come forward."""
        self.now_s = clock()
        self._on_sooner, self._clock = on_sooner, clock
        self._lock = threading.Lock()
        self._queue: list[tuple[float, int, Timer]] = []
        self._tickets = count()

    @contextmanager
    def present(self) -> Iterator[None]:
        """All use of the hardware is within this."""
        with self._lock:
            now_s = self._clock()
            while self.next_s <= now_s:
                self.now_s, _, timer = heapq.heappop(self._queue)
                timer.cancel()
                timer.action()
            self.now_s, next_s = now_s, self.next_s
            try:
                yield
            finally:
                if self.next_s < next_s:
                    self._on_sooner()

    @property
    def next_s(self) -> float:
        """When the next timer is due, or infinity."""
        while self._queue and self._queue[0][1] != self._queue[0][2].ticket:
            heapq.heappop(self._queue)
        return self._queue[0][0] if self._queue else float("inf")

    def enter(self, timer: "Timer", delay_s: float) -> int:
        ticket = next(self._tickets)
        heapq.heappush(self._queue, (self.now_s + delay_s, ticket, timer))
        return ticket


class Timer:
    """Runs `action` once, a delay after its latest start."""

    def __init__(self, timeline: Timeline, action: Callable[[], None]) -> None:
        self.action = action
        self.ticket: int | None = None
        self._timeline = timeline

    @property
    def running(self) -> bool:
        return self.ticket is not None

    def start(self, delay_s: float) -> None:
        self.ticket = self._timeline.enter(self, delay_s)

    def cancel(self) -> None:
        self.ticket = None
