"""Estimates at places that have no node, beside inverse-distance weighting, and what the map costs.

python -m tools.bench.map [SEED] errors FOLDER ...   # each holds readings.csv and nodes.csv
python -m tools.bench.map [SEED] speed

`errors` takes a fifth of the nodes out of both files, at random, and gives them to `plan` as points. Inverse-distance
weighting gets the same plan's estimates, and then every true reading of the nodes that stayed.
"""

import argparse
import sys
from itertools import dropwhile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import sparsemote
from sparsemote.data.readings import read_readings
from sparsemote.planning.points import by_inverse_distance
from sparsemote.report.metrics import coverage_95, rmse
from sparsemote.spatial.field import FieldMap
from tests.support.fields import placed_field
from tools.bench.measure import fresh_seed, timed

AWAY, READ = 0.2, 0.2
POWERS = (1, 2, 3)


def without(readings: pd.DataFrame, nodes: pd.DataFrame, away: list[str]) -> dict[str, float]:
    kept = readings.drop(columns=away)
    plan = sparsemote.plan(kept, nodes=nodes.drop(away), points=nodes.loc[away], select=round(READ * kept.shape[1]))
    truth = readings.loc[plan.estimates.index, away].to_numpy()
    distances, errors = cdist(np.asarray(plan.places), np.asarray(plan.positions)), np.asarray(plan.points) - truth
    figures = {"rmse": rmse(errors), "coverage": coverage_95(errors, np.asarray(plan.points_std))}
    for source in ("estimates", "truth"):
        for power in POWERS:
            rival = by_inverse_distance(distances, getattr(plan, source).to_numpy(), None, power)
            figures[f"{source} {power}"] = rmse(rival - truth)
    return figures


def errors(folder: Path, draws: int, rng: np.random.Generator) -> None:
    readings, nodes = read_readings(folder / "readings.csv"), pd.read_csv(folder / "nodes.csv", dtype={"id": str})
    count = round(AWAY * readings.shape[1])
    table = pd.DataFrame(
        without(readings, nodes.set_index("id"), list(rng.choice(readings.columns, count, replace=False)))
        for _ in range(draws)
    )
    pooled, held = np.sqrt((table**2).mean()), table["coverage"]
    print(f"{folder.name}: {count} of {readings.shape[1]} nodes away, {draws} draws: RMSE {pooled['rmse']:.3f}")
    print(
        f"  the bars hold {held.mean():.1%}; in a draw {held.min():.1%} to {held.max():.1%}, "
        f"and 90 to 98% in {held.between(0.9, 0.98).sum()}"
    )
    for rival in table.columns[2:]:
        ratios = table["rmse"] / table[rival]
        print(
            f"  inverse distance from {rival.replace(' ', ', power ')}: {pooled[rival]:.3f}, so "
            f"{pooled['rmse'] / pooled[rival]:.2f}x; at worst {ratios.max():.2f}x; no better in {sum(ratios <= 1)}",
            flush=True,
        )


def speed(nodes: int, rng: np.random.Generator) -> None:
    positions, rows = placed_field(rng, 1000, nodes)
    field, learning_s = timed(lambda: FieldMap(positions, rows[:600]))
    _, check_s = timed(lambda: field.estimate(field.left_out, rows[600:], np.zeros((400, nodes))))
    print(f"{nodes:5} nodes: {learning_s:.3f} s to learn from 600 rows, {check_s:.3f} s to leave each out of 400")


if __name__ == "__main__":
    generator, parser = np.random.default_rng(fresh_seed()), argparse.ArgumentParser()
    parser.add_argument("job", choices=["errors", "speed"])
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--draws", type=int, default=20)
    asked = parser.parse_args(list(dropwhile(str.isdigit, sys.argv[1:])))
    for each in asked.folders:
        errors(each, asked.draws, generator)
    for size in (50, 1000, 2000) if asked.job == "speed" else ():
        speed(size, generator)
