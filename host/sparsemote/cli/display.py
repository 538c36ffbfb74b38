"""What the commands show in a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console, ConsoleOptions, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from sparsemote.terminal import PrintableStream, printable, printable_output


class PrintableConsole(Console):
    """Sends its own colours to the terminal itself, and makes each string printable before it is laid out."""

    def __init__(self, stderr: bool = False) -> None:
        stream: Any = sys.stderr if stderr else sys.stdout
        while isinstance(stream, PrintableStream):
            stream = stream.stream
        super().__init__(file=stream, markup=False, emoji=False, highlight=False)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(printable(text), **options)

    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterable[Segment]:
        """For text that comes with a style, and so never was a plain string."""
        for segment in super().render(renderable, options):
            yield segment if segment.control else segment._replace(text=printable(segment.text))


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """On standard error, and only in a terminal. It pulses until the first round is done."""
    console = PrintableConsole(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with bar, printable_output():  # again, since the bar puts its own streams in the place of ours
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def resumable(proviso: str = "") -> Iterator[None]:
    """After Ctrl-C, says how to go on."""
    try:
        yield
    except KeyboardInterrupt:
        print(f"Stopped. The same command{proviso} goes on from here.", file=sys.stderr)
        raise


def show_lines(lines: list[tuple[str, str]]) -> None:
    table = Table(show_header=False)
    for line in lines:
        table.add_row(*line)
    PrintableConsole().print(table)


def show(headlines: list[tuple[str, str]], warnings: list[str], report: Path) -> None:
    show_lines(headlines)
    console = PrintableConsole()
    for warning in warnings:
        console.print(warning, style="yellow", soft_wrap=True)
    console.print(f"Report: {report}", soft_wrap=True)
