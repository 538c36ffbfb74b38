"""The emulator and the commands beside release 0.1.0: python -m tools.bench.release [SEED] CHECKOUT

CHECKOUT holds commit 0e77cbc. Each case runs in a process of its own, and the two versions take turns.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from tools.bench.figures import ROOT, Row, cell, record
from tools.bench.measure import fresh_seed
from tools.bench.release_cases import YEAR_ROUNDS

DEMO_ROUNDS = 24
THOUSAND = {"network.nodes": 1000, "rounds": 1}
RELAYS = {"network.nodes": 300, "network.range_m": 25, "protocol.exchange": "direct", "rounds": 3}
FEW = {"network.nodes": 20}


def _python(checkout: Path, *arguments: str | Path) -> tuple[bytes, float]:
    """What it prints, and the processor's seconds."""
    path = os.pathsep.join(str(checkout / part) for part in ("firmware", "host", "hil"))
    before = os.times()
    with tempfile.TemporaryDirectory() as folder:
        printed = subprocess.check_output(
            [sys.executable, *arguments], cwd=folder, env=os.environ | {"PYTHONPATH": path}
        )
    after = os.times()
    return printed, after.children_user + after.children_system - before.children_user - before.children_system


def measured(checkout: Path, *case: object) -> dict[str, float]:
    figures: dict[str, float] = json.loads(
        _python(checkout, ROOT / "tools/bench/release_cases.py", json.dumps(case))[0]
    )
    return figures


def in_python(*case: object) -> Callable[[Path], float]:
    return lambda checkout: measured(checkout, *case)["seconds"]


def command(line: str) -> Callable[[Path], float]:
    return lambda checkout: _python(checkout, "-m", "sparsemote", *line.split())[1]


def duration(seconds: float) -> str:
    return f"{cell(seconds)} s" if seconds >= 1 else f"{cell(1000 * seconds)} ms"


def ratio_row(case: str, then_s: float, now_s: float, target: float | None) -> Row:
    ratio = then_s / now_s
    verdict = "" if target is None else f"{target}" + (", missed" if ratio < target else "")
    return {
        "case": case,
        "0.1.0": duration(then_s),
        "now": duration(now_s),
        "times as fast": ratio,
        "target": verdict,
    }


def compare(release: Path, case: str, timer: Callable[[Path], float], turns: int, target: float | None = None) -> Row:
    then_s, now_s = map(min, zip(*((timer(release), timer(ROOT)) for _ in range(turns)), strict=True))
    return ratio_row(case, then_s, now_s, target)


def rows(release: Path, seed: int, year_s: float) -> Iterator[Row]:
    beside, run = partial(compare, release), partial(in_python, "run", seed)
    yield beside("a round of `demo` with 1,000 nodes", run("demo", THOUSAND, FEW), 1, 3)
    yield beside("`dense-consensus`", run("dense-consensus", {}, {"signal.samples": 16}), 3, 3)
    demo_s = min(run("demo", {"rounds": DEMO_ROUNDS}, {})(release) for _ in range(3))
    yield ratio_row("a round of `demo` then, of `lora-thirty` now", demo_s / DEMO_ROUNDS, year_s / YEAR_ROUNDS, 20)
    yield beside("three rounds of `direct` with 300 nodes and relays", run("demo", RELAYS, FEW), 1)
    for arithmetic in ("float", "fixed"):
        yield beside(f"`recover`, {arithmetic}", in_python("recover", seed, arithmetic), 3, 1)
    yield beside("`select_nodes`", in_python("select", seed), 3, 1)
    for line in ("init", "run paper-six", "run demo", "run dense-consensus"):
        yield beside(f"`sparsemote {line}`", command(line), 3)


if __name__ == "__main__":
    first_seed = fresh_seed()
    year = measured(ROOT, "year", first_seed)
    method = f"""Times are the processor's, and only the commands' include the start. `lora-thirty` runs for a virtual
        year, with its files, in {year["megabytes"]:.0f} MB. Its last month takes {year["last_over_second_month"]:.2f}
        times as long as its second. `direct` is slower since its routes heal: a round leaves time for that, in which
        nodes wake to listen. `recover` now also weighs rival answers."""
    table = rows(Path(sys.argv[-1]).resolve(), first_seed, year["seconds"])
    record("speed-release", "Speed", "Emulating, beside release 0.1.0", method, table, seed=first_seed)
