"""Dead relays and outages with `direct`, on fresh seeds: python -m tools.bench.routes [SEED] [SCENARIO]

SCENARIO adds a network of your own, such as one with a table of measured links.
"""

import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sparsemote.hardware.power import total
from sparsemote_node.exchange.direct.gathering import ROUTE
from sparsemote_node.link.frames import CALL
from tests.support.traces import packets, unframe
from tests.support.trees import Changes, after_a_day_away, linked, relays, started, unheard_after_death
from tools.bench.figures import Row, credits_of, record
from tools.bench.measure import fresh_seed

_QUICK = {"protocol.exchange": "direct", "protocol.solver": "fast", "signal.basis": "dct"}
_LAYOUT = {"network.radius_m": 200, "network.range_m": 120, "channel.modem": "hc-12"}
_RADIO = ("send", "receive", "listen")


def healing(label: str, scenario: str, networks: list[Changes]) -> Row:
    """A reading that is asked for three to five rounds after a death, of a node with a path, should come."""
    deaths = whole = lost = 0
    sent, budgets = Counter[bool](), []
    for changes in networks:
        for relay in relays(scenario, changes):
            later = unheard_after_death(scenario, changes, relay, 6)[3:]
            deaths, whole, lost = deaths + 1, whole + (not any(later)), lost + sum(map(len, later))
        setup, emulator = started(scenario, changes | {"rounds": 40})
        asked = [outcome.sink.selected for outcome in emulator.rounds(setup.world.inputs()) if outcome.sink]
        for *_, wire in packets(bytes(emulator.capture.data)):
            sent[unframe(wire)[2] >> 4 in (ROUTE, CALL)] += len(wire)
        foreseen = setup.costs.a_round(np.bincount(np.concatenate(asked), minlength=setup.model.nodes) / len(asked))
        metered = setup.power.joules(emulator.meter.activity)
        foreseen_j, metered_j = (total({use: joules[use] for use in _RADIO}).max() for joules in (foreseen, metered))
        budgets.append(foreseen_j * len(asked) / metered_j)
    return {
        "network": label,
        "healed": f"{whole} of {deaths}",
        "readings lost": lost,
        "bytes added": f"{sent[True] / sent[False]:.1%}",
        "budget over meter": f"{min(budgets):.2f} to {max(budgets):.2f}",
    }


def outages(seed: int) -> None:
    print("\nA chain of three hops after a day without the sink: the first whole round, and the busiest radio")
    cases: dict[str, tuple[Changes, bool]] = {"field-five": ({}, False), "the sink forgets": ({}, True)}
    cases |= {"esp32": ({"board.kind": "esp32"}, False), "10% loss": ({"channel.loss": 0.1}, False)}
    with TemporaryDirectory() as folder:
        chain = linked(Path(folder), "sink-a a-b b-c") | _QUICK
        for label, (changes, forgets) in cases.items():
            runs = [after_a_day_away(chain | changes | {"seed": seed + i}, forgets, 2 + i) for i in range(8)]
            firsts = [1 + [*readings, 3].index(3) for readings, _ in runs]
            print(f"  {label:18} round {min(firsts)} to {max(firsts)}  {max(on.max() for _, on in runs):.1%}")


if __name__ == "__main__":
    first_seed = fresh_seed()
    every: Changes = {"selection.policy": "all"}
    some: Changes = {"selection.policy": "random", "selection.count": 4}
    layouts = [_QUICK | _LAYOUT | {"seed": first_seed + i, "network.nodes": 10 + 3 * i} for i in range(6)]
    rows = []
    for name, selection in ("all read", every), ("4 read", some):
        for loss in (0, 0.1):
            drawn = [layout | selection | {"channel.loss": loss} for layout in layouts]
            rows.append(healing(f"{name}, {loss:.0%} loss", "field-five", drawn))
    for own in sys.argv[2:]:
        for name, selection in ("all read", every), ("some read", {"selection.policy": "random"}):
            seeded = [_QUICK | selection | {"seed": first_seed + i} for i in range(3)]
            rows.append(healing(f"{Path(own).parent.name}, {name}", own, seeded))
    method = """Each relay is killed in turn, on six random layouts or on measured links. Healed means that no reading
        with a path is lost in the third to fifth rounds after. The last column compares the estimate of the busiest
        radio's charge with the emulator's."""
    record("faults-routes", "Faults", "Dead relays", method, rows, seed=first_seed, credits=credits_of(sys.argv[2:]))
    outages(first_seed)
