"""`run`: a scenario, round by round, in the emulator."""

from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sparsemote.emulator.backends import Backend, node_behind, open_ports
from sparsemote.emulator.loop import Emulator, GuestSink
from sparsemote.emulator.remote import Port
from sparsemote.emulator.scoring import Scorer, charged
from sparsemote.emulator.setup import Setup, set_up
from sparsemote.emulator.sharing import share_work
from sparsemote.fixed.kernels import compile_kernels
from sparsemote.garbage import collected_rarely
from sparsemote.report.battery import battery_figures
from sparsemote.report.files import write_files
from sparsemote.report.folders import Out, claim
from sparsemote.report.plan import Plan
from sparsemote.report.results import RUN_FILES, RUN_TABLES, Results
from sparsemote.report.run_page import run_files
from sparsemote.report.several import file_names
from sparsemote.scenario.loading import SCENARIO_FILE, put
from sparsemote.scenario.packing import input_paths, pack
from sparsemote.scenario.plugins import load_with_plugins
from sparsemote.threads import one_thread
from sparsemote_node.settings import FAST, Settings

_SAMPLE_EVENTS = 40_000  # frames, and rounds times nodes
Progress = Callable[[int, int], None]


@collected_rarely()
@one_thread()
def run(
    scenario: str | Path | Plan,
    *,
    out: Out | None = None,
    seed: int | None = None,
    backend: Backend = "python",
    changes: Mapping[str, object] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Results:
    """Run a scenario file, a results folder, a bundled scenario or a plan, and write to the folder `out` if given.

    `changes` replaces keys of the scenario, as in `{"channel.loss": 0.3}`, and may hand in a solver, policy, channel
    or sensor of your own. `progress` is called with the rounds done and the rounds in all.
    The same scenario and seed give the same bytes on either backend.
    """
    if isinstance(scenario, Plan):
        with TemporaryDirectory() as temporary:
            write_files(planned := Path(temporary, "plan"), scenario.scenario_files)
            changes = {**scenario.plugins, **(changes or {})}
            return run(
                planned, out=out, seed=seed, backend=backend, changes=changes, overwrite=overwrite, progress=progress
            )
    changes = {**(changes or {}), **({} if seed is None else {"seed": seed})}
    keys, plugins = load_with_plugins(scenario, changes)
    names = (*file_names(RUN_TABLES, keys.quantities or ()), *RUN_FILES, SCENARIO_FILE)
    with claim(out, "run", names, overwrite, input_paths(keys).values()) as folder:
        options = [] if backend == "python" else ["--backend", backend]
        packed = pack(keys, {key: changes[key] for key in plugins.names}, options)
        if folder:
            folder.check_files(packed.files)
        compile_kernels()
        results = _emulate(set_up(keys, plugins=plugins), backend, progress)
        for place, path in packed.paths.items():
            for part in results.quantities.values() or [results]:
                put(part.summary["settings"], place, path)
        if folder:
            title = Path(scenario).resolve().name
            folder.write({**packed.files, **run_files(results, title), SCENARIO_FILE: packed.scenario}, folder.tables())
    return results


def _emulate(setup: Setup, backend: Backend, progress: Progress | None) -> Results:
    keys = setup.scenario
    world, scorer, rounds = setup.world, Scorer(setup), len(setup.world.truth)
    with open_ports(backend, setup.network.ids, keys.node.heap_kb or _heap_kb(setup.settings[0])) as ports:
        emulator = start_emulator(setup, ports)
        for done, (sensed, outcome) in enumerate(zip(world.sensed(), emulator.rounds(world.inputs()), strict=True), 1):
            scorer.add(sensed, outcome, emulator.meter.left_j)
            if progress:
                progress(done, rounds)
            if keys.until_empty and not scorer.paid:
                break
        free_heap = min(node.free_heap() or 0 for node in emulator.nodes) if backend == "micropython" else None
    return scorer.results(emulator, {"backend": backend, "least_free_heap_bytes": free_heap})


def start_emulator(setup: Setup, ports: list[Port], guest: GuestSink | None = None) -> Emulator:
    """Boot a node behind each port."""
    share_work()
    return Emulator(setup, [node_behind(port) for port in ports], guest)


def sample_run(setup: Setup, emulator: Emulator, most_rounds: int) -> dict[str, Any]:
    """Emulate as many of the rounds as take a few seconds, and return `battery_figures`."""
    rounds = int(np.clip(_SAMPLE_EVENTS // (setup.stations.frames + setup.model.nodes), 1, most_rounds))
    sent = [charged(setup, outcome) for outcome in islice(emulator.rounds(setup.world.inputs()), rounds)]
    return battery_figures(setup, np.array(sent), emulator.promised, emulator.meter.a_round(setup.shared.period_ms))


def _heap_kb(settings: Settings) -> int:
    """The paper's case is held to a small board's heap. The unix port also compiles the firmware in it."""
    seeded = not settings.stored_rows and settings.solver == FAST
    return 128 if seeded and settings.most_selected * settings.rows <= 72 and settings.width <= 256 else 4096
