"""Two quantities planned together, beside each planned alone: python -m tools.bench.quantities FIRST SECOND

The two files hold the logs of two quantities, for the same nodes and times.
"""

import sys

import pandas as pd

import sparsemote
from tools.bench.figures import Row, credits_of, record

SHARES = (0.1, 0.2, 0.4)  # of the nodes, that are read a round


def compare(paths: list[str], exchange: str, count: int) -> Row:
    board = "heltec-wsl3" if exchange == "star" else None
    both = sparsemote.plan(paths, select=count, board=board)
    alone = [sparsemote.plan(path, select=count, board=board).summary for path in paths]
    row: dict[str, object] = {"exchange": exchange, "read a round": count}
    for (name, part), own in zip(both.quantities.items(), alone, strict=True):
        row[f"{name}: error"] = part.summary["rmse_unread"] / own["rmse_unread"]
    return row


def added_charge(selection: dict[str, object]) -> float:
    """As a share, when `lora-thirty` sends humidity too."""
    one, two = (
        sparsemote.run("lora-thirty", changes={"quantities": {name: {} for name in names}, "selection": selection})
        for names in (["temperature"], ["temperature", "humidity"])
    )
    return float(two.summary["mah_a_day"] / one.summary["mah_a_day"] - 1)


def main(paths: list[str]) -> None:
    nodes = pd.read_csv(paths[0], nrows=0, index_col=0).shape[1]
    rows = [compare(paths, exchange, round(share * nodes)) for exchange in ("direct", "star") for share in SHARES]
    in_turn, guarded = added_charge({"policy": "round-robin", "count": 6}), added_charge({"tolerance": 0.5})
    method = f"""Two quantities at {nodes} nodes are planned together. Each error is a ratio to that quantity planned
        alone with the same count. In `lora-thirty`, read in rotation, humidity adds {in_turn:.1%} to a node's charge.
        With a tolerance of 0.5 on both it adds {guarded:.0%}, since either can then call for a report."""
    record("quantities", "Accuracy", "Two quantities with one selection", method, rows, credits=credits_of(paths))


if __name__ == "__main__":
    main(sys.argv[1:])
