"""`lifetime` against a rotation and the fullest battery first, under water: python -m tools.bench.lifetime [SEED]

Each run is a whole network in the emulator, until its first battery is empty. It takes some minutes.
"""

import numpy as np

from sparsemote import run
from sparsemote.arrays import Flags, Floats
from sparsemote.selection.policies import FullestPolicy
from tools.bench.figures import Row, record
from tools.bench.measure import fresh_seed

LAYOUTS = 20
BATTERIES_J = {"paper": 100, "nm3": 50, "whoi": 10_000}  # for about 150 rounds
RIVALS = {"round-robin": "round-robin", "fullest first": FullestPolicy()}


def life_and_error(modem: str, exchange: str, seed: int, policy: object, battery_j: float) -> tuple[int, float]:
    """Of 12 nodes within 500 m of the sink, 3 read a round, on made-up temperatures."""
    changes = {
        "network.nodes": 12,
        "network.battery_j": battery_j,
        "signal": {"kind": "synthetic", "history": 240},
        "channel.modem": modem,
        "protocol.exchange": exchange,
        "selection.policy": policy,
        "selection.count": 3,
    }
    summary = run("underwater", seed=seed, changes=changes).summary
    return summary["lifetime_rounds"], summary["rmse_unread"]


def beats(rival: Floats, ours: Floats) -> Flags:
    """Rows of life and error: whether the rival lasts longer and is more accurate too."""
    return np.asarray((rival[..., 0] > ours[..., 0]) & (rival[..., 1] < ours[..., 1]))


def compare(modem: str, exchange: str, seeds: list[int]) -> Row:
    ours, *rivals = (
        np.array([life_and_error(modem, exchange, seed, policy, BATTERIES_J[modem]) for seed in seeds])
        for policy in ("lifetime", *RIVALS.values())
    )
    row: dict[str, object] = {"modem": f"`{modem}`", "exchange": f"`{exchange}`"}
    for name, rival in zip(RIVALS, rivals, strict=True):
        row[name] = "{:.2f} ({:.2f})".format(*np.mean(ours / rival, axis=0))
    return row | {"layouts lost on both counts": int(np.any([beats(rival, ours) for rival in rivals], axis=0).sum())}


if __name__ == "__main__":
    first_seed = fresh_seed()
    layouts = np.random.default_rng(first_seed).integers(2**32, size=LAYOUTS).tolist()
    rows = [compare(preset, way, layouts) for preset in BATTERIES_J for way in ("direct", "star")]
    method = f"""Emulated networks of 12 underwater nodes, of which 3 are read, run until a battery is empty, on
        {LAYOUTS} layouts. Each cell gives the life of `lifetime` over that simple policy's and, in brackets, the same
        ratio of their errors. It gains much life only with the `paper` modem, whose costs differ by node."""
    record("battery-policy", "Batteries", "The lifetime policy", method, rows, seed=first_seed)
