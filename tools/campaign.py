"""Draw scenarios with faults and check what must always hold: python tools/campaign.py [FIRST_SEED [COUNT]]

With no arguments it runs 2,000 from a fresh seed. A failure prints the command that repeats it. It checks that:

- a complete result is the centralized one, and the sink holds no reading that a sensor did not give;
- no corrupt, forged or replayed frame changes a station's clock, exchange or session;
- joules agree with the trace and the batteries, and a node's buffers keep their size;
- rounds are whole again soon after the last fault ends;
- in a tree, parents never make a loop, and every node with a path reports after a relay's death;
- in a star, a report is heeded at most once, no node goes on from a damaged memory, the duty cycle is kept, and a node
  whose sink is away backs off;
- a tolerance or an alarm holds wherever the sink claims it, unless the node has lost power or a whole wake.
"""

import math
import pickle
import secrets
import sys
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from random import Random
from typing import Any, cast
from unittest.mock import patch

import networkx as nx
import numpy as np

from sparsemote.arrays import Indices
from sparsemote.emulator.backends import InProcessPort
from sparsemote.emulator.capture import Capture
from sparsemote.emulator.faults import Outage
from sparsemote.emulator.loop import Emulator, RoundOutcome
from sparsemote.emulator.remote import NodeResult
from sparsemote.emulator.run import start_emulator
from sparsemote.emulator.setup import Setup, set_up
from sparsemote.fixed.kernels import compile_kernels
from sparsemote.fixed.numbers import RESULT_STEPS
from sparsemote.hardware.power import total
from sparsemote.scenario.loading import load_scenario
from sparsemote.sink.hub import Hub
from sparsemote.tracking.model import Model
from sparsemote_node.assembly import build_solver
from sparsemote_node.exchange.star import Spoke
from sparsemote_node.link.cipher import Siv
from sparsemote_node.link.frames import ANSWER, BODY_AT, JOIN
from sparsemote_node.link.framing import Deframer
from sparsemote_node.link.words import NO_READING
from sparsemote_node.network.session import NAME_BYTES
from sparsemote_node.network.station import Station

HEALED_ROUND = 3  # every fault but drift is over by then
_REPAIR_ROUNDS = 3  # by then a round is complete again,
_REJOIN_ROUNDS = 40  # or by then if a station had to join, since one that searches in vain rests for longer each time
_BATTERY_J = 1e9
_HOUR_MS = 3_600_000
_CHALLENGE = slice(BODY_AT, BODY_AT + NAME_BYTES)

_KINDS = [
    "burst-loss", "corruption", "duplication", "delay", "stray-bytes", "one-way", "partition", "death", "reboot",
    "late-start", "drift", "stuck-sensor", "sink-loss", "wrong-key", "replay", "dead-sensor",
]  # fmt: skip
_STAR_HARDWARE = [*[("heltec-wsl3", "sx1262")] * 3, ("esp32", "espnow"), ("pyboard", "hc-12"), ("pico", "e22")]
_SEARCH_S = 10 * 3600  # a node without orders may try only once an hour, and a try may be lost
_STAR_SLOWER = 8  # its nodes sleep through most rounds, so its faults last this many times as many


def draw(seed: int) -> tuple[str, dict[str, Any]]:
    """A bundled scenario, and changes to it. By the seed's last digits, 40 on give a watch, 55 a tree and 70 a star."""
    if 40 <= seed % 100 < 55:
        return _draw_watch(seed)
    if seed % 100 >= 70:
        return _draw_star(seed)
    if _kills_a_relay(seed):
        return _draw_tree(seed)
    rng = Random(seed)
    exchange, nodes = rng.choices(["flood", "direct", "consensus"], [5, 4, 1])[0], rng.randint(3, 7)
    changes: dict[str, Any] = {"seed": seed, "rounds": HEALED_ROUND + _REJOIN_ROUNDS, "protocol.exchange": exchange}
    changes |= {"channel.loss": rng.choice([0, 0.05, 0.2]), "protocol.frame_bytes": rng.choice([40, 64, 120])}
    changes |= {"network.battery_j": _BATTERY_J, "network.nodes": nodes, "cold_start": rng.random() < 0.3}
    changes |= {"board.kind": rng.choice(["ideal", "pico", "esp32"]), "channel.modem": rng.choice(["hc-12", "e22"])}
    changes |= {"board.sensor": rng.choice(["adc", "ds18b20"])}
    if rng.random() < 0.6:
        changes |= {"network.topology": "harary", "network.degree": rng.randint(2, nodes - 1)}
    else:
        changes |= {"network.topology": "disc", "network.radius_m": 100, "network.range_m": 130}
    if field := rng.random() < 0.4:
        changes |= {"signal.history": 30, "signal.modes": 3, "protocol.solver": "prior"}
    else:
        samples = 8 if exchange == "consensus" else 24
        changes |= {"signal.samples": samples, "signal.nonzeros": 1, "signal.rows": rng.randint(4, 12)}
    policy = (
        "all" if exchange == "consensus" else rng.choice(["all", "random", "round-robin", "sdp" if field else "all"])
    )
    changes |= {"selection.policy": policy, "selection.count": rng.randint(2, nodes)}
    kinds = [kind for kind in _KINDS if kind != "sink-loss" or policy != "all" or exchange == "direct"]
    changes["faults"] = [_fault(kind, nodes, rng) for kind in rng.choices(kinds, k=rng.randint(1, 4))]
    return "demo" if field else "paper-six", changes


def _kills_a_relay(seed: int) -> bool:
    return 55 <= seed % 100 < 70


def _draw_tree(seed: int) -> tuple[str, dict[str, Any]]:
    """One relay dies for good, at any moment. The other faults lose no frame."""
    rng = Random(seed)
    nodes, loss = rng.randint(5, 11), rng.choice([0, 0, 0, 0.1])
    changes: dict[str, Any] = {"seed": seed, "rounds": HEALED_ROUND + (_REJOIN_ROUNDS if loss else 2 * _REPAIR_ROUNDS)}
    changes |= {"network.nodes": nodes, "network.battery_j": _BATTERY_J, "protocol.exchange": "direct"}
    changes |= {"board.kind": rng.choice(["ideal", "pico", "esp32"]), "channel.modem": rng.choice(["hc-12", "e22"])}
    changes |= {"board.sensor": rng.choice(["adc", "ds18b20"]), "protocol.frame_bytes": rng.choice([40, 64, 120])}
    changes |= {"signal.samples": 24, "signal.nonzeros": 1, "signal.rows": rng.randint(1, 8), "channel.loss": loss}
    changes |= {"selection.policy": rng.choice(["all", "random"]), "selection.count": rng.randint(2, nodes)}
    if rng.random() < 0.4:
        changes |= {"network.topology": "harary", "network.degree": rng.randint(2, 3)}
    else:
        changes |= {"network.topology": "disc", "network.radius_m": 180, "network.range_m": 130}
    setup = set_up(load_scenario("paper-six", changes))
    loads = setup.stations.schedule.routes.below()[:-1].sum(axis=1).tolist()
    relays = [name for name, load in zip(setup.network.ids, loads, strict=True) if load > 1] or setup.network.ids
    death = {"kind": "death", "nodes": [rng.choice(relays)], "from_round": rng.randrange(HEALED_ROUND)}
    death["after_s"] = round(rng.choice([0, 5, 50]) * rng.random(), 3)
    kinds = rng.sample(["duplication", "stray-bytes", "wrong-key", "replay", "drift"], rng.randint(0, 2))
    faults = [_fault(kind, nodes, rng) for kind in kinds]
    lasting = [{key: value for key, value in fault.items() if key != "until_round"} for fault in faults]
    return "paper-six", changes | {"faults": [death, *lasting]}


def _draw_watch(seed: int) -> tuple[str, dict[str, Any]]:
    (name, changes), rng = _draw_star(seed), Random(-seed)
    tolerance, below, above = {"tolerance": rng.choice([0.3, 1.5, 4])}, {"alarm_below": 16}, {"alarm_above": 20.3}
    terms = rng.choice([tolerance, tolerance | below, tolerance | below | above, above])
    changes["selection.heartbeat"] = rng.choice([3, 8, 20])
    changes |= {f"selection.{key}": value for key, value in terms.items()}
    changes["protocol.period_s"] = max(changes["protocol.period_s"], 400)
    changes["board.self_discharge"] = 0  # of so large a battery it would dwarf what resting saves
    if rng.random() < 0.25:
        changes |= {"channel": changes["channel"] | {"loss": 0}, "cold_start": False, "faults": []}
        changes["protocol.period_s"] = 600
    if "quantities" in changes:
        changes |= {f"selection.{key}": {"temperature": value} for key, value in terms.items()}
        changes["selection.tolerance.humidity"] = rng.choice([2, 8])
    return name, changes


def _draw_star(seed: int) -> tuple[str, dict[str, Any]]:
    rng = Random(seed)
    nodes, (board, modem) = rng.randint(3, 8), rng.choice(_STAR_HARDWARE)
    changes: dict[str, Any] = {"seed": seed}
    changes |= {"network.battery_j": _BATTERY_J, "network.nodes": nodes, "cold_start": rng.random() < 0.3}
    changes |= {"board.kind": board, "channel": {"modem": modem, "loss": rng.choice([0, 0.05, 0.2])}}
    changes |= {"board.sensor": rng.choice(["sht4x", "ds18b20"]), "signal.history": rng.choice([0, 30])}
    changes |= {"selection.policy": rng.choice(["all", "random", "round-robin", "sdp", "lifetime"])}
    changes |= {"selection.count": rng.randint(1, nodes), "protocol.period_s": rng.choice([150, 600, 3600])}
    if modem == "sx1262" and rng.random() < 0.5:  # with next to no room for answers that have to be repeated
        changes |= {"selection.policy": "all", "protocol.period_s": 18 * nodes, "channel": {"loss": 0.1}}
    changes["rounds"] = _STAR_SLOWER * HEALED_ROUND + max(_REJOIN_ROUNDS, _SEARCH_S // changes["protocol.period_s"])
    kinds = [kind for kind in _KINDS if kind != "drift"] + ["sink-loss", "replay"] * 2
    faults = [_fault(kind, nodes, rng) for kind in rng.choices(kinds, k=rng.randint(1, 4))]
    for fault in faults:
        fault |= {key: _STAR_SLOWER * fault[key] for key in fault.keys() & {"from_round", "until_round", "round"}}
    if board != "pico":
        damaged = {"nodes": rng.sample(range(1, nodes + 1), 2), "round": rng.randrange(_STAR_SLOWER * HEALED_ROUND)}
        faults += [{"kind": "drift", "ppm": 10_000, "wander_ppm": 5000}, {"kind": "corrupt-memory"} | damaged]
    if rng.random() < 0.3:
        changes["quantities"] = {"temperature": {}, "humidity": {"sensor": "sht3x", "sensor_address": 0x45}}
    return "lora-thirty", changes | {"faults": faults}


def _fault(kind: str, nodes: int, rng: Random) -> dict[str, Any]:
    first = rng.randrange(HEALED_ROUND)
    spell = {"from_round": first, "until_round": rng.randint(first + 1, HEALED_ROUND)}
    some = {"nodes": rng.sample(range(1, nodes + 1), rng.randint(1, nodes - 1))}
    moment, chance = (
        {"after_s": round(rng.choice([0, 0.5, 5, 50]) * rng.random(), 3)},
        {"chance": rng.choice([0.05, 0.3, 1])},
    )
    keys: dict[str, dict[str, Any]] = {
        "burst-loss": spell | {"loss": rng.choice([0.2, 0.6]), "frames": rng.choice([2, 20])},
        "delay": spell | chance | {"delay_s": rng.choice([0.01, 0.3, 20])},
        "one-way": spell | some | {"unheard_by": rng.sample(range(1, nodes + 1), rng.randint(0, 2))},
        "partition": spell | some,
        "death": spell | some | moment,
        "reboot": some | moment | {"round": first, "watchdog": rng.random() < 0.3},
        "late-start": some | {"round": first + 1},
        "drift": {"ppm": rng.choice([20, 100, 1000])},
        "stuck-sensor": spell | some,
        "dead-sensor": spell | some,
        "sink-loss": spell | {"forgets": rng.random() < 0.4},
    }
    return {"kind": kind} | keys.get(kind, spell | chance)


class Broken(AssertionError):
    """An invariant does not hold."""


def check(seed: int) -> str | None:
    """What broke, if anything did."""
    compile_kernels()
    setup = set_up(load_scenario(*draw(seed)))
    try:
        (_run_star if setup.stations.star else _run_tree if _kills_a_relay(seed) else _run)(setup)
    except Exception as error:
        return f"{type(error).__name__}: {error}\n  repeat it with: python tools/campaign.py {seed} 1"
    return None


def _run(setup: Setup) -> None:
    ports, air = [InProcessPort(name) for name in setup.network.ids], _Air()
    with air.watching():
        emulator = start_emulator(setup, list(ports))
        at_boot = [_room(port._shim._node, set()) for port in ports]
        outcomes, whole = [], False
        for sensed, outcome in zip(setup.world.sensed(), emulator.rounds(setup.world.inputs()), strict=True):
            outcomes.append(outcome)
            whole = _check_results(setup, sensed, outcome) and len(outcomes) > HEALED_ROUND
            if whole or (len(outcomes) == HEALED_ROUND + _REPAIR_ROUNDS and not air.challenges and not _boots(setup)):
                break
    if at_boot != [_room(port._shim._node, set()) for port in ports]:
        raise Broken("a node's buffers are not the size that they were at boot")
    if not whole and not setup.network.cut_off(setup.stations.schedule.delivery):
        raise Broken(f"the network did not complete a round within {len(outcomes) - HEALED_ROUND} of healing")
    _check_energy(setup, emulator, outcomes)


def _run_tree(setup: Setup) -> None:
    ports, ids, delivery = list(map(InProcessPort, setup.network.ids)), setup.network.ids, setup.network.delivery
    with _Air().watching():
        emulator, outcomes = start_emulator(setup, list(ports)), list[RoundOutcome]()
        (death,), peers = emulator.faults.outages, [cast(Any, port._shim._node).role for port in ports]
        alive = np.arange(len(delivery)) != death.station
        cut_off = {ids.index(name) for name in setup.network.cut_off(delivery * np.outer(alive, alive))}
        for sensed, outcome in zip(setup.world.sensed(), emulator.rounds(setup.world.inputs()), strict=True):
            outcomes.append(outcome)
            _check_results(setup, sensed, outcome)
            parents = nx.DiGraph(enumerate(peer.station.exchange.route.parent for peer in peers))
            if loops := [loop for loop in nx.simple_cycles(parents) if len(loop) > 1]:
                raise Broken(f"the routes of nodes {loops[0]} make a loop")
            assert outcome.sink
            missing = set(outcome.sink.selected) - {status.node for status in outcome.sink.statuses} - cut_off
            if len(outcomes) > death.from_round + _REPAIR_ROUNDS and bool(missing) != bool(setup.scenario.channel.loss):
                break  # without loss every later round must be whole, and with loss one
    if missing:
        since = len(outcomes) - 1 - death.from_round
        raise Broken(f"nodes {sorted(map(int, missing))} have a path, but were unheard {since} rounds after a death")
    _check_energy(setup, emulator, outcomes)


def _boots(setup: Setup) -> bool:
    kinds = {fault.kind for fault in setup.scenario.faults}
    return setup.scenario.cold_start or bool(kinds & {"death", "reboot", "late-start", "sink-loss"})


class _Air:
    """Watches all that is sent, and what each station makes of the bytes that it is given."""

    def __init__(self) -> None:
        self.challenges: dict[int, bytes] = {}  # of each station's latest JOIN
        self._receive, self._record = Station.receive, Capture.record
        self._sent: dict[bytes, bytes] = {}  # the header and clear body of each frame, by what stands between its zeros
        self._taken: dict[Station, set[bytes]] = defaultdict(set)

    @contextmanager
    def watching(self) -> Iterator[None]:
        with (
            patch.object(Station, "receive", lambda *arguments: self.receive(*arguments)),
            patch.object(Capture, "record", lambda *arguments: self.record(*arguments)),
        ):
            yield

    def record(self, capture: Capture, station: int, time_ms: int, frame: bytes, clear: bytes) -> None:
        reader = Deframer(len(frame))
        reader.feed(bytearray(frame), 0, len(frame))
        message = self._sent[frame[1:-1]] = bytes(reader.message[:BODY_AT]) + clear
        if message[2] >> 4 == JOIN:
            self.challenges[station] = message[_CHALLENGE]
        self._record(capture, station, time_ms, frame, clear)

    def receive(self, station: Station, data: bytearray, start: int, end: int) -> bool:
        if start == end:
            return False
        news = {piece for piece in bytes(data[start:end]).split(b"\0") if piece in self._sent} - self._taken[station]
        innocent = any(self._may_change(station, self._sent[piece]) for piece in news)
        before, starts = None if innocent else _state(station), station.clock.starts
        taken = self._receive(station, data, start, end)
        if taken or station.clock.starts != starts:
            self._taken[station] |= news
        if before and before != _state(station):
            raise Broken(f"a corrupt, forged or replayed frame changed a station: {bytes(data[start:end]).hex()}")
        return taken

    def _may_change(self, station: Station, message: bytes) -> bool:
        """A frame that was really sent and is new to it: of this round or a later one, or the answer to its JOIN."""
        if message[2] >> 4 == ANSWER:
            return message[_CHALLENGE] == self.challenges.get(station._settings.station)
        return message[2] >> 4 != JOIN and int.from_bytes(message[3:7], "little") % 2**28 >= station.clock.round


def _state(station: Station) -> bytes:
    return pickle.dumps((station.clock, station.exchange, station.session.name))


def _run_star(setup: Setup) -> None:
    air, healed_round = _StarAir(setup.model.nodes), _STAR_SLOWER * HEALED_ROUND
    with ExitStack() as patches:
        for owner, method in _StarAir.WATCHED:
            watcher = getattr(air, f"{owner.__name__.lower()}_{method}")
            patches.enter_context(patch.object(owner, method, _around(watcher, getattr(owner, method))))
        air.emulator = emulator = start_emulator(setup, [InProcessPort(name) for name in setup.network.ids])
        outcomes, unheard, whole, steps = [], set(range(setup.model.nodes)), False, np.array([*setup.world.sensed()])
        steps = steps.reshape(len(steps), -1)
        for round_, outcome in enumerate(emulator.rounds(setup.world.inputs())):
            outcomes.append(outcome)
            if sink := outcome.sink:
                lately = steps[max(0, round_ - 1) : round_ + 1, sink.rows]  # a retry may cross into the next round
                if not (lately * setup.model.steps[sink.rows] == sink.readings).any(axis=0).all():
                    raise Broken("the sink holds a reading that no sensor gave")
                if round_ >= healed_round:
                    unheard -= (read := set((sink.rows // setup.model.rows_a_node).tolist()))
                    whole |= not unheard and len(sink.selected) >= setup.fewest and {*sink.selected} <= read
            if whole:
                break
    if not whole:
        since = len(outcomes) - healed_round
        raise Broken(f"nodes {sorted(unheard)} were unheard, or no round was whole, {since} rounds after healing")
    _check_duty_cycle(setup, emulator)
    if setup.scenario.selection.watches:
        for part in setup.model.quantities:
            _check_guarantee(setup, part, outcomes)
    else:
        _check_backing_off(setup, emulator)
    _check_energy(setup, emulator, outcomes)


def _around(watcher: Callable[..., Any], method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda owner, *arguments: watcher(owner, method, *arguments)


class _StarAir:
    """Each method stands around the one that it is named after, which it is given."""

    WATCHED = ((Hub, "receive"), (Spoke, "receive"), (Spoke, "save"), (Spoke, "restore"), (Capture, "record"))

    def __init__(self, nodes: int) -> None:
        self.emulator: Emulator | None = None
        self._nodes = nodes
        self._sent: dict[bytes, tuple[int, int]] = {}  # each packet's station and time
        self._taken: set[bytes] = set()
        self._saved: set[bytes] = set()

    def capture_record(
        self, capture: Capture, real: Any, station: int, time_ms: int, data: bytes, clear: bytes
    ) -> None:
        self._sent[data] = station, time_ms
        real(capture, station, time_ms, data, clear)

    def spoke_save(self, spoke: Spoke, real: Any) -> bytes:
        state: bytes = real(spoke)
        self._saved.add(state)
        return state

    def spoke_restore(self, spoke: Spoke, real: Any, state: bytes, away_ms: int) -> bool:
        if (restored := bool(real(spoke, state, away_ms))) and state not in self._saved:
            raise Broken("a node went on from a state that was damaged")
        return restored

    def spoke_receive(self, spoke: Spoke, real: Any, data: bytearray, start: int, end: int) -> None:
        """It may heed only an answer that was sent while it was waiting for one."""
        before = spoke.save()
        real(spoke, data, start, end)
        if before != spoke.save():
            self._take(bytes(data[start:end]), from_sink=True, within_ms=spoke._settings.reply_ms)

    def hub_receive(self, hub: Hub, real: Any, heard: bytes, strength_dbm: float | None) -> None:
        """It may heed a report once, and only while that is about as old as a clock's error could make it seem."""

        def state() -> bytes:
            spokes = [(spoke.held, spoke.next, spoke.clock) for spoke in hub._spokes]
            return pickle.dumps((hub._reports, hub._timetable.due, spokes))

        before = state()
        real(hub, heard, strength_dbm)
        if before != state():
            self._take(heard, from_sink=False, within_ms=hub._timing.period_ms)

    def _take(self, data: bytes, from_sink: bool, within_ms: int) -> None:
        assert self.emulator
        station, sent_ms = self._sent.get(data, (-1, -math.inf))
        if data in self._taken or (station == self._nodes) != from_sink or self.emulator.now_ms - sent_ms > within_ms:
            raise Broken(f"a corrupt, forged or replayed frame changed a station: {data.hex()}")
        self._taken.add(data)


def _check_guarantee(setup: Setup, part: Model, outcomes: list[RoundOutcome]) -> None:
    """It holds wherever the sink claims it, but for a node that has failed in a way that the sink cannot know of."""
    keys, half_step, unknown = setup.scenario, part.step / 2, np.zeros(setup.model.nodes, bool)
    flawless, terms = not (keys.faults or keys.channel.loss or keys.cold_start), keys.measured[part.place]
    own = setup.model.columns(part)
    for round_, (outcome, readings) in enumerate(zip(outcomes, setup.world.readings[:, own], strict=False)):
        unknown |= ~outcome.present
        if not outcome.sink:
            continue
        heard = np.isin(range(len(unknown)), [status.node for status in outcome.sink.statuses])
        unknown = np.where(outcome.sampled, ~heard, unknown)
        assert outcome.sink.estimate.lapsed is not None
        values, lapsed = outcome.sink.estimate.values[own], outcome.sink.estimate.lapsed[own]
        wrong = np.abs(values - readings) > (terms.tolerance or np.inf)
        for limit in (limit for limit in (terms.alarm_below, terms.alarm_above) if limit is not None):
            wrong |= ((values - limit) * (readings - limit) < 0) & (np.abs(readings - limit) > half_step)
        if (wrong | lapsed if flawless else wrong & ~lapsed & ~unknown).any():
            raise Broken(f"the guarantee does not hold in round {round_}")


def _check_duty_cycle(setup: Setup, emulator: Emulator) -> None:
    for station, frames in emulator.radio.log.groupby("station"):
        starts_ms, so_far_ms = frames["start_ms"].to_numpy(), np.cumsum([0, *frames["end_ms"] - frames["start_ms"]])
        busiest_ms = (so_far_ms[np.searchsorted(starts_ms, starts_ms + _HOUR_MS)] - so_far_ms[:-1]).max()
        forgot = station == setup.model.nodes and any(outage.forgets for outage in emulator.faults.outages)
        if busiest_ms > setup.scenario.duty_cycle * _HOUR_MS and not forgot:
            raise Broken(f"station {station} sent for {busiest_ms} ms in an hour, which the duty cycle does not allow")


def _check_backing_off(setup: Setup, emulator: Emulator) -> None:
    """Without a sink, a node that had orders makes four tries, and then two a wake, with rests that double."""
    faults, frames, nodes = emulator.faults, emulator.radio.log, setup.model.nodes
    rebooted = {outage.station for outage in faults.outages}.union(*faults.corrupt_memory.values())
    gap = math.ceil(nodes / setup.count) if len(setup.history) else 1
    for outage in [outage for outage in faults.outages if outage.station == nodes and not setup.scenario.cold_start]:
        first, until = outage.from_round, outage.until_round
        senders = frames["station"][(frames["start_ms"] // emulator.round_ms).between(first, until - 1)]
        if (
            senders[~senders.isin(rebooted)].value_counts() > 4 + 2 * (math.log2(gap) + 1 + (until - first) / gap)
        ).any():
            raise Broken("a node did not back off while the sink was away")


def _room(value: object, seen: set[int]) -> int:
    """The items of every buffer and container under an object, and its attributes."""
    if id(value) in seen or callable(value) or isinstance(value, Siv):  # a session brings a second, of fixed size
        return 0
    if isinstance(value, array | bytearray):
        return len(value)
    if isinstance(value, list | tuple | dict | set) or hasattr(value, "__dict__"):
        seen.add(id(value))
        items = value if isinstance(value, list | tuple | dict | set) else vars(value).values()
        return sum(1 + _room(item, seen) for item in items)
    return 0


def _check_results(setup: Setup, sensed: Indices, outcome: RoundOutcome) -> bool:
    """Return whether the round was complete everywhere."""
    model, steps = setup.world.model, sensed.ravel()
    nodes = outcome.sink.selected if outcome.sink else np.arange(model.nodes)
    rows = np.flatnonzero(np.isin(np.arange(len(steps)) // model.rows_a_node, nodes) & (steps != NO_READING))
    if outcome.sink and not np.array_equal(outcome.sink.readings, steps[outcome.sink.rows] * model.step):
        raise Broken("the sink holds a reading that no sensor gave")
    complete = [result for result in outcome.results if result and result.complete]
    if complete and setup.settings[0].announced and not outcome.sink:  # the sink's round is not this one
        rows = complete[0].rows
    if complete and setup.stations.filter:
        _check_averaged(setup, steps, complete)
    elif complete:
        centralized = sorted(_centralized(setup, rows, steps))
        for result in complete:
            if not np.array_equal(result.rows, rows) or sorted(zip(*result.unpacked(), strict=True)) != centralized:
                raise Broken(f"in round {result.round}, a result marked complete is not the centralized one")
    at_sink = not setup.network.has_sink or bool(outcome.sink and np.array_equal(outcome.sink.rows, rows))
    return at_sink and (not setup.settings[0].solver or len(complete) == model.nodes)


def _centralized(setup: Setup, rows: Indices, steps: Indices) -> Iterator[tuple[int, int, int]]:
    solver, settings = build_solver(setup.settings[0]), setup.settings[0]
    problem = solver.problem
    problem.count = len(rows)
    problem.rows[: len(rows)], problem.values[: len(rows)] = array("H", rows.tolist()), array("i", steps[rows].tolist())
    if settings.offsets:
        problem.centre(settings.offsets)
    solver.start()
    while solver.step():
        pass
    return ((solver.index(i), solver.values[i], solver.deviations[i]) for i in range(solver.count))


def _check_averaged(setup: Setup, steps: Indices, complete: list[NodeResult]) -> None:
    """The filter stops near the average, so a trusted result must lie within the error bars of the float one."""
    model = setup.world.model
    rows = np.flatnonzero(steps != NO_READING)
    expected = model.estimate(rows, np.multiply(steps[rows], model.step, dtype=np.float64))
    for result in complete:
        samples, *numbers = result.unpacked()
        found = np.zeros((2, model.samples))
        found[:, samples] = np.array(numbers) * model.signal_step * RESULT_STEPS
        allowed = 5 * max(np.linalg.norm(found[1]), np.linalg.norm(expected.std))
        if result.converged and expected.converged and np.linalg.norm(found[0] - expected.values) > allowed:
            raise Broken(f"in round {result.round}, a result marked complete is far from the centralized one")


def _check_energy(setup: Setup, emulator: Emulator, outcomes: list[RoundOutcome]) -> None:
    did, nodes = emulator.meter.activity, setup.model.nodes
    spent_j, frames = setup.power.joules(did), emulator.radio.log.query("station < @nodes")
    starts_ms = [outcome.start_ms for outcome in outcomes] + [emulator.now_ms]
    latest_ms = emulator.round_ms - 1  # a cut comes within its round
    outages = [outage._replace(after_ms=min(outage.after_ms, latest_ms)) for outage in emulator.faults.outages]
    powered_ms = sum(_powered_ms(node, outages, starts_ms) for node in range(nodes))
    sums = [
        (
            spent_j["send"].sum(),
            setup.scenario.modem.send_w * (frames["end_ms"] - frames["start_ms"]).sum() / 1000,
            1e-6,
        ),
        (np.sum(did.powered_ms), powered_ms, 0),
        (total(spent_j).sum(), _BATTERY_J * nodes - emulator.meter.left_j.sum(), 1),
    ]
    if not all(abs(ours - theirs) <= slack for ours, theirs, slack in sums):
        raise Broken(f"energy does not add up: {sums}")


def _powered_ms(node: int, outages: list[Outage], starts_ms: list[int]) -> int:
    powered_ms = 0
    for round_, length_ms in enumerate(np.diff(starts_ms).tolist()):
        now = [
            outage for outage in outages if outage.station == node and outage.from_round <= round_ < outage.until_round
        ]
        powered_ms += min([length_ms, *(outage.after_ms * (outage.from_round == round_) for outage in now)])
    return powered_ms


if __name__ == "__main__":
    first = int(sys.argv[1]) if sys.argv[1:] else secrets.randbits(32)
    count = int(sys.argv[2]) if sys.argv[2:] else 2000
    print(f"seed {first}")
    with ProcessPoolExecutor() as pool:
        failures = [failure for failure in pool.map(check, range(first, first + count), chunksize=10) if failure]
    print(*failures, f"{count} scenarios, {len(failures)} with an invariant broken", sep="\n")
    sys.exit(bool(failures))
