"""What a sweep's worker process does. Its imports are late, so that it ignores Ctrl-C from its first moments."""

import hashlib
import os
import pickle
import signal
import sys
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread
from typing import Any

from sparsemote.errors import InputError, NodeError
from sparsemote.garbage import collected_rarely
from sparsemote.locks import remove_temporary
from sparsemote.terminal import PrintableStream

_NO_FIGURES = ("format", "seed", "settings")


def prepare(folder: Path, parent: Connection) -> None:
    """`folder` holds the grid's files. Nothing is sent to `parent`: it closes when the sweep's process dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the sweep, which must not take it for a crash
    os.environ.pop("PYTHONSAFEPATH", None)  # it was for this process's start, and not for what a plug-in starts
    sys.stdout, sys.stderr = PrintableStream(sys.stdout), PrintableStream(sys.stderr)
    Thread(target=_end_with, args=(parent, folder), daemon=True).start()


def _end_with(parent: Connection, folder: Path) -> None:
    try:
        parent.recv()
    finally:
        remove_temporary(folder)
        os._exit(0)


@collected_rarely()
def run_job(folder: Path, scenario: str, seed: int, plugins: bytes) -> dict[str, Any]:
    """The run's row of runs.csv."""
    import pandas as pd

    from sparsemote.emulator.run import run
    from sparsemote.scenario.plugins import CODE_FOLDER

    _import_afresh(folder / CODE_FOLDER)
    start = time.perf_counter()
    try:
        results = run(folder / scenario, seed=seed, changes=pickle.loads(plugins))
    except BaseException as error:  # a plug-in's sys.exit too, which the pool would raise in the sweep
        said = str(error) if isinstance(error, InputError | NodeError) else _located(error)
        said = " ".join(said.replace(f"{folder}{os.sep}", "").split())
        return {"status": "failed", "seconds": time.perf_counter() - start, "error": said[:1000]}
    summary = {key: value for key, value in results.summary.items() if key not in _NO_FIGURES}
    flat = pd.json_normalize(summary, sep="_").to_dict("records")[0]
    figures = {
        name: value
        for name, value in flat.items()
        if isinstance(value, int | float | None) or str(name).rpartition("_")[2] in ("hardware", "unit")
    }
    return {
        "status": "ok" if results.passed else "disagreed",
        **{"rounds_run" if name == "rounds" else str(name): value for name, value in figures.items()},
        "seconds": time.perf_counter() - start,
        "trace_sha256": hashlib.sha256(results.trace).hexdigest(),
    }


def _import_afresh(code: Path) -> None:
    """Or what one run left in a user's module would reach the next that this worker gets."""
    sys.path[:] = dict.fromkeys([str(code), *sys.path])
    copied = {path.stem for path in code.glob("*")} - {"__main__"}
    for name in [name for name in sys.modules if name.partition(".")[0] in copied]:
        del sys.modules[name]


def _located(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"
