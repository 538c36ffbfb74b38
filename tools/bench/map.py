"""Estimates at places that have no node, beside inverse-distance weighting, and what the map costs.

python -m tools.bench.map [SEED] errors READINGS ...   # each has a nodes.csv beside it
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
from tools.bench.figures import Row, credits_of, record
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


def errors(path: Path, draws: int, rng: np.random.Generator) -> Row:
    readings, nodes = read_readings(path), pd.read_csv(path.with_name("nodes.csv"), dtype={"id": str}).set_index("id")
    count = round(AWAY * readings.shape[1])
    table = pd.DataFrame(
        without(readings, nodes, list(rng.choice(readings.columns, count, replace=False))) for _ in range(draws)
    )
    pooled, held = np.sqrt((table**2).mean()), table["coverage"]
    return {
        "data": path.parent.name,
        "RMSE": pooled["rmse"],
        "IDW, powers 1, 2, 3": ", ".join(f"{pooled[f'estimates {power}']:.3g}" for power in POWERS),
        "IDW from all readings": ", ".join(f"{pooled[f'truth {power}']:.3g}" for power in POWERS),
        "worst draw, over IDW 2": f"{(table['rmse'] / table['estimates 2']).max():.2f}",
        "in the bars": f"{held.mean():.1%}",
        "draws with 90-98%": f"{held.between(0.9, 0.98).sum()} of {draws} ({held.min():.0%}-{held.max():.0%})",
    }


def speed(nodes: int, rng: np.random.Generator) -> None:
    positions, rows = placed_field(rng, 1000, nodes)
    field, learning_s = timed(lambda: FieldMap(positions, rows[:600]))
    _, check_s = timed(lambda: field.estimate(field.left_out, rows[600:], np.zeros((400, nodes))))
    print(f"{nodes:5} nodes: {learning_s:.3f} s to learn from 600 rows, {check_s:.3f} s to leave each out of 400")


if __name__ == "__main__":
    seed, parser = fresh_seed(), argparse.ArgumentParser()
    parser.add_argument("job", choices=["errors", "speed"])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--draws", type=int, default=20)
    asked, generator = parser.parse_args(list(dropwhile(str.isdigit, sys.argv[1:]))), np.random.default_rng(seed)
    if asked.job == "errors":
        method = """Each draw removes a random fifth of the nodes, and gives their places to `plan --points`.
            Inverse-distance weighting (IDW) gets the same plan's estimates. The map was developed on these sets.
            Bars should hold 90 to 98%, which single draws miss: a few odd sites decide one."""
        found = [errors(path, asked.draws, generator) for path in asked.files]
        record("map", "Accuracy", "Places without a node", method, found, seed=seed, credits=credits_of(asked.files))
    else:
        for size in (50, 1000, 2000):
            speed(size, generator)
