"""The command line. A command calls the public API and prints; heavy modules are imported inside it."""

import atexit
import gc
import sys
import traceback
from typing import Annotated

import typer

from sparsemote.cli.demo import demo
from sparsemote.cli.flash import boards, build, flash
from sparsemote.cli.footprint import footprint
from sparsemote.cli.hil import hil
from sparsemote.cli.init import init
from sparsemote.cli.options import BAD_INPUT, CHECK_FAILED
from sparsemote.cli.plan import plan
from sparsemote.cli.reproduce import reproduce
from sparsemote.cli.run import run
from sparsemote.cli.sink import sink
from sparsemote.cli.sweep import sweep
from sparsemote.errors import InputError, NodeError
from sparsemote.garbage import collected_rarely
from sparsemote.terminal import PrintableStream, printable_output

app = typer.Typer(
    help="Read a few sensors, know the whole field.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo, run, plan, reproduce, sweep, init, footprint, build, boards, flash, hil, sink):
    app.command(short_help=(command.__doc__ or "").partition("\n")[0])(command)  # whole, where click would cut it


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"sparsemote {version('sparsemote')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    atexit.register(gc.freeze)  # spares the interpreter several collections as it shuts down
    with printable_output(), collected_rarely():
        try:
            app()
        except (InputError, NodeError) as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(BAD_INPUT if isinstance(error, InputError) else CHECK_FAILED)
        except Exception:  # Python prints it only when the streams are its own again
            sys.excepthook = lambda _, error, __: traceback.print_exception(error, file=PrintableStream(sys.stderr))
            raise
