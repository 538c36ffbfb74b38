"""`plan` beside PySensors, the last value and send-on-delta, and its speed. `errors` needs the extra `bench`.

python -m tools.bench.plan errors [READINGS ...]   # with no files, synthetic fields from a fresh seed
python -m tools.bench.plan fault READINGS --exclude NODE
python -m tools.bench.plan lifetime READINGS ...
python -m tools.bench.plan wild [READINGS ...]
python -m tools.bench.plan speed [READINGS ...] --against CHECKOUT   # which holds commit 0e77cbc

A number before the job is the seed.
"""

import argparse
import sys
import tempfile
from itertools import dropwhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sparsemote
from sparsemote.data.readings import read_readings
from sparsemote.report.files import table_text
from sparsemote.report.metrics import rmse, unread_errors
from sparsemote.report.plan import Plan
from sparsemote.selection.covariance import MOST_IN_FULL
from sparsemote.tracking.kalman.screen import suspects
from tests.support.fields import KINDS, as_table, field
from tools.bench.figures import ROOT, Row, credits_of, record
from tools.bench.measure import fresh_seed
from tools.bench.release import command, measured, ratio_row
from tools.bench.release import compare as compare_times

TRAIN, READ = 0.6, 0.2
WILD_CELLS = 20


def compare(name: str, table: pd.DataFrame) -> Row:
    from tools.bench.peers import tuned_pysensors  # the other jobs run without the peers

    count = round(READ * table.shape[1])
    summary = sparsemote.plan(table, select=count, train=TRAIN).summary
    return {
        "set": name,
        "read": f"{count} of {table.shape[1]}",
        "RMSE": summary["rmse_unread"],
        "worst error": summary["worst_error"],
        "PySensors": tuned_pysensors(table.to_numpy(), count, TRAIN),
        "last value": summary["rmse_last_value"],
        "send-on-delta": summary["rmse_send_on_delta"],
        "within the 95% bars": f"{summary['coverage_95']:.1%}",
    }


def record_errors(rows: list[Any], paths: list[Path]) -> None:
    ratios = [row["RMSE"] / row["PySensors"] for row in rows]
    method = """`plan` learns from the first 60% of the rows, and then reads a fifth of the nodes. Errors are on the
        unread nodes. Each rival gets as many reports. PySensors is tuned on the last quarter of the training rows, with
        their gaps interpolated. Send-on-delta must wake every node in every round."""
    headline = f"""**Accuracy.** With a fifth of the nodes read, the error on the others is {min(ratios):.2f} to
        {max(ratios):.2f} times PySensors' on {len(rows)} real sets."""
    title = "Reading a fifth of the nodes"
    record("accuracy-plan", "Accuracy", title, method, rows, credits=credits_of(paths), headline=headline)


def others_error(plan: Plan, node: str) -> float:
    errors = unread_errors(plan.estimates, plan.truth, plan.selected, plan.summary["full_turn"])
    return rmse(errors[:, plan.truth.columns != node])


def wild(name: str, table: pd.DataFrame, rng: np.random.Generator) -> None:
    """One cell of the first 400 rows and 15 nodes is put from 1 to a billion times their range outside it.

    An empty cell in its place shows how much of the change is chance: one other choice of node alters all that follow.
    """
    table = table.iloc[:400, :15]
    clean, (low, high) = sparsemote.plan(table), np.nanquantile(table, [0, 1])
    count, changes, counts = clean.summary["read_a_round"], [], []
    for _ in range(WILD_CELLS):
        row, node, gap = *rng.integers(table.shape), (high - low) * 10 ** (9 * rng.random() ** 2)
        spoiled, emptied, label = table.copy(), table.copy(), table.columns[node]
        spoiled.iloc[row, node], emptied.iloc[row, node] = rng.choice([low - gap, high + gap]), np.nan
        errors = [others_error(sparsemote.plan(logs, select=count), label) for logs in (spoiled, emptied)]
        changes.append(np.abs(np.array(errors) / others_error(clean, label) - 1))
        counts.append(sparsemote.plan(spoiled).summary["read_a_round"])
    worst, over = np.max(changes, axis=0), np.sum(np.array(changes) >= 0.1, axis=0)
    print(
        f"{name:12} count {count}, then {min(counts)} to {max(counts)}  others' error moves {worst[0]:.1%} at most, "
        f"{over[0]} of {WILD_CELLS} by a tenth  with the cell empty {worst[1]:.1%}, {over[1]}",
        flush=True,
    )


def fault(table: pd.DataFrame, node: str) -> None:
    """The others' error with this node, over that without it, and over that with only its suspect readings blank.

    Leaving a node out changes which nodes happen to be read at a sudden event, so several splits are shown.
    """
    mended = table.mask(suspects(table.to_numpy()) & (table.columns == node))
    count, ratios = round(READ * table.shape[1]), []
    for train in TRAIN + 0.002 * np.arange(-3, 4):
        plans = (sparsemote.plan(logs, select=count, train=train) for logs in (table, table.drop(columns=node), mended))
        errors = [others_error(plan, node) for plan in plans]
        ratios.append(errors[0] / np.array(errors[1:]))
        print(f"train {train:.3f}  RMSE {errors[0]:.3f}  ratios {ratios[-1].round(3)}", flush=True)
    print(f"mean {np.mean(ratios, axis=0).round(3)}")


def lifetime(name: str, table: pd.DataFrame, rng: np.random.Generator) -> None:
    """Reports cost 1 to 10 J, and the batteries are sized to give out within the replay."""
    count, cost_j = round(READ * table.shape[1]), 10 ** rng.random(table.shape[1])
    battery_j, idle_j = 0.6 * (1 - TRAIN) * len(table) * count / np.sum(1 / cost_j), 0.01
    nodes = pd.DataFrame({"id": table.columns, "battery_j": battery_j, "cost_j": cost_j, "idle_j": idle_j})
    plan = sparsemote.plan(table, nodes=nodes, select=count, train=TRAIN, lifetime=0.9)
    rounds, bound = len(plan.selected), plan.summary["lifetime_bound"]
    spent = np.max(plan.selected.sum().to_numpy() * cost_j + rounds * idle_j) / battery_j
    print(
        f"{name:12} {rounds} rounds, {rounds / bound:.3f} of the bound  the emptiest battery spent {spent:.4f}  "
        f"RMSE {plan.summary['rmse_unread']:.3f}",
        flush=True,
    )


def speed(release: Path, readings: list[Path], exclude: list[str], seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def logs(nodes: int, rows: int) -> str:
            rng, path = np.random.default_rng(seed), Path(folder, f"{nodes}x{rows}.csv")
            values = field("daily", rng, rows, nodes)
            values[rng.random(values.shape) < 0.02] = np.nan
            path.write_text(table_text(as_table(values).round(4)))
            return str(path)

        def planned(checkout: Path, path: str, **options: object) -> dict[str, float]:
            return measured(checkout, "plan", path, options, small)

        def beside(case: str, path: str, target: float | None, **options: object) -> Row:
            then, now = (planned(checkout, path, **options) for checkout in (release, ROOT))
            errors = {"RMSE, to 0.1.0's": now["rmse_unread"] / then["rmse_unread"]}
            bars = {"within the 95% bars": f"{now['coverage_95']:.1%}"}
            return {**ratio_row(case, then["seconds"], now["seconds"], target), **errors, **bars}

        small = logs(10, 100)
        planned(ROOT, logs(MOST_IN_FULL + 1, 50))  # so that no case pays for compiling
        rows = [beside("50 by 1,000, no count given", logs(50, 1000), 5)]
        for nodes, length, target in (50, 1000, 5), (50, 10_000, 5), (500, 2000, 10):
            rows.append(beside(f"{nodes} by {length:,}", logs(nodes, length), target, select=nodes // 5))
        for length in 1000, 10_000:
            line = command(f"plan {logs(50, length)} --select 10")
            rows.append(compare_times(release, f"the command, 50 by {length:,}", line, 1, 5))
        for path in readings:
            ids = read_readings(path).columns
            options = {"select": round(READ * len(ids.difference(exclude))), "exclude": list(ids.intersection(exclude))}
            rows.append(beside(path.parent.name, str(path.resolve()), None, **options))
        doubled = [planned(ROOT, logs(nodes, 2000), select=nodes // 5)["seconds"] for nodes in (500, 1000, 2000)]
        year = planned(ROOT, logs(2000, 8760), select=400)
    method = f"""Nodes by rows, with a fifth read, in processor time. Only the command's includes the start and the
        report. From 500 nodes to 1,000 the time grows {doubled[1] / doubled[0]:.1f} times, and to 2,000 a further
        {doubled[2] / doubled[1]:.1f}. A year of hourly rows from 2,000 nodes takes {year["seconds"]:.0f} s and
        {year["gigabytes"]:.1f} GB."""
    record(
        "speed-plan-release",
        "Speed",
        "Planning, beside release 0.1.0",
        method,
        rows,
        seed=seed,
        credits=credits_of(readings),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["errors", "fault", "lifetime", "wild", "speed"])
    parser.add_argument("readings", nargs="*", type=Path)
    parser.add_argument("--exclude", action="append", default=[], help="a node to leave out, where a file has it")
    parser.add_argument("--against", type=Path, default=ROOT)
    arguments = parser.parse_args(list(dropwhile(str.isdigit, sys.argv[1:])))
    rng = np.random.default_rng(seed := fresh_seed())
    if arguments.job == "speed":
        return speed(arguments.against.resolve(), arguments.readings, arguments.exclude, seed)
    if arguments.job == "fault":
        return fault(read_readings(arguments.readings[0]), arguments.exclude[0])
    tables = {path.parent.name: read_readings(path) for path in arguments.readings}
    tables = tables or {kind: as_table(field(kind, rng)) for kind in KINDS}
    tables = {name: table.drop(columns=arguments.exclude, errors="ignore") for name, table in tables.items()}
    if arguments.job == "errors":
        return record_errors([compare(name, table) for name, table in tables.items()], arguments.readings)
    for name, table in tables.items():
        {"lifetime": lifetime, "wild": wild}[arguments.job](name, table, rng)
    return None


if __name__ == "__main__":
    main()
