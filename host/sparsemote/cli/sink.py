"""`sink`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from sparsemote.cli.flash import show_flashed
from sparsemote.cli.options import CHECK_FAILED, Changes, Key
from sparsemote.errors import InputError


def sink(
    scenario: Annotated[str, typer.Argument(help="The scenario that the boards were flashed with.")],
    port: Annotated[
        str | None, typer.Option("--port", metavar="PORT", help="The gateway's or modem's port or URL.")
    ] = None,
    emulate: Annotated[bool, typer.Option("--emulate", help="Emulate the nodes, in place of a port.")] = False,
    stand_ins: Annotated[
        bool, typer.Option("--stand-ins", help="Flash a few stand-in boards and gather from them, in place of a port.")
    ] = False,
    rounds: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Stop after this many. Emulated ones then come without waiting."),
    ] = None,
    mqtt: Annotated[
        str | None,
        typer.Option(metavar="URL", help="mqtt[s]://[USER@]HOST[:PORT]. A password goes in SPARSEMOTE_MQTT_PASSWORD."),
    ] = None,
    mqtt_ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The broker's CA, in place of the system's.")
    ] = None,
    page: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Serve a live page. Without a host, only to this computer."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Begun or gone on with. Default: results/SCENARIO-sink or -emulated."),
    ] = None,
    key: Key = None,
    assignments: Changes = None,
) -> None:
    """Gather a network's readings, through a modem or from emulated nodes, until Ctrl-C."""
    import sparsemote
    from sparsemote.cli.sink_terminal import Terminal
    from sparsemote.live.events import Output
    from sparsemote.scenario.loading import parse_changes
    from sparsemote.service.live_sink import usual_folder

    folder, changes = out or usual_folder(scenario, emulate), parse_changes(assignments or [])
    outputs: list[Output] = [Terminal(every_round=not (emulate and rounds))]
    with ExitStack() as stack:
        if stand_ins:
            from sparsemote_hil.desk import desk, new_folder

            if port or emulate or key:
                raise InputError("stand-in boards take neither --port, --emulate nor --key")
            folder = new_folder(scenario, out)
            boards = stack.enter_context(desk(scenario, changes, print, show_flashed))
            port, key, changes, outputs = boards.port, boards.key, boards.changes, [*outputs, boards]
        overview = sparsemote.live_sink(
            scenario, port, folder, emulate=emulate, rounds=rounds, mqtt=mqtt, mqtt_ca=mqtt_ca, key=key,
            stand_ins=stand_ins, changes=changes, page=page, outputs=outputs,
        )  # fmt: skip
    print(f"{overview.rounds} {'emulated ' * emulate}rounds were added to {folder}.")
    raise typer.Exit(0 if overview.passed else CHECK_FAILED)
