"""What the sink has to tell, and the queues that carry it to the outputs.

Each output has a queue and a thread of its own, so one that is slow, stuck or broken holds up neither the radio nor
another output. A queue is bounded, and loses its oldest events when it is full. That costs an output no data: every
event carries the whole overview, and every round is in the archive.
"""

import traceback
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Condition, Thread
from typing import Literal, Protocol

from sparsemote.live.archive import Archive
from sparsemote.live.fleet import Fleet
from sparsemote.live.overview import Overview, Watcher

_MOST_QUEUED = 256
_CLOSING_S = 10  # for an output to take what is left in its queue

Kind = Literal["round", "joined", "alarm", "late", "low", "news"]


@dataclass(frozen=True)
class Event:
    """An `alarm`, `late` or `low` is told when it begins and when it ends. The overview shows which."""

    kind: Kind
    text: str  # a sentence; empty for a round
    overview: Overview  # a snapshot, which nobody changes
    node: str | None = None


@dataclass(frozen=True)
class Source:
    """What an output may use, from any thread, until it is closed."""

    fleet: Fleet
    folder: Path
    network_id: str  # letters, digits and hyphens. It lasts as long as the network's key, and does not give that away.
    archive: Archive
    overview: Overview  # as it was at the start
    say: Callable[[str], None]  # news for the user


class Output(Protocol):
    def open(self, source: Source) -> None:
        """Before the first event. It may raise InputError, and is then not closed."""

    def take(self, event: Event) -> None:
        """On the output's own thread, in order. It may take as long as it likes."""

    def close(self, hurried: bool) -> None:
        """After the last event. Unless `hurried`, as after Ctrl-C, it may wait for what it owes to be delivered."""


class Dispatcher:
    """`watch` is the caller's own. It is called on the radio's thread, so that it can stop the sink by raising."""

    def __init__(self, watch: Watcher) -> None:
        self._watch = watch
        self._queues: list[_Queue] = []
        self._asides: deque[str] = deque(maxlen=_MOST_QUEUED)  # what the outputs have said, and `watch` has not heard
        self._overview: Overview

    def open(self, outputs: Sequence[Output], source: Source) -> None:
        self._overview = source.overview
        for output in outputs:
            self._queues.append(_Queue(output, source))

    def post(self, event: Event) -> None:
        """From the radio's thread."""
        self._overview = event.overview
        for queue in self._queues:
            queue.put(event)
        self._tell_asides()
        self._watch(event.overview, event.text)

    def tell(self, text: str) -> None:
        """From the radio's thread."""
        self.post(Event("news", text, self._overview))

    def say(self, text: str) -> None:
        """From any thread. `watch` hears it before the next event."""
        self._asides.append(text)
        for queue in self._queues:
            queue.put(Event("news", text, self._overview))

    def close(self, hurried: bool) -> None:
        """The last to be opened goes first, so that a terminal that was opened first can show its last words."""
        if self._queues:
            try:
                self._queues[-1].close(hurried)
            except KeyboardInterrupt:
                hurried = True
            finally:
                self._queues = self._queues[:-1]
                self.close(hurried)
        self._tell_asides()

    def _tell_asides(self) -> None:
        while self._asides:
            self._watch(self._overview, self._asides.popleft())


class _Queue:
    def __init__(self, output: Output, source: Source) -> None:
        output.open(source)
        self._output, self._say = output, source.say
        self._events: deque[Event] = deque(maxlen=_MOST_QUEUED)
        self._changed, self._closing, self._failed = Condition(), False, False
        self._thread = Thread(target=self._deliver, daemon=True)
        self._thread.start()

    def put(self, event: Event) -> None:
        with self._changed:
            self._events.append(event)
            self._changed.notify()

    def close(self, hurried: bool) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        try:
            self._thread.join(_CLOSING_S)
        except KeyboardInterrupt:
            hurried = True
        self._output.close(hurried)

    def _deliver(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._events or self._closing)
                if not self._events:
                    return
                event = self._events.popleft()
            try:
                self._output.take(event)
            except Exception:  # the readings matter more than any output
                if not self._failed:
                    self._failed = True
                    self._say(f"An output failed, and the sink goes on.\n{traceback.format_exc()}")
