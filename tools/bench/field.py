"""Six months of field-five, from a cold start: python -m tools.bench.field [SEED]

Clocks are up to 100 ppm off and 5% of frames are lost. Once a week a node loses power, for up to a day, or its watchdog
bites. Once everything loses power together, and once the sink is away for three days.
"""

from random import Random

import numpy as np

from sparsemote import run
from sparsemote.hardware.modems import MODEMS
from tools.bench.figures import Row, record
from tools.bench.measure import fresh_seed

_DAY, _WEEK = 144, 1008  # rounds
_NODES = [1, 2, 3, 4, 5]


def faults(rng: Random) -> list[dict[str, object]]:
    blackout = {"from_round": 40, "until_round": 46}
    found: list[dict[str, object]] = [
        {"kind": "drift", "ppm": 100},
        {"kind": "death", "nodes": _NODES, **blackout},
        {"kind": "sink-loss", **blackout},
        {"kind": "sink-loss", "from_round": 8 * _WEEK + 2 * _DAY, "until_round": 8 * _WEEK + 5 * _DAY},
    ]
    for week in range(1, 26):
        struck, first = {"nodes": [rng.choice(_NODES)], "after_s": rng.randrange(600)}, week * _WEEK
        if week % 2:
            found.append({"kind": "reboot", "round": first, "watchdog": True, **struck})
        else:
            found.append({"kind": "death", "from_round": first, "until_round": first + rng.randint(1, _DAY), **struck})
    return found


if __name__ == "__main__":
    seed = fresh_seed()
    lossy = {"channel.loss": 0.05, "cold_start": True}
    results = run("field-five", seed=seed, changes=lossy | {"rounds": 180 * _DAY, "faults": faults(Random(seed))})
    summary, up = results.summary, results.selected.any(axis=1)
    away = run("field-five", seed=seed, changes=lossy | {"rounds": 3 * _DAY, "faults": [{"kind": "sink-loss"}]}).summary
    listening_s = away["joules_a_node_a_round"]["listen"] / MODEMS["e22"].listen_w
    row: Row = {
        "rounds with every reading": f"{results.rounds['complete'][up].mean():.2%} of {up.sum():,}",
        "longest join": f"{summary['longest_join_s'] / 60:.0f} minutes",
        "nodes read on the last day": int(np.sum(results.selected.tail(_DAY).any())),
        "receiver on, with no sink": f"{listening_s / away['period_s']:.1%}",
    }
    method = """The emulated network loses 5% of its frames. A node fails every week, everything loses power once, and
        the sink is away for three days, which are not counted."""
    record("faults-field", "Faults", "Six months of field-five", method, [row], seed=seed)
