"""Everything that a scenario fixes before its first round. The emulator, boards and the live sink start here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sparsemote.arrays import Floats
from sparsemote.data.nodes import node_indices, read_nodes
from sparsemote.data.readings import read_readings
from sparsemote.data.together import side_by_side, together
from sparsemote.errors import InputError, some
from sparsemote.hardware.boards import BOARDS, DeepSleep
from sparsemote.hardware.power import DAY_S, NO_DEEP_SLEEP, PowerModel
from sparsemote.network.budget import Costs, foresee_costs
from sparsemote.network.settings import Stations, plan_stations
from sparsemote.network.tdma import with_the_sink
from sparsemote.network.topology import Network, build_network
from sparsemote.scenario.plugins import Plugins
from sparsemote.scenario.quantities import Quantity
from sparsemote.scenario.schema import Scenario
from sparsemote.scenario.seeds import Stream, generator
from sparsemote.selection.lifetime import Budget, lifetime_bound
from sparsemote.sink.bands import Bands
from sparsemote.sink.build import build_tracker, core_around, most_selected
from sparsemote.sink.core import SinkCore
from sparsemote.sink.hub import Hub
from sparsemote.sink.sink import Sink
from sparsemote.sink.slots import SlotStation
from sparsemote.sink.spokes import spoke_key
from sparsemote.sink.terms import Terms
from sparsemote.sink.timetable import Timetable
from sparsemote.sink.watch import WatchingTimetable
from sparsemote.tracking.model import Model
from sparsemote.tracking.several import as_one, parts_of
from sparsemote.tracking.tracker import Learning, Tracker
from sparsemote_node.settings import Settings

_SELF_DISCHARGE = 0.02  # a year, of an alkaline or lithium primary cell
_LEAST_DAY = 3  # rounds, for a cycle to show


@dataclass(frozen=True)
class Deployment:
    scenario: Scenario
    network: Network
    model: Model
    history: Floats  # the readings before the first round; for the tracker, as far apart as the rounds
    interval_s: float  # between the signal's own rounds, or 0 if that is unknown
    plugins: Plugins

    def __post_init__(self) -> None:
        if self.count > self.model.nodes:
            raise InputError(f"selection.count is {self.count}, but there are only {self.model.nodes} nodes")
        node_indices("network.rekey", self.scenario.network.rekey, [*self.network.ids, *self.scenario.network.exclude])
        _ = self.terms  # which are checked

    @property
    def count(self) -> int:
        return self.scenario.selection.a_round(self.model.nodes)

    @cached_property
    def terms(self) -> list[Terms]:
        """Of each of the model's quantities, if the nodes watch."""
        if not self.scenario.selection.watches:
            return []
        measured = self.scenario.measured
        return [_terms(measured[part.place], part, named=len(measured) > 1) for part in self.model.quantities]

    @property
    def fewest(self) -> int:
        """The nodes that a round must have, or the batteries have given out. A user's policy may ask any number."""
        return 0 if self.plugins.policy or self.scenario.selection.watches else self.count

    @cached_property
    def stations(self) -> Stations:
        most = most_selected(self.scenario.selection, self.model, self.history, self.plugins.policy)
        return plan_stations(self.scenario, self.network, self.model, most, self.interval_s)

    @property
    def settings(self) -> list[Settings]:
        return self.stations.settings

    @property
    def shared(self) -> Settings:
        """For what holds in the whole network, such as the period. In a star only the sink is told that."""
        return self.settings[-1]

    @property
    def period_s(self) -> float:
        return self.shared.period_ms / 1000

    @property
    def links(self) -> Floats:
        """[sender, receiver]: the chance that a frame arrives, on the links that the exchange can use."""
        return self._usable(self.stations.schedule.delivery)

    @property
    def out_of_range(self) -> list[str]:
        """The nodes that are cut off, and would not be if the modem reached farther."""
        anyway = self.network.cut_off(self._usable(self.network.delivery))
        return [name for name in self.network.cut_off(self.links) if name not in anyway]

    @property
    def range_warnings(self) -> list[str]:
        if not (far := self.out_of_range):
            return []
        return [
            f"Node {some(far)} has no path to the rest of the network and back: it is out of range. "
            f"The {self.scenario.modem_name} modem reaches {self.scenario.modem.reach_m:,.0f} m."
        ]

    @cached_property
    def power(self) -> PowerModel:
        scenario, network, keys = self.scenario, self.network, self.scenario.board
        board, modem, nodes = BOARDS.get(scenario.board_kind), scenario.modem, self.model.nodes
        awake_ma = _given(keys.awake_ma, board.awake_ma if board else 0)
        asleep_ma = board.asleep_ma if board else 0
        if asleep_ma is None or not keys.light_sleep:
            asleep_ma = awake_ma
        deep = NO_DEEP_SLEEP
        if scenario.deep_sleeps and board and (usual := board.deep_sleep):
            deep = DeepSleep(_given(keys.deep_sleep_ma, usual.asleep_ma), _given(keys.wake_mc, usual.wake_mc))
        return PowerModel(
            hardware=self._hardware(),
            modem=modem,
            sensor=scenario.sensor,
            awake_ma=awake_ma,
            asleep_ma=_given(keys.asleep_ma, asleep_ma),
            send_w=self.stations.schedule.send_w[:nodes],
            volts=np.full(nodes, float(modem.volts)) if network.volts is None else network.volts,
            battery_j=network.battery_j,
            self_discharge=_given(keys.self_discharge, _SELF_DISCHARGE if board else 0),
            given_j=network.given_j,
            deep_sleep=deep,
            start_ms=board.start_ms if board else 0,
        )

    @cached_property
    def costs(self) -> Costs:
        return self.costs_reading(self.count)

    def costs_reading(self, count: int) -> Costs:
        keys = self.scenario
        return foresee_costs(
            self.stations, self.power, count, keys.channel.loss, keys.sleep_drift_ppm, keys.selection.watches
        )

    @cached_property
    def budget(self) -> Budget | None:
        """The sink's books. A voltage says too little of the energy left for the nodes to correct them."""
        return None if self.network.battery_j is None else self.costs.budget(self.network.battery_j)

    @property
    def lifetime_bound(self) -> int | None:
        budget = self.budget
        if budget and self.scenario.selection.unscheduled:
            beats_j = budget.cost_j / self.scenario.selection.heartbeat_rounds
            return int(np.min(budget.battery_j / (budget.idle_j + beats_j)))
        return lifetime_bound(budget.battery_j, budget.cost_j, self.count, idle=budget.idle_j) if budget else None

    def sink_core(self, history: Floats, seed: int) -> SinkCore:
        """`history` is this deployment's, or what a live sink has made of it since."""
        return self.core_around(build_tracker(self.model, history, self.network.given_positions), seed, history)

    def core_around(self, tracker: Tracker, seed: int, history: Floats | None = None) -> SinkCore:
        """The tracker has learned `history`, which is this deployment's unless it is given."""
        keys, network = self.scenario.selection, self.network
        star = self.stations.star if self.scenario.protocol.exchange == "star" else None  # settings are slow to make
        if self.terms:
            tracker = self._with_bands(tracker, self.history if history is None else history)
        own = self.plugins.policy
        room_for_all = bool(star) or most_selected(keys, self.model, self.history, own) == self.model.nodes
        core = core_around(
            tracker, keys, seed, network.ids, self.model, self.budget, own, room_for_all, bool(star), network.positions
        )
        if star and isinstance(core, Timetable):
            core.most_a_round = star[1].most_a_round
            if isinstance(core, WatchingTimetable):
                core.heartbeat = min(keys.heartbeat_rounds, star[1].steady_rounds)
                core.affordable_rest = self.costs.affordable_rest
            elif keys.heartbeat:
                core.longest_gap = keys.heartbeat
        return core

    def _with_bands(self, tracker: Tracker, history: Floats) -> Tracker:
        day, bands = DAY_S / ((self.scenario.signal.kind == "field" and self.interval_s) or self.period_s), []
        for part, own, terms in zip(self.model.quantities, parts_of(tracker), self.terms, strict=True):
            assert isinstance(own, Learning)
            bands.append(Bands(own, terms, history[:, self.model.columns(part)], day if day > _LEAST_DAY else None))
        return as_one(bands)

    def sink(self, core: SinkCore, key: bytes, seed: bytes, now_ms: int, saved: bytes, away_ms: int) -> Sink:
        """It goes on from what its station saved `away_ms` ago, if anything. `seed` must differ at each start."""
        if not (self.stations.star and isinstance(core, Timetable)):
            parents = self.stations.schedule.routes.parents
            return Sink(core, self.model, SlotStation(self.shared, parents, key, seed, now_ms, saved, away_ms))
        keys = {name: self.node_key(key, node) for node, name in enumerate(self.network.ids)}
        hub = Hub(self.stations.star[1], core, keys, self.model.rows_a_node, seed, now_ms, saved, away_ms)
        return Sink(core, self.model, hub)

    def node_key(self, key: bytes, node: int) -> bytes:
        """From the network's, which is every node's too, except in a star."""
        name = self.network.ids[node]
        return spoke_key(key, name, self.scenario.network.rekey.count(name)) if self.stations.star else key

    def _usable(self, delivery: Floats) -> Floats:
        return with_the_sink(delivery) if self.stations.star else delivery

    def _hardware(self) -> str:
        scenario, every = self.scenario, f"a round every {self.period_s:g} s"
        if self.network.given_j:
            return f"the costs in the nodes file, and {every}"
        names = dict.fromkeys(quantity.sensor for quantity in scenario.measured if quantity.sensor)
        sensor = f"sensor {' + '.join(names)}" if names else "no sensor"
        if not names and scenario.sensor.convert_ms:
            sensor = "a sensor that draws like the sht4x"
        lora = scenario.modem.lora
        tuning = f" at SF{lora.spreading_factor} and {scenario.modem.power_dbm:+} dBm" if lora else ""
        figures = [key for key, value in (*scenario.board, *scenario.channel) if value is not None]
        own = [key for key in figures if key.endswith(("_ma", "_mc", "_w", "discharge"))]
        words = f"board {scenario.board_kind}, modem {scenario.modem_name}{tuning}, {sensor} and {every}"
        if own:
            words += f", with your {', '.join(own)}"
        if self.network.battery_j is not None and self.network.volts is None:
            words += f", on batteries taken to have {scenario.modem.volts:g} V"
        return f"{words}, averaged over this run's faults" if scenario.faults else words


def read_network(scenario: Scenario) -> tuple[Network, pd.DataFrame | None]:
    """From the files that the scenario names, with its logs if it has any. Those of a field are `side_by_side`."""
    signal, keys, logs = scenario.signal, scenario.network, {}
    for quantity, own in zip(scenario.measured, (alone.signal for alone in scenario.apart), strict=True):
        if (own.kind == "field" or own.kind == "series") and own.readings:
            logs[quantity.name] = read_readings(own.readings, own)
    nodes = read_nodes(keys.positions, getattr(signal, "date_order", None)) if keys.positions else None
    if signal.kind != "field":
        return lay_out(scenario, None, nodes), next(iter(logs.values()), None)
    logs = together(logs)
    network = lay_out(scenario, list(next(iter(logs.values())).columns), nodes)
    return network, side_by_side({name: network.deployed(table) for name, table in logs.items()})


def lay_out(scenario: Scenario, ids: list[str] | None, nodes: pd.DataFrame | None) -> Network:
    return build_network(scenario.network, ids, nodes, scenario.has_sink, generator(scenario.seed, Stream.LAYOUT))


def _terms(each: Quantity, model: Model, named: bool) -> Terms:
    try:
        return Terms(each.tolerance, each.alarm_below, each.alarm_above, model.step, model.turn, each.step is not None)
    except InputError as error:
        raise InputError(f"{each.name}: {error}" if named else str(error)) from None


def _given(figure: float | None, default: float) -> float:
    return default if figure is None else figure
