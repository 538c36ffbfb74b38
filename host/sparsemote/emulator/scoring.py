"""Each round's results beside the float reference and the truth, and the figures of a whole run."""

from functools import partial
from importlib.metadata import version
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from sparsemote.arrays import Flags, Floats, Indices
from sparsemote.emulator.loop import Emulator, RoundOutcome
from sparsemote.emulator.remote import NodeResult
from sparsemote.emulator.setup import Setup
from sparsemote.errors import some
from sparsemote.fixed.memory import node_buffer_bytes
from sparsemote.fixed.numbers import RESULT_STEPS
from sparsemote.hardware.power import USES
from sparsemote.report.battery import battery_figures
from sparsemote.report.fates import Codes, Witnessed, fates
from sparsemote.report.faults import nodes_named
from sparsemote.report.files import plain
from sparsemote.report.metrics import coverage_95, misses, relative_error, rmse, unread_errors, worst
from sparsemote.report.results import RESULTS_FORMAT, RUN_TABLES, Results
from sparsemote.report.several import joined
from sparsemote.sink.build import build_tracker
from sparsemote.sink.compare import Comparison
from sparsemote.sink.hub import Hub
from sparsemote.sink.sink import SinkRound
from sparsemote.sink.station import NodeStatus
from sparsemote.sink.terms import Terms
from sparsemote.sink.timetable import Timetable
from sparsemote.tracking.model import Estimate, Model
from sparsemote.tracking.tracker import Tracker
from sparsemote_node.link.words import NO_READING


class Centralized:
    """For as long as the sink has had them all, its own estimate is that reference, and no second tracker runs."""

    def __init__(self, model: Model, history: Floats, positions: Floats | None) -> None:
        self._model, self._history, self._positions = model, history, positions
        self._tracker: Tracker | None = None
        self._rounds: list[tuple[Indices, Floats]] = []  # that the tracker has yet to see

    def observe(self, rows: Indices, readings: Floats, sink: SinkRound | None) -> Estimate:
        self._rounds.append((rows, readings))
        if not self._tracker and sink and np.array_equal(sink.rows, rows) and np.array_equal(sink.readings, readings):
            return sink.estimate
        self._tracker = self._tracker or build_tracker(self._model, self._history, self._positions)
        for unseen in self._rounds:
            self._tracker.predict()
            estimate = self._tracker.observe(*unseen)
        self._rounds.clear()
        return estimate


def asked(setup: Setup, outcome: RoundOutcome) -> Flags:
    """The nodes that the sink selected. Where it announces nothing, that is all of them."""
    flags = np.full(setup.model.nodes, not setup.shared.announced)
    if outcome.sink:
        flags[outcome.sink.selected] = True
    return flags


def charged(setup: Setup, outcome: RoundOutcome) -> Flags:
    """The nodes whose reports the battery figures go by."""
    return outcome.sampled if setup.scenario.selection.watches else asked(setup, outcome)


class Scorer:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._model = setup.world.model
        self._truth = setup.world.truth.to_numpy()
        self._estimates, self._std, self._reference = np.full((3, *self._truth.shape), np.nan)
        self._selected = np.zeros((len(self._truth), self._model.nodes), int)
        self._reported, self._read, self._charged = np.zeros((3, *self._selected.shape), bool)
        self._paying, self._present, self._sampled, self._arrived = np.zeros((4, *self._selected.shape), bool)
        self._lapsed = np.zeros(self._truth.shape, bool)
        self._centralized = Centralized(self._model, setup.world.history, setup.network.given_positions)
        self._comparison = Comparison(self._model, averaged=setup.stations.filter is not None)
        self._figures: list[dict[str, float]] = []
        self._alive: list[Flags] = []
        self._battery_j: list[Floats] = []
        self._switched_off = np.zeros(self._model.nodes, bool)  # by a fault, in the latest round
        self._saturated = 0
        self._statuses: dict[int, NodeStatus] = {}  # the latest that the sink has of each node
        self.paid = True  # so far, every node lived and every round had its full number of reports
        self._paid_rounds = 0

    def add(self, sensed: Indices, outcome: RoundOutcome, battery_j: Floats) -> None:
        round_, model, steps = len(self._figures), self._model, sensed.ravel()
        unannounced = not self._setup.shared.announced
        self._selected[round_] = asked(self._setup, outcome)
        self._alive.append(outcome.alive)
        self._statuses |= {status.node: status for status in outcome.sink.statuses} if outcome.sink else {}
        self._switched_off = outcome.charged & ~outcome.alive
        self._battery_j.append(battery_j)
        self._paying[round_], self._present[round_] = outcome.charged, outcome.present
        self._sampled[round_], holders = outcome.sampled, np.zeros(model.nodes, int)
        wanted = np.repeat((self._selected[round_] == 1) & (outcome.present | outcome.sampled), model.rows_a_node)
        if outcome.sink:
            wanted[outcome.sink.rows] = True  # in a star, readings also come unasked
            self._read[round_, outcome.sink.rows // model.rows_a_node] = True
        self._reported[round_] = outcome.sampled & (sensed != NO_READING).any(axis=1)
        self._charged[round_] = charged(self._setup, outcome)
        if self._setup.scenario.selection.watches:
            wanted |= np.repeat(outcome.sampled, model.rows_a_node)
            self._lapsed[round_] = outcome.sink.estimate.lapsed if outcome.sink else True
        taken = np.flatnonzero(steps != NO_READING)
        measured = taken[wanted[taken]]
        self._saturated += int(np.sum(wanted & ~np.isnan(self._setup.world.readings[round_]))) - len(measured)
        in_float: dict[bytes, Estimate] = {}  # by the rows, which most nodes have in common
        held: list[tuple[bool, Estimate]] = []  # whether it came from all of the readings, and the estimate
        differences = []
        if self._setup.scenario.protocol.to_sink:
            held, stations = (
                [(set(measured) <= set(outcome.sink.rows), outcome.sink.estimate)] if outcome.sink else [],
                1,
            )
        else:
            stations, whole = int(outcome.present.sum()), bool(outcome.sink or unannounced)
            for result in filter(None, compress(outcome.results, outcome.present)):
                rows, agreed = result.rows, True
                if self._setup.stations.filter:  # cut short, the filter weights the readings in a way of its own
                    rows = taken[np.isin(taken // model.rows_a_node, result.sources)]
                    agreed = result.complete or not self._setup.scenario.protocol.steps
                held.append((agreed and whole and np.array_equal(rows, measured), self._estimate(result, len(rows))))
                holders[rows // model.rows_a_node] += 1
                if agreed:
                    if (key := rows.tobytes()) not in in_float:
                        in_float[key] = model.estimate(rows, model.readings(rows, steps[rows]))
                    differences.append(self._comparison.add(round_, held[-1][1], in_float[key]))
        self._arrived[round_] = self._read[round_] if self._setup.network.has_sink else 2 * holders > len(held)
        self.paid &= bool(
            outcome.charged.all() and (not outcome.sink or len(outcome.sink.selected) >= self._setup.fewest)
        )
        self._paid_rounds += self.paid
        shown = held[0][1] if held else model.nothing()
        self._estimates[round_], self._std[round_] = shown.values, shown.std
        readings = model.readings(measured, steps[measured])
        self._reference[round_] = self._centralized.observe(measured, readings, outcome.sink).values
        self._figures.append(
            {
                "start_ms": outcome.start_ms,
                "alive": int(outcome.alive.sum()),
                "charged": int(outcome.charged.sum()),
                "stations": stations,
                "readings": len(measured),
                "results": len(held),
                "complete": sum(complete for complete, _ in held),
                "converged": sum(estimate.converged for _, estimate in held),
                "difference": np.fmax.reduce(differences, initial=np.nan),
            }
        )

    def results(self, emulator: Emulator, backend: dict[str, Any]) -> Results:
        """`backend` holds the figures of where the nodes ran."""
        trace = bytes(emulator.capture.data)
        return joined([self._results(part, emulator, backend, trace) for part in self._model.quantities], RUN_TABLES)

    def _results(self, part: Model, emulator: Emulator, backend: dict[str, Any], trace: bytes) -> Results:
        """Of one quantity."""
        setup, done, frames = self._setup, len(self._figures), emulator.radio.log
        world, own, quantity = setup.world.of(part), self._model.columns(part), setup.scenario.measured[part.place]
        truth, lapsed = world.truth.iloc[:done], self._lapsed[:done, own]
        values, estimates, std, reference = (
            table[:done, own] for table in (self._truth, self._estimates, self._std, self._reference)
        )
        rounds = pd.DataFrame(self._figures, index=truth.index)
        rounds["error"] = relative_error(estimates, values, part.turn)
        rounds["reference_error"] = relative_error(reference, values, part.turn)
        # The round that ends a network's life says nothing of how well it works.
        scored = rounds.iloc[: self._paid_rounds] if setup.scenario.until_empty and self._paid_rounds else rounds
        differences = pd.Series(self._comparison.differences, dtype=float)
        read = (self._selected | self._read)[:done]
        bound = emulator.core.rmse_bound if isinstance(emulator.core, Timetable) and not self._model.parts else None
        terms = setup.terms[part.place] if setup.terms else None
        guarantee = _guarantee(terms, estimates, world.readings[:done], lapsed) if terms and terms.promises else None
        summary = {
            "format": RESULTS_FORMAT,
            "sparsemote": version("sparsemote"),
            "seed": setup.scenario.seed,
            "rounds": len(rounds),
            "nodes": self._model.nodes,
            "quantity": quantity.name,
            "unit": quantity.unit,
            "read_a_round": setup.count,
            "full_turn": part.turn,
            "nodes_complete": scored["complete"].sum() / max(1, scored["stations"].sum()),
            "nodes_converged": scored["converged"].sum() / max(1, scored["stations"].sum()),
            "median_error": scored["error"].median(),
            "median_reference_error": scored["reference_error"].median(),
            **_error_figures(part, estimates, std, values, read, len(scored)),
            "rmse_unread_bound": bound,
            "reports_a_round": self._reported[:done].sum() / done,
            "guarantee": guarantee,
            "agreement": {
                "passed": self._comparison.passed,
                "results_compared": len(differences),
                "median": differences.median(),
                "percentile_95": differences.quantile(0.95),
                "largest": differences.max(),
            },
            **backend,
            **_traffic(setup, emulator, frames, done),
            **battery_figures(
                setup, self._charged[:done], emulator.promised, emulator.meter.a_round(setup.shared.period_ms)
            ),
            "routes": self._routes() if setup.shared.call_slots else None,
            "node_buffer_bytes": node_buffer_bytes(setup.settings[0]),
            "period_s": setup.shared.period_ms / 1000,
            "deadline_s": setup.shared.deadline_ms / 1000,
            "lifetime_rounds": self._paid_rounds if setup.budget else None,
            "lifetime_bound": setup.lifetime_bound,
            "battery_ran_out": setup.budget is not None and not self.paid,
            "saturated_readings": self._saturated,
            "warnings": self._warnings(scored, emulator),
            "settings": setup.scenario.model_dump(mode="json"),
        }
        summary["settings"]["protocol"]["solver"] = self._model.solver
        for key, name in setup.plugins.names.items():
            summary["settings"][key.partition(".")[0]][key.partition(".")[2]] = name
        of_signal = partial(pd.DataFrame, index=truth.index, columns=truth.columns)
        of_nodes = partial(pd.DataFrame, index=truth.index, columns=setup.network.ids)
        return Results(
            of_signal(estimates), of_signal(std), of_signal(reference), truth, of_nodes(self._selected[:done]), rounds,
            plain(summary), trace, frames, of_nodes(self._alive), of_nodes(self._battery_j) if setup.budget else None,
            setup.network.positions, setup.links, of_nodes(1 * self._reported[:done]),
            of_nodes(1 * lapsed) if setup.terms else None, of_nodes(self._fates(frames, summary["settings"]["faults"])),
            sited=setup.network.given_positions is not None or setup.scenario.signal.kind == "synthetic",
        )  # fmt: skip

    def _fates(self, frames: pd.DataFrame, faults: list[dict[str, Any]]) -> Codes:
        done, starts_ms = len(self._figures), np.array([figures["start_ms"] for figures in self._figures])
        seen = Witnessed(
            asked=self._selected[:done] == 1, charged=self._paying[:done], alive=np.array(self._alive),
            present=self._present[:done], sampled=self._sampled[:done], reported=self._reported[:done],
            arrived=self._arrived[:done],
        )  # fmt: skip
        return fates(seen, frames, starts_ms, self._setup.links, self._setup.network.ids, faults)

    def _routes(self) -> dict[str, dict[str, str | float]]:
        ids = self._setup.network.ids
        return {
            ids[node]: {"parent": status.parent_name(ids), "link_quality": status.link_quality}
            for node, status in sorted(self._statuses.items())
        }

    def _estimate(self, result: NodeResult, readings: int) -> Estimate:
        if not self._model.can_estimate(readings):
            return self._model.nothing()
        samples, values, deviations = result.unpacked()
        signal = np.zeros((2, self._model.samples))
        signal[:, samples] = np.array([values, deviations]) * (self._model.signal_step * RESULT_STEPS)
        noise_deviation = result.noise_deviation * self._model.step * RESULT_STEPS
        return self._model.with_unseen(Estimate(signal[0], signal[1], result.converged), noise_deviation, readings)

    def _warnings(self, rounds: pd.DataFrame, emulator: Emulator) -> list[str]:
        searching = [self._setup.network.ids[node] for node in sorted(emulator.searching)]
        unanswered = emulator.sink.station.unanswered if emulator.sink and isinstance(emulator.sink.station, Hub) else 0
        results = int(rounds["stations"].sum())
        partial, unsure = results - int(rounds["complete"].sum()), int((rounds["results"] - rounds["converged"]).sum())
        far, dead = self._setup.out_of_range, self._model.nodes - int(rounds["charged"].iloc[-1])
        cut_off = [name for name in self._setup.network.cut_off(self._setup.links) if name not in far]
        off = list(compress(self._setup.network.ids, self._switched_off))
        keys = self._setup.scenario
        silent = 0 if keys.selection.unscheduled else int((rounds["readings"] == 0).sum())
        unused = self._setup.network.given_j and (keys.board.kind or keys.channel.modem)
        unlogged = self._setup.network.unlogged
        doubt = "the readings were too few for so complex a signal"
        if self._model.solver == "prior":
            doubt = "the readings no longer look like the history, so the error bars were widened; learn the prior anew"
        notes = [
            (not self._comparison.passed, "The nodes' fixed-point results disagree with the float reference."),
            (unlogged, f"Node {some(unlogged)} is in the nodes file but not in the readings, and is left out."),
            *((True, warning) for warning in self._setup.range_warnings),
            (cut_off, f"Node {some(cut_off)} has no path to the rest of the network and back."),
            (silent, f"In {silent} of {len(rounds)} rounds no node gave a reading."),
            (partial, f"{partial} of {results} results were missing or lacked some of their round's readings."),
            (unsure, f"{unsure} of {results} results are in doubt: {doubt}."),
            (self._saturated, f"{self._saturated} readings were beyond the sensor's range and were left out: "
                              "if they are real, set a coarser signal.resolution."),
            (unanswered, f"The sink's duty cycle left {unanswered} reports without an answer: "
                         "ask for fewer, by a longer period or a wider tolerance, or use a faster radio."),
            (searching, f"Node {some(searching)} had not joined by the end."),
            (dead, f"{dead} nodes ran out of energy."),
            (off, f"At the end there was no power at {nodes_named(off)}."),
            (unused, "The nodes file has cost_j, so the board and the modem are not charged for."),
        ]  # fmt: skip
        return [note for applies, note in notes if applies]


def _error_figures(
    model: Model, estimates: Floats, std: Floats, truth: Floats, read: Flags, rounds: int
) -> dict[str, float]:
    """For a field, over the first rounds' unread nodes. Any other signal has only its coverage."""
    errors = blind = np.full_like(truth, np.nan)
    if model.is_field:
        errors = unread_errors(estimates, truth, read, model.turn)
        errors[rounds:] = np.nan
        if model.prior:
            blind = unread_errors(model.prior.mean, truth, np.isnan(errors))
    scored = errors if model.is_field else estimates - truth
    if model.is_sparse:  # the zeros, which are nearly all found, would hide the rest
        scored[truth == 0] = np.nan
    return {
        "rmse_unread": rmse(errors),
        "worst_error": worst(errors),
        "rmse_training_mean": rmse(blind),
        "coverage_95": coverage_95(scored, std),
    }


def _guarantee(terms: Terms, estimates: Floats, readings: Floats, lapsed: Flags) -> dict[str, float]:
    """Over all cells that have a reading, lapsed or not. A round without a sink has no estimates to judge."""
    judged, broken = ~np.isnan(readings) & ~np.isnan(estimates), terms.broken(estimates, readings)
    return {
        "kept": 1 - broken.sum() / max(1, judged.sum()),
        "lapsed": lapsed.mean(),
        "broken_unannounced": int(np.sum(broken & ~lapsed)),
        "rmse_all": rmse(misses(estimates, readings, terms.turn)),
    }


def _traffic(setup: Setup, emulator: Emulator, frames: pd.DataFrame, rounds: int) -> dict[str, Any]:
    nodes = setup.model.nodes
    node_bytes = np.bincount(frames["station"], frames["bytes"], nodes)[:nodes] / rounds
    spent_j = dict.fromkeys(USES, np.zeros(1)) | setup.power.joules(emulator.meter.activity)
    return {
        "bytes_a_node_a_round": node_bytes.mean(),
        "bytes_busiest_node_a_round": node_bytes.max(),
        "frames": len(frames),
        "collisions": frames["collisions"].sum(),
        "joins": len(emulator.joins_ms),
        "longest_join_s": max(emulator.joins_ms) / 1000 if emulator.joins_ms else None,
        "joules_a_node_a_round": {use: spent.mean() / rounds for use, spent in spent_j.items()},
    }
