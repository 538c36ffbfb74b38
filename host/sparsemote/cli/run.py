"""`run`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sparsemote.cli.options import CHECK_FAILED, Changes, Out, Overwrite

_BUNDLED = ", ".join(sorted(path.stem for path in (Path(__file__).parents[1] / "scenario/bundled").glob("*.toml")))


class Backend(StrEnum):
    python = "python"
    micropython = "micropython"


def run(
    scenario: Annotated[str, typer.Argument(help=f"A TOML file, or one of {_BUNDLED}.")],
    out: Out = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="In place of the scenario's seed.")] = None,
    backend: Annotated[Backend, typer.Option(help="Where the nodes run.")] = Backend.python,
    assignments: Changes = None,
    overwrite: Overwrite = False,
) -> None:
    """Emulate a scenario and check the nodes' results against the float reference."""
    import sparsemote
    from sparsemote.cli.display import progress_bar, show
    from sparsemote.report.folders import given_or_new
    from sparsemote.scenario.loading import parse_changes

    changes = parse_changes(assignments or [])
    with given_or_new(out, "run", Path(scenario).stem) as folder, progress_bar() as progress:
        results = sparsemote.run(
            scenario,
            out=folder,
            seed=seed,
            backend=backend.value,
            changes=changes,
            overwrite=overwrite,
            progress=progress,
        )
    show(results.headlines(), results.summary["warnings"], folder.path / "report.html")
    raise typer.Exit(0 if results.passed else CHECK_FAILED)
