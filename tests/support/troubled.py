"""A small network in which much goes wrong, and whose names would be markup, formulas or templates if they could."""

import pandas as pd

from sparsemote import run

# Radios reach 50 m, so BEHIND has a path only through RELAY, and FAR has none.
PLACES = {
    "</script><script>window.hacked=1</script>": (30, 0),
    '"><img src=x onerror="window.hacked=1">': (0, 30),
    "$$\\frac$$": (-30, 0),
    "{{ 7*7 }}": (0, -45),
    "<!--<script>": (0, -90),
    "__proto__": (150, 100),
    "=1+1": (20, 20),
    "it's on top": (20, 20),
}
NAMES = STUCK, MUTE, PARTED, RELAY, BEHIND, FAR, SOUND, ON_TOP = list(PLACES)
UNITS = {"temperature": "°C", "humidity": "<i>%"}
FAULTS = [
    {"kind": "partition", "nodes": [PARTED], "from_round": 2, "until_round": 4},
    {"kind": "death", "nodes": [RELAY], "from_round": 5},
    {"kind": "dead-sensor", "nodes": [MUTE], "from_round": 6},
    {"kind": "stuck-sensor", "nodes": [STUCK], "from_round": 3, "value": 60},
]


def nodes_table():
    return pd.DataFrame(PLACES.values(), pd.Index(NAMES, name="id"), ["x", "y"])


def troubled_run(folder):
    """Written to `folder`/out."""
    pd.concat([nodes_table(), pd.DataFrame({"x": 0, "y": 0}, ["hub"])]).to_csv(folder / "nodes.csv", index_label="id")
    changes = {
        "network.nodes": len(NAMES), "network.positions": str(folder / "nodes.csv"), "network.sink": "hub",
        "network.battery_j": 20_000, "protocol.exchange": "direct", "protocol.solver": "tracker", "signal.modes": 3,
        "channel.loss": 0, "selection.policy": "round-robin", "selection.count": 6, "rounds": 10, "faults": FAULTS,
        **{f"quantities.{name}": {"unit": unit} for name, unit in UNITS.items()},
    }  # fmt: skip
    return run("demo", changes=changes, out=folder / "out")
