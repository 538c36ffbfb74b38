"""Each station's settings for a scenario, and the image that a node boots from."""

import math
from array import array
from dataclasses import dataclass

import numpy as np

from sparsemote.arrays import Flags, Indices
from sparsemote.errors import InputError
from sparsemote.hardware.boards import CRYSTAL_PPM
from sparsemote.network.consensus import Filter, plan_filter
from sparsemote.network.star import Exchange, plan_exchange, plan_timing
from sparsemote.network.tables import Tables, solver_tables
from sparsemote.network.tdma import Schedule, plan_schedule, within_reach
from sparsemote.network.timing import filter_cycles, gossip_cycles, round_times
from sparsemote.network.topology import Network
from sparsemote.scenario.schema import Scenario
from sparsemote.sink.hub import StarTiming
from sparsemote.sink.spokes import spoke_address
from sparsemote.tracking.model import Model
from sparsemote_node import settings as firmware
from sparsemote_node.audit import AUDIT_WORDS
from sparsemote_node.exchange.consensus.state import WEIGHT_BITS, Fragments
from sparsemote_node.exchange.direct.route import MOST_SILENT_ROUNDS
from sparsemote_node.exchange.table import MOST_PAGES, Layout
from sparsemote_node.link.frames import body_room
from sparsemote_node.network.clock import LONGEST_PERIOD_MS
from sparsemote_node.settings import Settings
from sparsemote_node.solver.moments import A_BITS
from sparsemote_node.solver.problem import MOST_ROWS
from sparsemote_node.solver.variational import MOST_WIDTH

_EXCHANGES = {"flood": firmware.FLOOD, "direct": firmware.DIRECT, "consensus": firmware.CONSENSUS}
_SOLVERS = {"fast": firmware.FAST, "prior": firmware.PRIOR, "variational": firmware.VARIATIONAL}
_MOST_FILTER_WIDTH = 256
_FALSE_ALARMS = 0.002  # calls for a new parent, a node and a round, when nothing is wrong
_REPEATS = 8  # of the selection, about, before the deadline


@dataclass(frozen=True)
class Stations:
    settings: list[Settings]  # a station
    schedule: Schedule
    filter: Filter | None
    frames: float  # about how many a round puts on the air
    star: tuple[Exchange, StarTiming] | None = None


def image(settings: Settings) -> bytes:
    numbers = array("i", [firmware.FORMAT, *(getattr(settings, name) for name in firmware.FIELDS)])
    return bytes(numbers) + b"".join(bytes(table) for table, _ in settings.tables())


def plan_stations(
    scenario: Scenario, network: Network, model: Model, most_selected: int, interval_s: float
) -> Stations:
    """`interval_s` is how far apart the signal's rounds are, or 0 if that is unknown."""
    if scenario.protocol.exchange == "star":
        return _star(scenario, network, interval_s)
    loss, shared = scenario.channel.loss, _shared(scenario, network, model, most_selected)
    tables = solver_tables(model) if shared["solver"] else None
    if tables:
        shared |= {"fraction_bits": tables.fraction_bits, "shift": tables.shift, "log_noise": tables.log_noise}
    plan = None
    if tables and scenario.protocol.exchange == "consensus":
        plan = plan_filter(within_reach(scenario, network), loss, scenario.protocol)
        shared |= _filter_values(scenario, model, tables, plan)
        schedule = plan_schedule(scenario, network, 1, plan.peers)
        patience, stall, cycles = filter_cycles(Fragments(_settings(shared)), plan)
        if cycles * schedule.cycle_ms > LONGEST_PERIOD_MS // 2:
            raise InputError(
                f"the filter would take {cycles * schedule.cycle_ms / 3.6e6:.0f} hours a round: "
                'use fewer samples, larger frames, a higher channel.bitrate, or protocol.exchange = "flood"'
            )
        shared["stall_ms"], frames, cycles = stall * schedule.cycle_ms, cycles * model.nodes, 3 * cycles + patience
    else:
        layout = Layout(_settings(shared))
        if layout.pages > MOST_PAGES:
            raise InputError("a round's readings do not fit frames so small: raise protocol.frame_bytes")
        schedule = plan_schedule(scenario, network, layout.selection_frames(), None)
        patience, cycles = gossip_cycles(layout, schedule, loss, direct=not tables)
        flooded = model.nodes * (layout.cells / layout.frame_cells + patience)
        frames = math.ceil(flooded if tables else layout.cells)
    shared |= {"slots": schedule.slots, "slot_ms": schedule.slot_ms}
    shared |= round_times(scenario, model, most_selected, interval_s, schedule, patience, cycles)
    # Two nodes' clocks may be off in opposite ways. The sink's is a crystal.
    follow_the_sink = not tables and (schedule.routes.parents == model.nodes).all()
    ppm = scenario.drift_ppm
    shared["drift_ms"] = math.ceil(
        (ppm + (min(ppm, CRYSTAL_PPM) if follow_the_sink else ppm)) * shared["period_ms"] / 1e6
    )
    return Stations(_each_station(scenario, shared, schedule, tables, plan), schedule, plan, frames)


def _star(scenario: Scenario, network: Network, interval_s: float) -> Stations:
    """A node is told nothing of the period, the selection or the other nodes, so those change without flashing."""
    nodes, keys, schedule = len(network.ids), scenario.selection, plan_schedule(scenario, network, 1, None)
    count = min(keys.a_round(nodes), nodes)
    exchange = plan_exchange(scenario)
    timing = plan_timing(scenario, exchange, nodes, count, interval_s)
    shared = dict.fromkeys(firmware.FIELDS, 0) | {"exchange": firmware.STAR, "signal": firmware.FIELD}
    shared |= {"rows": len(scenario.measured), "frame_bytes": exchange.longest_bytes}
    spoke = {"reply_ms": exchange.reply_ms, "spacing_ms": exchange.spacing_ms}
    spoke["framed"] = int(not scenario.modem.packets)
    sink = {"station": nodes, "nodes": nodes, "most_selected": nodes, "announced": 1}
    sink |= {"period_ms": timing.period_ms, "deadline_ms": timing.deadline_ms}
    settings = [_settings(shared | spoke | {"station": spoke_address(name)}) for name in network.ids]
    return Stations([*settings, _settings(shared | sink)], schedule, None, 2 * count, (exchange, timing))


def _shared(scenario: Scenario, network: Network, model: Model, most_selected: int) -> dict[str, int]:
    protocol, modem, width = scenario.protocol, scenario.modem, model.matrix.shape[1]
    direct, series = protocol.exchange == "direct", model.series_basis is not None
    rows = len(scenario.measured) if model.is_field else model.rows_a_node
    if most_selected * rows > MOST_ROWS:
        raise InputError(f"a round holds up to {MOST_ROWS} readings: read fewer nodes or rows")
    if model.solver == "variational" and not direct and width > MOST_WIDTH:
        raise InputError(f'on a node, solver = "variational" takes up to {MOST_WIDTH} samples or modes, not {width}')
    return dict.fromkeys(firmware.FIELDS, 0) | {
        "nodes": model.nodes,
        "signal": firmware.SERIES if series else firmware.FIELD if model.is_field else firmware.SPARSE,
        "rows": rows,
        "samples": model.samples if series else 0,
        "exchange": _EXCHANGES[protocol.exchange],
        "most_selected": most_selected,
        "announced": int(direct or scenario.selection.policy != "all"),
        "status_words": (1 if direct else 1 + AUDIT_WORDS) if network.has_sink else 0,
        "frame_bytes": protocol.frame_bytes,
        "authenticate": int(protocol.authenticate),
        "bitrate": modem.through_bitrate,
        "preamble_ms": modem.preamble_ms,
        "late_ms": modem.late_ms(protocol.frame_bytes),
        "step_ms": scenario.node.step_ms,
        "solver": firmware.NO_SOLVER if direct else _SOLVERS[model.solver],
        "width": width,
        "matrix_seed": model.matrix_seed or 0,
    }


def _filter_values(scenario: Scenario, model: Model, tables: Tables, plan: Filter) -> dict[str, int]:
    protocol, peers = scenario.protocol, max(1, int(plan.peers.sum(axis=1).max()))
    if model.matrix.shape[1] > _MOST_FILTER_WIDTH:
        raise InputError(f"the consensus filter takes up to {_MOST_FILTER_WIDTH} samples or modes")
    if body_room(protocol.frame_bytes, protocol.authenticate) < max(1 + 2 * peers, 6 + peers):
        raise InputError(f"frames are too small for {peers} neighbours: raise protocol.frame_bytes")
    exponent = tables.row_exponent(model.rows_a_node)
    diagonal = float(np.square(tables.counts, dtype=float).mean()) * model.rows_a_node * 2.0 ** (A_BITS - 2 * exponent)
    # Flows round to nothing below a few counts, so the nodes cannot be asked to agree more closely than that.
    agreement = max(round(protocol.tolerance * diagonal / plan.hops), 4 * peers)
    return {
        "peers": peers,
        "hops": plan.hops,
        "agreement": agreement,
        "steps": protocol.steps or 0,
        "row_exponent": exponent,
    }


def _each_station(
    scenario: Scenario, shared: dict[str, int], schedule: Schedule, tables: Tables | None, plan: Filter | None
) -> list[Settings]:
    direct, stations, nodes = shared["exchange"] == firmware.DIRECT, len(schedule.colours), shared["nodes"]
    wanted = plan.peers if plan else schedule.routes.below() if direct else np.ones((stations, stations), bool)
    wanted[nodes:] = True
    own_rows_only = plan is not None and shared["signal"] != firmware.FIELD
    stores = tables is not None and (own_rows_only or shared["signal"] != firmware.SPARSE)
    whole = tables.entries(slice(None)) if tables and stores and not own_rows_only else array("H")
    routes = _first_routes(scenario, shared, schedule) if direct else {}
    every = []
    for station, colour in enumerate(schedule.colours.tolist()):
        slots = np.flatnonzero(schedule.slot_colours == colour)
        own = {"station": station, "first_slot": int(slots[0]), "own_slots": len(slots)}
        own |= {"parent": int(schedule.routes.parents[station])}
        own |= {name: int(values[station]) for name, values in routes.items()}
        settings = _settings(shared | own)
        settings.wanted_nodes = _bitmap(wanted[station, :nodes])
        settings.heard_slots = _bitmap(
            np.isin(schedule.slot_colours, schedule.colours[schedule.partners[station]]) | (not direct)
        )
        if tables:
            rows = slice(station * shared["rows"], (station + 1) * shared["rows"])
            settings.basis = tables.entries(rows) if own_rows_only else whole
            settings.stored_rows = len(settings.basis) // shared["width"]
            settings.cosines, settings.offsets, settings.log_ridges = tables.cosines, tables.offsets, tables.log_ridges
        if plan and scenario.protocol.weights != "metropolis":
            peers = np.flatnonzero(plan.peers[station])
            pairs = np.column_stack([peers, np.rint(plan.weights[station, peers] * 2**WEIGHT_BITS)])
            settings.weights, settings.given_weights = array("i", pairs.astype(int).ravel().tolist()), len(peers)
        every.append(settings)
    return every


def _first_routes(scenario: Scenario, shared: dict[str, int], schedule: Schedule) -> dict[str, Indices]:
    """With `direct`, the fields that a station's route starts from."""
    below, delivery, stations = schedule.routes.below(), schedule.delivery, np.arange(len(schedule.delivery))
    relays = below.sum(axis=1) > 1
    # A parent says the selection once, and repeats it for as long as it lacks a record from the node's branch.
    count = scenario.selection.count if scenario.selection.policy != "all" else None
    unasked = (1 - min((count or shared["nodes"]) / shared["nodes"], 1)) ** below.sum(axis=1)
    missed = 1 - delivery[schedule.routes.parents, stations] * (1 - scenario.channel.loss)
    silent = np.clip(unasked * missed + (1 - unasked) * missed**_REPEATS, _FALSE_ALARMS, 1 - _FALSE_ALARMS)
    silent[schedule.routes.parents == stations] = _FALSE_ALARMS
    return {
        "relays": relays.astype(np.intp),
        "hops": np.full(len(stations), below[:-1].sum(axis=0).max() - 1),
        "call_slots": np.full(len(stations), schedule.call_slots),
        "silent_rounds": np.minimum(np.ceil(np.log(_FALSE_ALARMS) / np.log(silent)), MOST_SILENT_ROUNDS),
        "hears_sink": (delivery[-1] * delivery[:, -1] > 0).astype(np.intp),
    }


def _settings(values: dict[str, int]) -> Settings:
    return Settings([values[name] for name in firmware.FIELDS])


def _bitmap(flags: Flags) -> bytearray:
    return bytearray(np.packbits(flags, bitorder="little"))
