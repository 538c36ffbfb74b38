"""A tolerance beside send-on-delta: python -m tools.bench.tolerance READINGS[,TOLERANCE[,KEY=VALUE...]] ...

Without a tolerance, it is the one at which send-on-delta reports a fifth of the readings. Each KEY is a scenario's,
such as network.exclude=[18]. With channel.loss the emulator runs it, and otherwise the replay that `plan` uses.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

import sparsemote
from sparsemote.arrays import Floats
from sparsemote.emulator.setup import set_up
from sparsemote.planning.replay import Truth, replay
from sparsemote.report.metrics import coverage_95, misses, rmse, worst
from sparsemote.scenario.loading import parse_changes
from sparsemote.scenario.plugins import load_with_plugins
from sparsemote.scenario.schema import DEFAULT_HEARTBEAT
from tools.bench.figures import credits_of, record

# A fast radio with no duty cycle, and the logs' own precision.
_NETWORK = {"network": {"radius_m": 50}, "channel": {"modem": "espnow"}, "board": {"kind": "esp32"}, "rounds": None}


def send_on_delta(readings: Floats, delta: float, turn: float | None) -> tuple[int, float]:
    """Its reports and its RMSE over all cells. It has the same heartbeat, and says nothing of a failed sensor."""
    held, ages, errors, reports = np.full(readings.shape[1], np.nan), np.zeros(readings.shape[1]), [], 0
    for row in readings:
        ages += 1
        sent = (~(np.abs(misses(held, row, turn)) <= delta) | (ages >= DEFAULT_HEARTBEAT)) & ~np.isnan(row)
        held[sent], ages[sent], reports = row[sent], 0, reports + int(sent.sum())
        errors.append(misses(held, row, turn))
    return reports, rmse(errors)


def usual_tolerance(readings: Floats, turn: float | None) -> float:
    """To two digits, and halfway between two of the logs' values, so that no comparison hangs on a rounding."""
    grain = np.diff(np.unique(readings[~np.isnan(readings)].round(9))).min()
    low, high = grain / 2, float(np.nanmax(readings) - np.nanmin(readings))
    for _ in range(12):
        middle = np.sqrt(low * high)
        many = send_on_delta(readings, middle, turn)[0] > np.sum(~np.isnan(readings)) / 5
        low, high = (middle, high) if many else (low, middle)
    return float((np.floor(float(f"{high:.2g}") / grain) + 0.5) * grain)


def compare(path: str, given: str = "", *assignments: str) -> dict[str, Any]:
    signal = {"kind": "field", "readings": str(Path(path).resolve())}
    changes = _NETWORK | {"signal": signal, "protocol": {"exchange": "star"}, "selection": {}}
    changes |= parse_changes(list(assignments))
    world = set_up(load_with_plugins("lora-thirty", changes)[0]).world
    readings, turn = world.readings, world.model.turn
    tolerance = changes["selection.tolerance"] = float(given) if given else usual_tolerance(readings, turn)
    setup = set_up(load_with_plugins("lora-thirty", changes)[0])
    if setup.scenario.channel.loss:
        results = sparsemote.run("lora-thirty", changes=changes)
        estimates, std, reported = (table.to_numpy() for table in (results.estimates, results.std, results.reported))
    else:
        truth = Truth(readings, np.zeros(readings.shape, bool), turn)
        played = replay(setup.sink_core(setup.history, 0), truth, setup.model, 0, None, lambda *_: None)
        estimates, std, reported = played.estimates, played.std, played.reported
    errors, (reports, error) = misses(estimates, readings, turn), send_on_delta(readings, tolerance, turn)
    cells = np.sum(~np.isnan(readings))
    loss = setup.scenario.channel.loss
    return {
        "set": Path(path).parent.name + (f", {loss:.0%} loss" if loss else ""),
        "tolerance": tolerance,
        "worst error": worst(errors),
        "kept in": f"{np.sum(np.abs(errors) <= tolerance) / cells:.3%}",
        "reported": f"{reported.sum() / cells:.1%}",
        "reports, relative": float(reported.sum() / reports),
        "RMSE, relative": rmse(errors) / (error or np.nan),
        "within the 95% bars": f"{coverage_95(np.where(reported, np.nan, errors), std):.0%}",
    }


def headline(lossless: list[dict[str, Any]]) -> str:
    if not lossless:
        return ""
    ratios = [row["reports, relative"] for row in lossless]
    missed = sum(row["worst error"] > row["tolerance"] for row in lossless)
    return f"""**A bound on the error.** On {len(lossless) - missed} of {len(lossless)} real sets, every estimate was
        within the tolerance, for {min(ratios):.2f} to {max(ratios):.2f} times the reports of send-on-delta."""


if __name__ == "__main__":
    cases = [argument.split(",") for argument in sys.argv[1:]]
    rows = [compare(*case) for case in cases]
    method = """The sink learns from the first 60% of the rows, and the rest are replayed. Relative figures are over
        those of send-on-delta with the same tolerance and heartbeat, so under 1 is better."""
    credits, words = credits_of(case[0] for case in cases), headline([row for row in rows if "loss" not in row["set"]])
    record("accuracy-guarantee", "Accuracy", "Keeping a tolerance", method, rows, credits=credits, headline=words)
