"""A scenario under each combination of some values, for several seeds."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pandas as pd

from sparsemote.emulator.run import Progress
from sparsemote.report.database import open_database
from sparsemote.report.folders import SCENARIOS, Folder, first_free, hold
from sparsemote.report.sweep import SWEEP_FILES, Sweep
from sparsemote.report.sweep_page import sweep_files
from sparsemote.sweeps.grid import Grid, lay_out
from sparsemote.sweeps.pools import open_pool
from sparsemote.sweeps.store import STORE_FILE, Store

_LAST = ["seconds", "trace_sha256", "release", "scenario", "error"]


def sweep(
    scenario: str | Path,
    vary: Mapping[str, Iterable[object]],
    *,
    seeds: int = 5,
    changes: Mapping[str, object] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    numbered: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Run every combination of `vary`, as in `{"channel.loss": [0, 0.3]}`, on `seeds` seeds from the scenario's own.

    The runs go to `workers` processes, by default one a core, or to the Dask cluster at `scheduler`. The folder `out`
    keeps each as it ends, and a later call goes on from there unless it says `overwrite`. If `out` holds something
    else it is refused, or with `numbered` passed over for OUT-2, OUT-3 and so on.
    """
    grid = lay_out(scenario, vary, seeds, changes or {})
    jobs = grid.jobs
    with ExitStack() as stack:
        pool = stack.enter_context(open_pool(workers, scheduler))
        if out is None:
            folder, store = None, Store(stack.enter_context(open_database(None, anew=True)), Path(), grid)
        else:
            folder, store = _claim(stack, Path(out), grid, overwrite, numbered)
        waiting = [job for job in jobs if job not in store.rows]
        progress = progress or (lambda done, total: None)
        progress(len(store.rows), len(jobs))
        if waiting:
            with closing(pool(grid.files, waiting)) as rows:
                for job, row in rows:
                    store.add(job, row)
                    progress(len(store.rows), len(jobs))
        settings = {"varied": grid.labels, "set": grid.fixed, "seeds": seeds}
        result = Sweep(
            _table(grid, store), list(vary), settings, len(jobs) - len(waiting), folder.path if folder else None
        )
        if folder:
            folder.write(sweep_files(result, f"Sweep of {Path(scenario).resolve().name}"))
    return result


def _claim(stack: ExitStack, out: Path, grid: Grid, overwrite: bool, numbered: bool) -> tuple[Folder, Store]:
    @contextmanager
    def take(path: Path) -> Iterator[tuple[Folder, Store]]:
        anew, begun = overwrite and path == out, not overwrite and (path / STORE_FILE).is_file()
        with hold(path, "sweep") as folder:
            if not begun:
                folder.check(SWEEP_FILES, anew, grid.sources)
                folder.check_files(scenarios)
            with open_database(path / STORE_FILE, anew) as database:
                yield folder, Store(database, path, grid)

    scenarios = {f"{SCENARIOS}/{name}": data for name, data in grid.files.items()}
    folder, store = stack.enter_context(first_free(out, take) if numbered else take(out))
    # Only now for a sweep that goes on: a table that was edited is no reason to run it all again in the next folder.
    folder.check(SWEEP_FILES, overwrite=True, sources=grid.sources)
    # Begun again, the old table and page would pass for this sweep's if it were interrupted.
    folder.write(scenarios, outdated=SWEEP_FILES if overwrite else ())
    return folder, store


def _table(grid: Grid, store: Store) -> pd.DataFrame:
    table = pd.DataFrame(varied | {"seed": job.seed} | store.rows[job] for varied, job in grid.rows)
    return table.reindex(columns=[*table.columns.difference(_LAST, sort=False), *_LAST])
