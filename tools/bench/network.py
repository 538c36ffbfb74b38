"""Whole networks in the emulator, on fresh seeds: python -m tools.bench.network [SEED] [--full]

`--full` adds the consensus filter at N=256, which takes some minutes.
"""

import resource
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from sparsemote import run
from sparsemote.emulator.setup import set_up
from sparsemote.scenario.loading import load_scenario
from tests.support.traces import filter_gap, filter_states
from tools.bench.figures import Row, record
from tools.bench.measure import fresh_seed, timed


def large(seed: int) -> None:
    print("\n1,000 nodes within one hop of the sink, direct, 100 rounds")
    changes = {"network.nodes": 1000, "network.range_m": 300, "protocol.exchange": "direct", "channel.loss": 0}
    for name, selection in ("100 read", {"selection.count": 100}), ("all read", {"selection.policy": "all"}):
        seconds = timed(partial(run, "demo", seed=seed, changes=changes | selection | {"rounds": 100}))[1]
        print(f"  {name}: {seconds:.0f} s, process {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def idle(seed: int) -> None:
    brief, long = (
        timed(partial(run, "paper-six", seed=seed, changes={"rounds": 100, "protocol.period_s": period_s}))[1]
        for period_s in (60, 259_200)
    )
    print(f"\npaper-six with rounds three days apart takes {long / brief:.2f}x the time of rounds a minute apart")


def flooding(seed: int) -> Iterator[Row]:
    for name in ("paper-six", "harary-24", "harary-72"):
        clean, lossy = (run(name, seed=seed, changes={"rounds": 20, "channel.loss": loss}).summary for loss in (0, 0.3))
        yield _costs(f"`{name}`, flooding", [clean], [lossy])


def _costs(network: str, clean: list[dict[str, Any]], lossy: list[dict[str, Any]]) -> Row:
    """From the summaries of runs without loss and with it."""
    runs = clean + lossy
    return {
        "network": network,
        "bytes": np.median([summary["bytes_a_node_a_round"] for summary in clean]),
        "with 30% loss": np.median([summary["bytes_a_node_a_round"] for summary in lossy]),
        "complete": f"{np.mean([summary['nodes_complete'] for summary in runs]):.1%}",
        "error over float's": f"{np.median([one['median_error'] / one['median_reference_error'] for one in runs]):.2f}",
    }


def consensus(seed: int, name: str, seeds: int) -> Row:
    by_loss = []
    for loss, count in ((0, seeds), (0.3, 1)):
        changes = {"rounds": 1, "protocol.exchange": "consensus", "channel.loss": loss}
        summaries, gaps = [], []
        for number in range(seed, seed + count):
            results, setup = (
                run(name, seed=number, changes=changes),
                set_up(load_scenario(name, changes | {"seed": number})),
            )
            summaries.append(results.summary)
            gaps.append(filter_gap(setup, filter_states(setup, results.trace)))
        print(f"{name}, loss {loss}, {count} seeds: the filter's state is within {max(gaps):.1e} of float")
        by_loss.append(summaries)
    return _costs(f"`{name}`, consensus filter", *by_loss)


if __name__ == "__main__":
    first_seed = fresh_seed()
    run("paper-six", changes={"rounds": 1})  # loads what is compiled
    large(first_seed)
    idle(first_seed)
    rows = [*flooding(first_seed), consensus(first_seed, "dense-consensus", 5)]
    if "--full" in sys.argv:
        rows.append(consensus(first_seed, "paper-six", 5))
    method = "The bytes that a node sends in an emulated round, and the share of results that had all the readings."
    record("faults-loss", "Faults", "Exchanges under loss", method, rows, seed=first_seed)
