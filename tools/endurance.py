"""Years of `lora-thirty` on the flashed path, in virtual time: python tools/endurance.py [DAYS [SEED]]

`build` writes each node's files. The firmware's own start-up, loop, chip and retained memory then run from them, under
CPython, against the live sink and its folder. What is virtual: MicroPython's `machine` and `time`, and the radio's and
the sensor's drivers, which the stand-in boards test in real time.

Clocks are up to 1% off and wander by 0.5%, and 5% of the packets are lost. Now and then a board browns out as it
sends, or a bit of its retained memory flips. The sink is away for a week, and later a node is added.
"""

import heapq
import importlib
import math
import secrets
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from random import Random
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from greenlet import getcurrent, greenlet

import sparsemote
from sparsemote.data.nodes import COULOMBS_A_MAH
from sparsemote.emulator import energy
from sparsemote.emulator.clocks import Clocks
from sparsemote.emulator.radio import Radio, Transmission
from sparsemote.fixed.kernels import compile_kernels
from sparsemote.live.fleet import Fleet, load_fleet
from sparsemote.live.recorder import Recorder
from sparsemote.live.timekeeper import DAY_MS, Now
from sparsemote.network.secret import network_key
from sparsemote.network.star import boot_ms
from sparsemote.scenario.schema import Scenario

NODES = 31  # the last is added later
_LOSS = 0.05
_EPOCH_MS = 1_800_000_000_000
_POWER_ON, _HARD_RESET, _WATCHDOG, _DEEP_SLEEP = 1, 2, 3, 4  # an ESP32's reset causes
_OF_THE_BOARD = ("sparsemote_node", "machine", "esp32", "network")  # modules that must not outlast the run


def weather(node: int, now_ms: Any) -> Any:
    days = now_ms / DAY_MS
    return 10 + node / 10 + 9 * np.sin(days / 58) + 3 * np.sin(days / 1.3 + node / 9) + 4 * np.sin(math.tau * days)


class _Reset(BaseException):
    """The interpreter ends."""


class Board:
    """Its firmware is a coroutine that waits on the field's time. It is its own radio and sensor."""

    def __init__(self, field: "Field", node: int, folder: Path) -> None:
        self.memory, self.cause = field.rng.randbytes(64), _POWER_ON
        self.listening_since_ms = math.inf
        self.heard: list[bytes] = []
        self._field, self._node, self._home = field, node, str(folder / "sparsemote")
        self._booted_tick = self._sleep_ms = self._turn = 0
        self._dead = False  # until the firmware has unwound
        self._coroutine = greenlet(self._live)
        field.meter.power_on(node, field.now_ms, False)
        self.resume_in(0)

    def resume_in(self, delay_ms: int) -> None:
        """In place of any earlier wish."""
        turn = self._turn = self._turn + 1
        self._field.after(delay_ms, lambda: self._enter() if turn == self._turn else None)

    def tick(self) -> int:
        return self._field.clocks.tick(self._node, self._field.now_ms)

    def ticks_ms(self) -> int:
        return self.tick() - self._booted_tick

    def pause(self, ticks: int, awake: bool = True) -> None:
        field = self._field
        field.meter.switch(self._node, self.listening_since_ms < math.inf, awake)
        self._wait(field.clocks.after(self._node, field.now_ms, ticks) - field.now_ms)

    def reset(self, cause: int, sleep_ms: int = 0) -> None:
        if not self._dead:
            self._dead, self.cause, self._sleep_ms = True, cause, sleep_ms
        raise _Reset

    def wake(self) -> bool:
        asleep = self.listening_since_ms == math.inf
        if asleep:
            self.listening_since_ms = self._field.now_ms + self._field.scenario.modem.wake_ms
            self.pause(self._field.scenario.modem.wake_ms)
        return asleep

    def sleep(self) -> None:
        self.listening_since_ms = math.inf
        self.heard.clear()

    def send(self, data: bytearray, length: int) -> None:
        field = self._field
        if field.happens("brown-outs"):
            self.reset(_POWER_ON)
        airtime_ms = field.send(self._node, bytes(data[:length]))
        field.meter.pay(self._node, energy.SENDING, airtime_ms)
        self.listening_since_ms = field.now_ms + airtime_ms
        self._wait(airtime_ms)

    def receive(self, buffer: bytearray) -> int:
        packet = self.heard.pop(0) if self.heard else b""
        buffer[: len(packet)] = packet
        return len(packet)

    def wait(self, most_ms: int) -> None:
        if not self.heard:
            self.pause(most_ms)

    def start(self) -> int:
        return self._field.scenario.sensor.convert_ms

    def read(self, row: int) -> int:
        return round(100 * float(weather(self._node, self._field.now_ms)))

    def _enter(self) -> None:
        self._field.board = self
        self._coroutine.switch()

    def _wait(self, wait_ms: int) -> None:
        self.resume_in(wait_ms)
        getcurrent().parent.switch()  # type: ignore[union-attr]
        self._field.meter.settle(self._node, self._field.now_ms)

    def _live(self) -> None:
        field, node = self._field, self._node
        while True:
            self._booted_tick, self._dead = self.tick(), False
            field.meter.pay(node, energy.WAKE, 1)
            try:
                field.start_firmware(self._home, self._home + "/a")
            except _Reset:
                if self.cause != _DEEP_SLEEP:
                    self.sleep()
            if self.cause == _DEEP_SLEEP and field.happens("damaged memories"):
                at = field.rng.randrange(len(self.memory))
                self.memory = self.memory[:at] + bytes([self.memory[at] ^ 4]) + self.memory[at + 1 :]
            if self.listening_since_ms == math.inf:
                field.meter.sleep_deeply(node)
            self._wait(field.clocks.after(node, field.now_ms, self._sleep_ms) - field.now_ms + field.boot_ms)


class Field:
    def __init__(self, fleet: Fleet, seed: int, mishap_chance: float) -> None:
        deployment, numbers = fleet.deployment, np.random.default_rng(seed)
        schedule = deployment.stations.schedule
        self.now_ms, self.rng, self.boot_ms = 0, Random(seed), boot_ms(fleet.scenario)
        self.scenario: Scenario = fleet.scenario
        self.clocks = Clocks(numbers.choice([-10_000, 10_000], NODES).tolist(), [5000] * NODES, 0, numbers)
        self.meter = energy.Meter(deployment.power)
        self.mishaps = {"brown-outs": 0, "damaged memories": 0}
        self.boards: list[Board] = []
        self.board: Board  # whose firmware runs
        self.sink: Recorder | None = None
        self.start_firmware: Callable[[str, str], None]
        self._air = Radio(schedule.delivery, schedule.delay_ms, _LOSS, fleet.scenario.modem, numbers)
        self._events: list[tuple[int, int, Callable[[], object]]] = []
        self._order, self._sink_turn, self._mishap_chance = count(), 0, mishap_chance

    def happens(self, mishap: str) -> bool:
        happens = self.rng.random() < self._mishap_chance
        self.mishaps[mishap] += happens
        return happens

    def after(self, delay_ms: int, action: Callable[[], object]) -> None:
        heapq.heappush(self._events, (self.now_ms + delay_ms, next(self._order), action))

    def run(self, days: float) -> np.ndarray[Any, Any]:
        """Return each node's mAh a day meanwhile."""
        end_ms, before_j = self.now_ms + round(days * DAY_MS), self.meter.left_j
        while self._events[0][0] < end_ms:
            self.now_ms, _, action = heapq.heappop(self._events)
            action()
        self.now_ms = end_ms
        for node in range(len(self.boards)):
            self.meter.settle(node, end_ms)
        spent_j = (before_j - self.meter.left_j)[: len(self.boards)]
        return spent_j / self.scenario.modem.volts / COULOMBS_A_MAH / days

    @contextmanager
    def sink_running(self, fleet: Fleet, folder: Path) -> Iterator[None]:
        def clock() -> Now:
            return Now("boot", self.now_ms, _EPOCH_MS + self.now_ms)

        key = network_key(fleet.key_place.key_path, create=False)
        with closing(Recorder(fleet, key, folder, clock, lambda event: None, self.rng.randbytes)) as self.sink:
            self.sink._state._sql("PRAGMA synchronous = OFF")  # no power is cut here, and the disk would set the pace
            self.sink.start()
            self._serve_sink(b"")
            yield
        self.sink = None

    def send(self, station: int, packet: bytes) -> int:
        sent = self._air.start(station, self.now_ms, packet)
        self.after(sent.end_ms - sent.start_ms, partial(self._deliver, sent))
        return sent.end_ms - sent.start_ms

    def _deliver(self, sent: Transmission) -> None:
        for node, board in enumerate(self.boards):
            if board.listening_since_ms <= sent.start_ms and self._air.arrives(sent, node):
                board.heard.append(sent.data)
                board.resume_in(0)
        if sent.sender != NODES and self._air.arrives(sent, NODES):
            self._serve_sink(sent.data)

    def _serve_sink(self, heard: bytes) -> None:
        if self.sink:
            if answer := self.sink.exchange(heard):
                self.send(NODES, answer)
            turn = self._sink_turn = self._sink_turn + 1
            self.after(self.sink.idle_ms(), lambda: self._serve_sink(b"") if turn == self._sink_turn else None)


class _Inert:
    """A pin, an ADC, a watchdog or the Wi-Fi: whatever is asked of it, it answers 0."""

    IN = OUT = 0

    def __init__(self, *arguments: object, **options: object) -> None:
        pass

    def __call__(self, *arguments: object, **options: object) -> int:
        return 0

    def __getattr__(self, name: str) -> "_Inert":
        return self

    def __getitem__(self, address: int) -> int:
        return 0


@contextmanager
def _firmware(field: Field) -> Iterator[None]:
    """Import the board's half of the firmware, as on an ESP32-S3 that is whichever board is running."""

    def memory(record: bytes | None = None) -> bytes:
        field.board.memory = field.board.memory if record is None else record
        return field.board.memory

    def fail(error: Exception, file: object = None) -> None:
        raise SystemExit(f"the firmware failed: {error!r}") from error

    machine = SimpleNamespace(
        Pin=_Inert, ADC=_Inert, WDT=_Inert, mem32=_Inert(), RTC=lambda: SimpleNamespace(memory=memory),
        PWRON_RESET=_POWER_ON, WDT_RESET=_WATCHDOG, DEEPSLEEP_RESET=_DEEP_SLEEP, reset_cause=lambda: field.board.cause,
        reset=lambda: field.board.reset(_HARD_RESET), deepsleep=lambda ms: field.board.reset(_DEEP_SLEEP, ms),
        lightsleep=lambda ms: field.board.pause(ms, awake=False),
    )  # fmt: skip
    time = SimpleNamespace(
        ticks_ms=lambda: field.board.ticks_ms(),
        time_ns=lambda: field.board.tick() * 1_000_000,
        sleep_ms=lambda ms: field.board.pause(ms),
    )
    os = SimpleNamespace(**vars(importlib.import_module("os")))
    os.uname, os.urandom = lambda: SimpleNamespace(machine="module with ESP32S3"), field.rng.randbytes
    port = {"machine": machine, "time": time, "os": os, "sys": SimpleNamespace(platform="esp32", print_exception=fail)}
    with patch.dict(sys.modules, esp32=_Inert(), network=SimpleNamespace(WLAN=_Inert, STA_IF=0)):
        real = {name: sys.modules.get(name) for name in port}
        sys.modules |= port  # type: ignore[arg-type]
        try:
            names = ("board.startup", "board.loop", "sensor.analog", "sensor.switched")
            startup, loop, *_ = (importlib.import_module(f"sparsemote_node.{name}") for name in names)
        finally:
            sys.modules |= {name: module for name, module in real.items() if module}
        vars(loop).update(build_radio=lambda *_: field.board, build_sensor=lambda *_: field.board)
        vars(startup)["print"] = lambda *_: None
        field.start_firmware = startup.start
        yield
        libraries = {name: sys.modules[name] for name in sys.modules if name.partition(".")[0] not in _OF_THE_BOARD}
    sys.modules |= libraries  # numba breaks if one that it imported meanwhile is imported again


@dataclass(frozen=True)
class Findings:
    asked: int
    arrived: float  # the share of those, in their round
    worst_error: float  # of a logged reading, against the weather in the middle of its round
    longest_silence_h: float  # of any node, while the sink was up
    usual_mah: float  # a day, for the worst node
    without_sink: float  # the most that any day cost a node while the sink was away, over its usual one
    files_changed: int
    mishaps: dict[str, int]


def endure(days: float, seed: int, folder: Path) -> Findings:
    compile_kernels()
    away_days, key = min(7, math.ceil(days / 5)), folder / "network.key"

    def flash(nodes: int) -> tuple[Fleet, list[Path]]:
        changes = {"network.nodes": nodes}
        built = sparsemote.build("lora-thirty", "heltec-wsl3", folder / f"boards-{nodes}", key=key, changes=changes)
        return load_fleet("lora-thirty", changes, key), list(built.folders.values())

    def files() -> set[tuple[Path, int]]:
        return {(path, path.stat().st_mtime_ns) for path in folder.glob("boards-*/**/*")}

    (first, slots), (later, later_slots) = flash(NODES - 1), flash(NODES)
    field, flashed = Field(later, seed, mishap_chance=max(1e-3, 0.02 / days)), files()
    with _firmware(field), patch("os.fsync", lambda descriptor: None):
        field.boards += [Board(field, node, slot) for node, slot in enumerate(slots)]
        with field.sink_running(first, folder / "sink"):
            field.run(days / 5)
            usual = field.run(days / 5)
        alone = np.max([field.run(1) for _ in range(away_days)], axis=0)
        with field.sink_running(first, folder / "sink"):
            field.run(days / 5)
        field.boards.append(Board(field, NODES - 1, later_slots[-1]))
        with field.sink_running(later, folder / "sink"):
            field.run(2 * days / 5 - away_days)

    readings, selected = (
        pd.read_csv(folder / "sink" / f"{name}.csv", index_col=0) for name in ("readings", "selected")
    )
    times_ms = pd.to_datetime(readings.index, format="ISO8601").as_unit("ms").astype("int64").to_numpy() - _EPOCH_MS
    truth = np.column_stack([weather(node, times_ms + 150_000) for node in range(NODES)])
    came, asked = readings.notna().to_numpy(), selected.to_numpy() == 1
    added = int(np.searchsorted(times_ms, (3 * days / 5 + away_days) * DAY_MS))
    rows = [[added if node == NODES - 1 else 0, *np.flatnonzero(came[:, node]), len(came)] for node in range(NODES)]
    return Findings(
        asked=int(asked.sum()),
        arrived=float(came[asked].mean()),
        worst_error=float(np.nanmax(np.abs(readings.to_numpy() - truth))),
        longest_silence_h=max(int(np.diff(heard).max()) for heard in rows) * first.deployment.period_s / 3600,
        usual_mah=float(usual.max()),
        without_sink=float((alone / usual).max()),
        files_changed=len(flashed ^ files()),
        mishaps=field.mishaps,
    )


if __name__ == "__main__":
    length = float(sys.argv[1]) if sys.argv[1:] else 730
    chosen = int(sys.argv[2]) if sys.argv[2:] else secrets.randbits(32)
    with tempfile.TemporaryDirectory() as temporary:
        found = endure(length, chosen, Path(temporary))
    print(f"{length:g} days, seed {chosen}", *(f"{name}: {value}" for name, value in vars(found).items()), sep="\n")
