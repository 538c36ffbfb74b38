"""Real nodes and the recording sink, in virtual time, on a channel where every frame reaches everyone."""

import heapq
from itertools import count
from random import Random

import numpy as np
import pandas as pd

from sparsemote.fixed.kernels import compile_kernels
from sparsemote.live.recorder import Recorder
from sparsemote.live.timekeeper import Now
from sparsemote_node.link.words import NO_READING, write_word
from sparsemote_node.node import Node
from sparsemote_node.settings import BY_POWER, TICK_MASK
from tests.support.networks import KEY

START_MS = 1_800_000_000_000
HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS


def read_back(path):
    """One of the sink's tables, by Unix milliseconds."""
    table = pd.read_csv(path, index_col=0)
    return table.set_axis(pd.to_datetime(table.index, format="ISO8601", utc=True).as_unit("ms").astype("int64"))


def weather(node, now_ms):
    days = now_ms / DAY_MS
    return 12 + node + (5 + node / 2) * np.sin(2 * np.pi * days + node / 10)


class LiveField:
    """`now_ms` is the true time since START_MS, and the host's clock is `clock_error_ms` off that."""

    def __init__(self, fleet, folder, key=KEY, sense=weather):
        compile_kernels()
        self.now_ms = self.clock_error_ms = 0
        self.battery_mv = 3000
        self.fleet, self.folder, self.key, self.sense = fleet, folder, key, sense
        self.period_ms = fleet.deployment.shared.period_ms
        self.nodes, self.sink, self.events, self.news = {}, None, [], []
        self.sent = set()  # (node, true Unix ms of the round, reading)
        self.arrived = set()  # those that reached the sink which had asked for them
        self.senders = []  # of every frame
        self.frames, self._jammed = [], False
        self._boots, self._booted_ms, self._rng = 0, -5000, Random(0)
        self._events, self._order, self._turns, self._samples = [], count(), {}, {}
        self._sink_place = -1 if fleet.deployment.stations.star else len(fleet.ids)  # a star's list may grow
        self._started_ms = 0

    def power_on(self, *nodes, key=None, place=None):
        """A node takes the place of the board with its number, unless it is given another."""
        deployment = self.fleet.deployment
        for node in nodes or range(len(self.fleet.ids)):
            own_key, seed = deployment.node_key(self.fleet.air_key(key or self.key), node), self._rng.randbytes(32)
            board = node if place is None else place
            self.nodes[board] = Node(deployment.settings[node], own_key, seed, self.now_ms & TICK_MASK, 0, BY_POWER)
            self._wake(board, 0)

    def jam(self, jammed=True):
        self._jammed = jammed

    def play(self, frame):
        self._deliver(None, frame, None)

    def start_sink(self):
        def post(event):
            self.events.append(event)
            self.news.extend([event.text] * bool(event.text))

        self.sink = Recorder(self.fleet, self.key, self.folder, self._clock, post, self._rng.randbytes)
        self._started_ms = self.now_ms
        self.sink.start()
        self._wake(self._sink_place, 0)

    def kill_sink(self):
        """Closing commits nothing: it only lets go of the folder, as the end of a process does."""
        if self.sink:
            self.sink.close()
        self.sink = None

    def reboot_host(self):
        self.kill_sink()
        self._boots, self._booted_ms = self._boots + 1, self.now_ms

    def assert_whole(self):
        """Every reading that arrived is in readings.csv once, under its node and time, and there is no other."""
        table = read_back(self.folder / "readings.csv")
        assert list(table.columns) == self.fleet.ids
        assert (np.diff(table.index) > 0).all()
        found = [
            (node, time_ms, value)
            for time_ms, *row in table.itertuples(name=None)
            for node, value in enumerate(row)
            if not np.isnan(value)
        ]

        def matches(sample, others):
            return sum(sample[::2] == other[::2] and abs(sample[1] - other[1]) <= 2000 for other in others)

        open_ms = START_MS + self.now_ms - self.fleet.deployment.shared.deadline_ms  # later ones may be open
        assert [sample for sample in self.arrived if sample[1] < open_ms and matches(sample, found) != 1] == []
        assert [sample for sample in found if not matches(sample, self.sent)] == []
        for name in ("estimates", "std", "selected"):
            assert read_back(self.folder / f"{name}.csv").index.equals(table.index)

    def said(self, words):
        return [news for news in self.news if words in news]

    def run(self, rounds):
        end_ms = self.now_ms + round(rounds * self.period_ms)
        while self._events and self._events[0][0] < end_ms:
            self.now_ms, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        self.now_ms = end_ms

    def _clock(self):
        return Now(str(self._boots), self.now_ms - self._booted_ms, START_MS + self.now_ms + self.clock_error_ms)

    def _after(self, delay_ms, action, *arguments):
        heapq.heappush(self._events, (self.now_ms + delay_ms, next(self._order), action, arguments))

    def _wake(self, station, delay_ms):
        """It cancels the station's earlier wake-ups."""
        turn = self._turns[station] = next(self._order)
        self._after(delay_ms, lambda: self._turns[station] == turn and self._serve(station))

    def _serve(self, station, heard=b""):
        if station == self._sink_place and self.sink:
            frame = self.sink.exchange(heard, -90)
            self._wake(station, self.sink.idle_ms())
        elif node := self.nodes.get(station):
            node.advance(self.now_ms & TICK_MASK)
            node.receive(bytearray(heard), 0, len(heard))
            length = node.work()
            frame = bytes(node.wire[:length])
            if node.wanted_sample >= 0:
                self._sample(station, node)
            self._wake(station, 0 if node.wanted_sample >= 0 else max(1, node.idle_ms))
        else:
            return
        if frame:
            self.senders.append(station)
            self.frames.append(frame)
            sample = self._samples.pop(station, None)
            self.sent |= {sample} - {None}
            self._after(self.fleet.scenario.modem.soonest_ms(len(frame)), self._deliver, station, frame, sample)

    def _sample(self, station, node):
        step, word = self.fleet.deployment.model.step, bytearray(3)
        value = self.sense(station, self.now_ms)
        steps = NO_READING if value is None else round(value / step)
        write_word(word, 0, steps)
        node.put_sample(word, 0, self.battery_mv)
        elapsed_ms = 0 if self.fleet.deployment.stations.star else node.role.station.clock.elapsed_ms
        self._samples[station] = station, START_MS + self.now_ms - elapsed_ms, steps * step

    def _deliver(self, sender, frame, sample):
        if self._jammed:
            return
        for station, node in list(self.nodes.items()):
            if station != sender and node.listening:
                self._serve(station, frame)
        if sender != self._sink_place and self.sink:
            self._serve(self._sink_place, frame)
            if sample and sample[1] > START_MS + self._started_ms:
                self.arrived.add(sample)
