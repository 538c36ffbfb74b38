"""What choosing ahead costs: a lossy star's error beside that of a lossless plan that chooses in each round.

python -m tools.bench.star errors READINGS ... [--exclude NODE] [--against CHECKOUT]
python -m tools.bench.star speed

`--against` takes the lossless plans from another checkout of sparsemote. A number before the job is the seed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import dropwhile
from pathlib import Path

import numpy as np

import sparsemote
from sparsemote.data.readings import read_readings
from sparsemote.scenario.schema import SelectionKeys
from sparsemote.selection.lifetime import Budget
from sparsemote.sink.build import build_tracker, core_around
from sparsemote.sink.timetable import Timetable
from sparsemote.tracking.model import Model
from tests.support.fields import field
from tools.bench.figures import Row, credits_of, record
from tools.bench.measure import fresh_seed, timed

SHARES = (0.1, 0.2, 0.4)  # of the nodes, beside the recommended count, which is marked *
TAUGHT = 500
LOSSY_STAR = {
    "protocol.exchange": "star",
    "board.kind": "heltec-wsl3",
    "channel.modem": "sx1262",
    "channel.spreading_factor": 7,  # which has room for 20 nodes in a round of five minutes
    "channel.loss": 0.1,
}
_PLAN = "import json, sys, sparsemote; print(json.dumps(sparsemote.plan(**json.loads(sys.argv[1])).summary))"


def lossless(checkout: Path, **options: object) -> tuple[int, float]:
    path = os.pathsep.join(str(checkout.absolute() / part) for part in ("host", "firmware"))
    command = [sys.executable, "-c", _PLAN, json.dumps(options)]
    summary = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}))
    return summary["read_a_round"], summary["rmse_unread"]


def errors(path: Path, exclude: list[str], checkout: Path, seed: int) -> Row:
    nodes, counts, ratios, coverages = read_readings(path).columns, [], [], []
    exclude = [node for node in exclude if node in nodes]
    for share in (None, *SHARES):
        select = share and round(share * (len(nodes) - len(exclude)))
        with tempfile.TemporaryDirectory() as folder:
            count, rival = lossless(checkout, readings=str(path), exclude=exclude, select=select, out=folder)
            ran = sparsemote.run(folder, seed=seed, changes=LOSSY_STAR).summary
        print(
            f"{path.parent.name:12} {count:3} of {ran['nodes']:3}{' ' if share else '*'} lossless {rival:.3f}  "
            f"star {ran['rmse_unread']:.3f} ({ran['rmse_unread'] / rival:.2f}x)  coverage {ran['coverage_95']:.1%}  "
            f"bound {ran['rmse_unread_bound'] or np.nan:.3f}",
            flush=True,
        )
        counts.append(count)
        ratios.append(ran["rmse_unread"] / rival)
        coverages.append(ran["coverage_95"])
    return {
        "set": path.parent.name,
        "nodes read": f"{min(counts)} to {max(counts)}",
        "RMSE, relative": f"{min(ratios):.2f} to {max(ratios):.2f}",
        "within the 95% bars": f"{min(coverages):.0%} to {max(coverages):.0%}",
    }


def speed(nodes: int, rounds: int, rng: np.random.Generator) -> None:
    """A fifth of the nodes under `lifetime`. One report in 500 is a round late, which calls for a new draft."""
    rows, each = field("daily", rng, TAUGHT + rounds, nodes), np.ones(nodes)
    model, ids = Model(nodes, np.eye(nodes), 0 * each, 2**-9, "tracker"), list(map(str, range(nodes)))
    keys, budget = SelectionKeys(policy="lifetime", count=nodes // 5), Budget(1e5 * each, each, 0.22 * each)
    core = core_around(build_tracker(model, rows[:TAUGHT]), keys, 0, ids, model, budget, ahead=True)
    assert isinstance(core, Timetable)
    waits, heard = np.array([core.order(node) for node in range(nodes)]), []

    def with_timetable() -> None:
        for row in rows[TAUGHT:]:
            core.select()
            waits[:] -= 1
            heard.append(came := np.flatnonzero((waits <= 0) & (rng.random(nodes) > 0.002)))
            waits[came] = [core.order(node) for node in came.tolist()]
            core.observe(came, row[came])

    def alone() -> None:
        for row, came in zip(rows[TAUGHT:], heard, strict=True):
            tracker.predict()
            tracker.observe(came, row[came])

    tracker = build_tracker(model, rows[:TAUGHT])
    both_ms, own_ms = (1000 * timed(work)[1] / rounds for work in (with_timetable, alone))
    print(f"{nodes:4} nodes  the tracker {own_ms:.3g} ms a round, and the timetable {both_ms - own_ms:.3g}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["errors", "speed"])
    parser.add_argument("readings", nargs="*", type=Path)
    parser.add_argument("--exclude", action="append", default=[], help="a node to leave out, where a file has it")
    parser.add_argument("--against", type=Path, default=Path(__file__).parents[2])
    arguments, seed = parser.parse_args(list(dropwhile(str.isdigit, sys.argv[1:]))), fresh_seed()
    if rows := [errors(path, arguments.exclude, arguments.against, seed) for path in arguments.readings]:
        method = "A LoRa star that chooses ahead and loses 10% of its packets, relative to a plan that loses none."
        credits = credits_of(arguments.readings)
        record("accuracy-plan-star", "Accuracy", "A star with loss", method, rows, seed=seed, credits=credits)
    for nodes, rounds in ((30, 5000), (200, 400), (1000, 100)) if arguments.job == "speed" else ():
        speed(nodes, rounds, np.random.default_rng(seed))


if __name__ == "__main__":
    main()
