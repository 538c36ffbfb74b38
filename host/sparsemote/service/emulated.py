"""`sink --emulate`: the recorder takes the sink's place in the emulator, whose time it keeps.

The nodes, the signal and the faults are those of `run`. When the signal ends, it begins again. In a folder that is gone
on with, the time and the signal go on from its last round, with nodes that are as new.
"""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path

from sparsemote.arrays import Indices
from sparsemote.emulator.backends import InProcessPort
from sparsemote.emulator.run import start_emulator
from sparsemote.emulator.setup import set_up
from sparsemote.errors import InputError
from sparsemote.live.fleet import Fleet
from sparsemote.live.key_place import key_place
from sparsemote.live.recorder import Recorder
from sparsemote.live.state import State
from sparsemote.live.timekeeper import EARLIEST_MS, Now, system_now
from sparsemote.scenario.loading import is_bundled, locate, scenario_name
from sparsemote.scenario.plugins import load_with_plugins
from sparsemote.sink.sink import SinkRound
from sparsemote.sink.station import SinkStation
from sparsemote_node.link.cipher import KEY_BYTES
from sparsemote_node.settings import TICK_MASK

PACE_S = 3  # between rounds, for someone who watches
_MADE_UP_ROUNDS = 720  # at least, of a signal that has no logs: a whole number of its days
_KEY = bytes(KEY_BYTES)  # no frame leaves this process


class EmulatedFeed:
    """To the recorder it is the clock and the port. To the emulator it is the sink."""

    def __init__(self, scenario: str | Path, changes: Mapping[str, object], folder: Path, rounds: int | None) -> None:
        keys, plugins = load_with_plugins(scenario, changes)
        if not keys.has_sink:
            raise InputError(
                f"{scenario} has no sink: set network.sink, or try `demo`. The consensus filter takes none."
            )
        if "rounds" not in changes:
            logged = keys.signal.kind == "field" or (keys.signal.kind == "series" and keys.signal.readings)
            length = None if logged else max(keys.rounds or 0, _MADE_UP_ROUNDS)
            keys = keys.model_copy(update={"rounds": length})
        self._setup = set_up(keys.model_copy(update={"until_empty": False}), plugins)
        self.fleet = Fleet(self._setup, None, key_place(scenario), scenario_name(scenario), emulated=True)
        self.key, self.air_key = _KEY, self.fleet.air_key(_KEY)
        origin = str(scenario if is_bundled(scenario) else locate(scenario).resolve())
        self.network_id = f"emulated-{hashlib.sha256(ascii(origin).encode()).hexdigest()[:10]}"
        self.finished: list[SinkRound] = []  # the recorder has taken them
        self.idle_ms = self._tick = self._steady_ms = 0
        self._paced = rounds is None
        self._recorder: Recorder
        self._begin_clock(folder, rounds or 0)

    def now(self) -> Now:
        return Now("emulated", self._steady_ms, self._origin_ms + self._steady_ms)

    def serve(self, recorder: Recorder, tell: Callable[[str], None], done: Callable[[], bool]) -> None:
        self._recorder, setup = recorder, self._setup
        pace = f" Here one comes every {PACE_S} s, until Ctrl-C." if self._paced else ""
        tell(f"Emulating {setup.model.nodes} nodes. By their clocks, a round takes {setup.period_s:g} s.{pace}")
        inputs = self._inputs(recorder.archive.count, tell)
        emulator = start_emulator(setup, [InProcessPort(name) for name in self.fleet.ids], self)
        began_s = time.monotonic()
        losses = [fault for fault in setup.scenario.faults if fault.kind == "sink-loss"]
        lost_in = min((fault.from_round for fault in losses if fault.until_round is None), default=None)
        for _ in islice(emulator.rounds(inputs), lost_in):
            emulator.capture.data.clear()
            if done():
                return
            if self._paced:
                time.sleep(max(0, began_s + PACE_S - time.monotonic()))
                began_s = time.monotonic()
        tell("By the scenario's faults, the sink is now lost for good.")

    def close(self) -> None:
        pass

    @property
    def station(self) -> SinkStation:
        return self._recorder.station

    def boot(self, tick: int, saved: bytes, away_ms: int) -> None:
        self._tick, self._steady_ms = tick, self._steady_ms + away_ms
        self._recorder.start((saved, away_ms))

    def exchange(self, tick: int, heard: bytes) -> bytes:
        self._tick, self._steady_ms = tick, self._steady_ms + (tick - self._tick & TICK_MASK)
        sending = self._recorder.exchange(heard)
        self.idle_ms = self._recorder.idle_ms()
        return sending

    def _begin_clock(self, folder: Path, rounds: int) -> None:
        """In a new folder, rounds that come without waiting end at the present, where a dashboard looks for them."""
        period_ms = self._setup.shared.period_ms
        with closing(State(folder)) as state:
            last = state.notes.get("time")
        if last:
            self._steady_ms = math.ceil(last["steady_ms"] / period_ms) * period_ms
            self._origin_ms = last["unix_ms"] - last["steady_ms"]
        else:
            self._steady_ms, self._origin_ms = 0, max(EARLIEST_MS, system_now().unix_ms - rounds * period_ms)

    def _inputs(self, done: int, tell: Callable[[str], None]) -> Iterator[Indices]:
        world = self._setup.world
        yield from islice(world.inputs(), done % len(world.truth), None)
        tell(f"The signal has ended after {len(world.truth)} rounds, and begins again.")
        while True:
            yield from world.inputs()
