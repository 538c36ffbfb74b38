"""Virtual time: wake each station when it asks, play its radio and its sensor, and carry what it sends.

The stations count rounds within their sessions, which faults can end and found anew. The emulator has its own count,
and ties a session to it when it first sees one that keeps the network's time take part in that session.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol

import numpy as np

from sparsemote.arrays import Flags, Indices
from sparsemote.channels import Frame
from sparsemote.emulator import energy, inboxes
from sparsemote.emulator.capture import Capture
from sparsemote.emulator.clocks import Clocks
from sparsemote.emulator.faults import Outage, plan_faults
from sparsemote.emulator.radio import Radio, Transmission
from sparsemote.emulator.remote import NodeResult, RemoteNode, State
from sparsemote.emulator.wiretap import StarWiretap, Wiretap
from sparsemote.errors import InputError
from sparsemote.fixed.numbers import to_words
from sparsemote.network.deployment import Deployment
from sparsemote.network.settings import image
from sparsemote.network.star import boot_ms
from sparsemote.scenario.seeds import Stream, generator
from sparsemote.sink.hub import Hub
from sparsemote.sink.sink import Sink, SinkRound
from sparsemote.sink.station import SinkStation
from sparsemote.sink.watch import WatchingTimetable
from sparsemote_node.board.shim import SEED_BYTES
from sparsemote_node.link.cipher import KEY_BYTES
from sparsemote_node.network.saved import saved_state
from sparsemote_node.network.session import NAME_BYTES
from sparsemote_node.settings import (
    BY_OTHER,
    BY_POWER,
    BY_WATCHDOG,
    DEEP_SLEEP_MS,
    GRACE_MS,
    SHORTEST_NAP_MS,
    TICK_MASK,
)

_MOST_HEARD_BYTES = 500  # at once: what the shim's messages hold


@dataclass(frozen=True)
class RoundOutcome:
    start_ms: int
    charged: Flags  # the nodes whose batteries held to the round's end
    alive: Flags  # those of them that had power then
    present: Flags  # those of them that did not boot in this round, which a node sits out
    sampled: Flags  # to report: a look that finds nothing to say does not count
    results: list[NodeResult | None]  # a node
    sink: SinkRound | None


class GuestSink(Protocol):
    """A sink that builds its own core, and takes the place of the emulator's. See `Sink`."""

    air_key: bytes
    finished: list[SinkRound]
    idle_ms: int

    @property
    def station(self) -> SinkStation: ...

    def boot(self, tick: int, saved: bytes, away_ms: int) -> None: ...

    def exchange(self, tick: int, heard: bytes) -> bytes: ...


class Emulator:
    def __init__(self, deployment: Deployment, nodes: list[RemoteNode], guest: GuestSink | None = None) -> None:
        """Unless the scenario asks for a cold start, every station is restored as one that has already joined."""
        keys, network, schedule = deployment.scenario, deployment.network, deployment.stations.schedule
        stations, rng = len(deployment.settings), generator(keys.seed, Stream.NODES)
        self.nodes, self.meter = nodes, energy.Meter(deployment.power)
        self.radio = Radio(
            schedule.delivery, schedule.delay_ms, keys.channel.loss, keys.modem, generator(keys.seed, Stream.CHANNEL)
        )
        self.capture = Capture([f"node {name}" for name in network.ids] + ["sink"] * network.has_sink)
        self.faults = plan_faults(keys, network.ids, deployment.plugins.channel, generator(keys.seed, Stream.FAULTS))
        self.sink: Sink | GuestSink | None = None
        self._guest = guest
        self.now_ms = 0
        self.joins_ms: list[int] = []  # from each boot until the node took part
        self.searching: dict[int, int] = {}  # when each node booted that has not yet
        self._deployment, self._settings, self._rng = deployment, deployment.shared, rng
        self._modem, self._convert_ms = deployment.power.modem, deployment.power.sensor.convert_ms
        self.core = deployment.sink_core(deployment.history, keys.seed) if network.has_sink and not guest else None
        self._clocks = Clocks(self.faults.drift_ppm, self.faults.wander_ppm, self._settings.deadline_ms // 8, rng)
        self.round_ms = self._settings.period_ms  # by the clock that is likely to end a round
        self._sink_keeps_time, self._star = keys.protocol.to_sink, deployment.stations.star is not None
        if not self._sink_keeps_time:
            self.round_ms = self._clocks.shortest_ms(self.round_ms)
        self.key = guest.air_key if guest else rng.bytes(KEY_BYTES)  # good for nothing but emulation
        self._round = 0
        self._events: list[tuple[int, int, Callable[..., None], tuple[Any, ...]]] = []
        self._order = count()
        self._up = [False] * stations
        self._wake_ms = [-1] * stations
        self._ready_ms = [0] * stations  # until when it is busy booting or waking its radio
        self._listening_since_ms = [0.0] * stations  # infinite while the receiver is off
        self._turns = [(0, 0)] * stations  # the session's mark and the round that each was last seen in
        self._inputs: dict[int, Indices] = {}  # by round: a clock that lags may still be in the last
        self._early: set[int] = set()  # nodes that want a sample of a round which the emulator has not yet begun
        self._sampled, self._booted = np.zeros((2, len(nodes)), bool)
        self._offsets: dict[int, int] = {}  # by a session's mark: the emulator's round less the session's
        self._began_ms: dict[int, int] = {}  # when the first of those who keep the network's time began a round
        self._sink_ms = 0  # when the sink last looked at its clock
        self._keys = [deployment.node_key(self.key, node) for node in range(len(nodes))]
        self._deep_sleeps, self._boot_ms = keys.deep_sleeps, boot_ms(keys)
        self._retained: dict[int, tuple[bytes, int]] = {}  # by each node in deep sleep, with its tick then
        self._inboxes = None
        calm = not (keys.cold_start or self._clocks.drifting or self.faults.outages or self.faults.channel)
        if calm and not (self._sink_keeps_time or guest) and len(nodes) >= inboxes.FEWEST_NODES:
            self._inboxes = inboxes.Inboxes(deployment.settings, lambda ms, node: self._at(ms, self._catch_up, node))
        self._wiretap: Wiretap | StarWiretap
        if self._star:
            self._wiretap = StarWiretap(self._keys, keys.modem.packets)
            self.boot(len(nodes))  # first, since the nodes' orders come from it
            for node in range(len(nodes)):
                self.boot(node, saved=b"" if keys.cold_start else self._introduce(node))
        else:
            joined = b"" if keys.cold_start else saved_state(rng.bytes(NAME_BYTES), 0, 0, 0, 0, 0)
            self._wiretap = Wiretap(self.key, self._settings.frame_bytes, joined, self._saved)
            for station in range(stations):
                self.boot(station, saved=joined)

    @property
    def promised(self) -> int:
        return self.core.promised if self.core else 0

    def rounds(self, inputs: Iterator[Indices]) -> Iterator[RoundOutcome]:
        """Run a round for each array of sensor outputs, as `World.inputs` gives them.

        A round ends when the earliest clock could begin the next. With `direct` and `star` that is the sink's.
        """
        period_ms = self.round_ms
        for self._round, self._inputs[self._round] in enumerate(inputs):
            self._inputs.pop(self._round - 2, None)
            start_ms = self.now_ms
            self._switch_power(period_ms)
            self._corrupt_memory()
            self._wake_early()
            for node in range(len(self.nodes)):
                self.meter.pay(node, energy.ROUND, self._up[node])
            self._run(self._began_ms.get(self._round, start_ms) + period_ms)
            self._run(self._began_ms.pop(self._round, start_ms) + period_ms)
            outcome = self._outcome(start_ms)
            self._sampled, self._booted = np.zeros((2, len(self.nodes)), bool)
            yield outcome

    def boot(self, station: int, cause: int = BY_POWER, saved: bytes = b"", away_ms: int = 0) -> None:
        """With nothing saved, a node waits out a board's grace period and joins, and the sink founds a session."""
        deployment, now_ms, seed = self._deployment, self.now_ms, self._rng.bytes(SEED_BYTES)
        settings, tick = deployment.settings[station], self._clocks.tick(station, now_ms)
        self._ready_ms[station] = now_ms
        listening = station == len(self.nodes) or (bool(saved) and not self._star)
        if station < len(self.nodes):
            self._retained.pop(station, None)
            if not saved:
                self._ready_ms[station] += GRACE_MS
                self._booted[station], self.searching[station] = True, now_ms
                tick = self._clocks.tick(station, self._ready_ms[station])
            self.nodes[station].boot(
                image(settings), self._keys[station], seed, tick, self._modem.wake_ms, cause, saved
            )
            self.meter.power_on(station, now_ms, listening or not saved)
        elif self._guest:
            self._guest.boot(tick, saved, away_ms)
            self.sink, self._sink_ms = self._guest, now_ms
        elif self.core:
            self.sink = deployment.sink(self.core, self.key, seed, tick, saved, away_ms)
            self._sink_ms = now_ms
        self._listening_since_ms[station] = now_ms if listening else math.inf
        self._up[station], self._turns[station] = True, (0, 0)
        self._wake_at(station, self._ready_ms[station])

    def _introduce(self, node: int) -> bytes:
        assert self.sink
        assert isinstance(self.sink.station, Hub)
        settings, rate = self._deployment.settings[node], self._clocks.rate(node, self.now_ms)
        return self.sink.station.introduce(node, settings, self._keys[node], rate)

    def _corrupt_memory(self) -> None:
        for node in sorted(self._retained.keys() & self.faults.corrupt_memory.get(self._round, ())):
            state, tick = self._retained[node]
            damaged = bytearray(state)
            damaged[self._rng.integers(len(state))] ^= 1 << int(self._rng.integers(8))
            self._retained[node] = bytes(damaged), tick

    def _outcome(self, start_ms: int) -> RoundOutcome:
        alive = np.array([self._up[node] and self.meter.settle(node, self.now_ms) for node in range(len(self.nodes))])
        solving = alive & bool(self._settings.solver)
        results = [node.result() if solves else None for node, solves in zip(self.nodes, solving, strict=True)]
        current = [result if result and self._is_current(result.session, result.round) else None for result in results]
        finished = self.sink.finished if self.sink else []
        sink = next((done for done in finished if self._is_current(done.session, done.round)), None)
        finished.clear()
        if isinstance(self.core, WatchingTimetable):
            self.core.clear_news()
        charged = np.array(self.meter.alive)
        return RoundOutcome(start_ms, charged, alive, alive & ~self._booted, self._sampled, current, sink)

    def _switch_power(self, period_ms: int) -> None:
        outages = [outage for outage in self.faults.outages if outage.from_round <= self._round <= outage.until_round]
        down = {outage.station for outage in outages if outage.from_round < self._round < outage.until_round}
        for outage in outages:
            if outage.from_round < outage.until_round == self._round and outage.station not in down:
                self._restart(outage)
        for outage in [outage for outage in outages if outage.from_round == self._round]:
            if outage.after_ms:
                self._at(self.now_ms + min(outage.after_ms, period_ms - 1), self._cut, outage)
            else:
                self._cut(outage)

    def _cut(self, outage: Outage) -> None:
        station = outage.station
        over = outage.from_round < outage.until_round <= self._round  # since its round was cut short
        if over or not self._up[station]:
            return
        if station < len(self.nodes):
            self.meter.settle(station, self.now_ms)
            self.searching.pop(station, None)
        self._up[station] = False
        if outage.until_round == outage.from_round:
            self._restart(outage)

    def _restart(self, outage: Outage) -> None:
        if self._up[outage.station]:
            return
        if self.sink and outage.station == len(self.nodes) and not outage.forgets:
            self.boot(outage.station, saved=self._saved(outage.station), away_ms=self.now_ms - self._sink_ms)
        else:
            self.boot(outage.station, BY_WATCHDOG if outage.watchdog else BY_POWER)

    def _run(self, end_ms: int) -> None:
        events = self._events
        while events and events[0][0] < end_ms:
            self.now_ms, _, action, arguments = heapq.heappop(events)
            action(*arguments)
        self.now_ms = max(self.now_ms, end_ms)

    def _at(self, time_ms: int, action: Callable[..., None], *arguments: object) -> None:
        heapq.heappush(self._events, (time_ms, next(self._order), action, arguments))

    def _wake_at(self, station: int, time_ms: int) -> None:
        if self._wake_ms[station] != time_ms:
            self._wake_ms[station] = time_ms
            heapq.heappush(self._events, (time_ms, next(self._order), self._wake, (station,)))

    def _wake_early(self) -> None:
        for station in sorted(self._early):
            self._wake_at(station, max(self.now_ms, self._ready_ms[station]))
        self._early.clear()

    def _wake(self, station: int) -> None:
        now_ms = self.now_ms
        if self._inboxes and self._wake_ms[station] == now_ms:
            self._catch_up(station)
        if self._wake_ms[station] != now_ms:  # the station has since asked for another time
            return
        self._wake_ms[station] = -1
        if not self._up[station]:
            return
        if station == len(self.nodes):
            self._serve_sink(b"")
        elif self.meter.settle(station, now_ms):
            tick = self._clocks.tick(station, now_ms)
            if station in self._retained:
                self._leave_deep_sleep(station, tick)
            state = self.nodes[station].air(tick)
            self._follow(station, state)
            if state.wanted_sample >= 0:
                self._sense(station, tick, state)

    def _deliver(self, sent: Transmission, delay_ms: int, stations: list[int]) -> None:
        up, since_ms, arrived_ms = self._up, self._listening_since_ms, sent.start_ms + delay_ms
        listeners = [station for station in stations if since_ms[station] <= arrived_ms and up[station]]
        reached = self.radio.reached(sent, listeners)
        if self._inboxes:
            heard = inboxes.Heard(self.now_ms, arrived_ms, sent.data, sent.end_ms - sent.start_ms)
            reached = self._inboxes.hold(reached, heard)
        if not self.faults.channel:
            self._hear(reached, sent.data, sent.end_ms - sent.start_ms)
            return
        for station in reached:
            airtime_ms = sent.end_ms - sent.start_ms
            for carried in self.faults.channel.carry(Frame(sent.sender, station, self._round, self.now_ms, sent.data)):
                if len(carried.data) > _MOST_HEARD_BYTES:
                    raise InputError(f"a channel hands on up to {_MOST_HEARD_BYTES} bytes at once")
                if carried.time_ms > self.now_ms:
                    self._at(int(carried.time_ms), self._hear_if_listening, station, carried.data, 0)
                else:
                    self._hear_if_listening(station, carried.data, airtime_ms)
                    airtime_ms = 0  # one frame's time is paid for once

    def _hear_if_listening(self, station: int, heard: bytes, airtime_ms: int) -> None:
        if self._up[station] and self._listening_since_ms[station] <= self.now_ms:
            self._hear([station], heard, airtime_ms)

    def _hear(self, stations: list[int], heard: bytes, airtime_ms: int) -> None:
        """Most frames leave a node's outputs as they were. Only a node that has new ones settles with the meter."""
        nodes, now_ms, tick_of, meter = self.nodes, self.now_ms, self._clocks.tick, self.meter
        sink, alive, received_ms = len(nodes), meter.alive, meter.received_ms
        for station in stations:
            if station == sink:
                self._serve_sink(heard)
            elif alive[station]:
                received_ms[station] += airtime_ms
                state = nodes[station].hear(tick_of(station, now_ms), heard)
                if state and meter.settle(station, now_ms):
                    self._follow(station, state)
                    if state.wanted_sample >= 0:
                        self._sense(station, tick_of(station, now_ms), state)

    def _catch_up(self, node: int) -> None:
        """Go through the frames that have waited for it, and the wakes that it asks for on the way."""
        assert self._inboxes
        present_ms, traced, wake_ms, alone = self.now_ms, len(self.capture.data), self._wake_ms, [node]
        for time_ms, began_ms, heard, airtime_ms in [*self._inboxes.take(node), (present_ms, 0, b"", 0)]:
            while 0 <= wake_ms[node] < time_ms:
                self.now_ms = wake_ms[node]
                self._wake(node)
            self.now_ms = time_ms
            if heard and self._listening_since_ms[node] <= began_ms:
                self._hear(alone, heard, airtime_ms)
        assert len(self.capture.data) == traced, "a node sent outside its slot"

    def _serve_sink(self, heard: bytes) -> None:
        sink, station, now_ms = self.sink, len(self.nodes), self.now_ms
        assert sink
        self._sink_ms = now_ms
        if sending := sink.exchange(self._clocks.tick(station, now_ms), heard):
            self._send(station, sending)
        if sink.station.active:
            self._keep_time(*sink.station.turn)
        self._wake_at(station, self._clocks.after(station, now_ms, sink.idle_ms))

    def _leave_deep_sleep(self, node: int, tick: int) -> None:
        """It boots anew, from what it kept."""
        saved, slept_tick = self._retained.pop(node)
        seed = self._rng.bit_generator.random_raw(SEED_BYTES // 8).tobytes()  # in a tenth of the time of `bytes`
        away_ms = tick - slept_tick & TICK_MASK
        self.meter.pay(node, energy.WAKE, 1)
        self.nodes[node].boot(b"", self._keys[node], seed, tick, self._modem.wake_ms, BY_OTHER, saved, away_ms)

    def _sense(self, station: int, tick: int, state: State) -> None:
        if self._ready_ms[station] > self.now_ms:
            return
        node = self.nodes[station]
        round_ = self._round if self._star else state.round + self._offsets.get(state.session, math.inf)
        if round_ not in self._inputs:
            self._early.add(station)
        elif self._convert_ms and not state.converted:
            self.meter.pay(station, energy.CONVERTING, self._convert_ms)
            if self._convert_ms < SHORTEST_NAP_MS and not state.listening:
                self.meter.pay(station, energy.WAITING, self._convert_ms)
            self._follow(station, node.convert(tick, self._convert_ms))
        elif state.wanted_sample or self._star or self.meter.pay(station, energy.REPORT, 1):
            readings = to_words(self._inputs[int(round_)][station, state.wanted_sample])
            battery_mv = min(round(1000 * self._deployment.power.volts[station]), 0xFFFF)
            state = node.sample(tick, battery_mv, readings)
            if not self._star or (state.listening and self.meter.pay(station, energy.REPORT, 1)):
                self._sampled[station] |= round_ == self._round
            self._follow(station, state)

    def _follow(self, station: int, state: State) -> None:
        """Do as a board's loop does with the node's outputs."""
        wanted_sample, _, listening, computing, resting, session, round_, idle_ms, sending = state
        now_ms, meter, since_ms = self.now_ms, self.meter, self._listening_since_ms
        wake_ms = self._clocks.after(station, now_ms, idle_ms)
        meter.switch(station, listening, computing)
        if sending and meter.pay(station, energy.SENDING, self.radio.times_ms(len(sending))[1]):
            self._send(station, sending)
        if not listening:
            since_ms[station] = math.inf
        elif since_ms[station] == math.inf:
            since_ms[station] = self._ready_ms[station] = ready_ms = now_ms + self._modem.wake_ms
            wake_ms = ready_ms if wanted_sample >= 0 else max(wake_ms, ready_ms)
        if session and self._turns[station] != (session, round_):
            self._turns[station] = session, round_
            if station in self.searching:
                self.joins_ms.append(now_ms - self.searching.pop(station))
            if not self._sink_keeps_time:
                self._keep_time(session, round_)
        if resting and self._deep_sleeps and idle_ms >= DEEP_SLEEP_MS:
            self._retained[station] = self.nodes[station].save(), self._clocks.tick(station, now_ms)
            meter.sleep_deeply(station)
            wake_ms += self._boot_ms
        self._wake_at(station, wake_ms)

    def _keep_time(self, session: int, round_: int) -> None:
        if abs(round_ + self._offsets.get(session, math.inf) - self._round) > 1:
            self._offsets[session] = self._round - round_
            self._wake_early()
        if round_ + self._offsets[session] >= self._round:
            self._began_ms.setdefault(round_ + self._offsets[session], self.now_ms)

    def _is_current(self, session: int, round_: int) -> bool:
        return self._offsets.get(session) == self._round - round_

    def _saved(self, station: int) -> bytes:
        return self.sink.station.save() if self.sink and station == len(self.nodes) else self.nodes[station].save()

    def _send(self, station: int, data: bytes) -> None:
        sent = self.radio.start(station, self.now_ms, data)
        buffering_ms = sent.start_ms - self.now_ms
        clear = self._wiretap.clear(station, data) if self._deployment.scenario.protocol.authenticate else b""
        self.capture.record(station, sent.start_ms, data, clear)
        audience = self.radio.audience(station)
        if len(audience) > 1:  # under water, where nearly every station has a delay of its own
            audience = self._awake_for(sent, audience)
        for delay_ms, stations in audience.items():
            self._at(sent.end_ms + delay_ms + buffering_ms, self._deliver, sent, delay_ms, stations)

    def _awake_for(self, sent: Transmission, audience: dict[int, list[int]]) -> dict[int, list[int]]:
        """Without the groups that will all sleep until the frame has begun to arrive."""
        since_ms, wake_ms = self._listening_since_ms, self._wake_ms
        return {
            delay_ms: stations
            for delay_ms, stations in audience.items()
            for station in stations
            if since_ms[station] < math.inf or wake_ms[station] <= sent.start_ms + delay_ms
        }
