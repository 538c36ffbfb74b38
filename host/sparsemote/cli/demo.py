"""`demo`."""

import os

import typer

from sparsemote.cli.options import CHECK_FAILED, Out, Overwrite


def demo(out: Out = None, overwrite: Overwrite = False) -> None:
    """See it work on made-up temperatures: days of battery, a bound on the error, and a live map."""
    import sparsemote
    from sparsemote.cli.display import PrintableConsole, progress_bar, show, show_lines
    from sparsemote.report.folders import given_or_new
    from sparsemote.service.demo import LOGS_FILE, NETWORK, NODES_FILE, sample_files, serve_map, story

    with given_or_new(out, "run", "demo") as folder:
        folder.check([LOGS_FILE, NODES_FILE], overwrite)
        print("Thirty LoRa thermometers, emulated with their real firmware. No current was measured on a board.")
        with progress_bar():
            lines = story()
        show_lines([*lines, ("A live map", f"sparsemote sink {NETWORK} --emulate --page 8080")])
        print("\nA harder network, whose forty nodes relay for each other and lose a tenth of their frames.")
        with progress_bar() as progress:
            results = sparsemote.run("demo", out=folder, overwrite=overwrite, progress=progress)
        folder.write(sample_files())
    show(results.headlines(), results.summary["warnings"], folder.path / "report.html")
    print(f"Logs to try `sparsemote plan` on: {folder.path / LOGS_FILE}")
    if os.isatty(0) and PrintableConsole().file.isatty():  # or nobody is there to stop it
        print("\nNow the live map of the thirty thermometers.")
        serve_map(print)
    raise typer.Exit(0 if results.passed else CHECK_FAILED)
