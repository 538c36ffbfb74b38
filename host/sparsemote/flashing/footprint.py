"""`footprint`: what a scenario asks of a board. docs/reference/firmware.md describes the figures."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparsemote.emulator.backends import InProcessPort
from sparsemote.emulator.run import sample_run, start_emulator
from sparsemote.emulator.setup import Setup, set_up
from sparsemote.emulator.sharing import unshared
from sparsemote.errors import InputError
from sparsemote.fixed.cortex import kernel_instructions
from sparsemote.fixed.kernels import compile_kernels
from sparsemote.fixed.memory import node_buffer_bytes
from sparsemote.flashing.firmware import board_modules, compile_firmware, loader, settings_file
from sparsemote.flashing.heap import heap_needed
from sparsemote.hardware.boards import BOARDS, Board
from sparsemote.live.fleet import only_emulated
from sparsemote.network.deployment import Deployment
from sparsemote.network.settings import image
from sparsemote.scenario.plugins import Plugins, load_with_plugins
from sparsemote.scenario.schema import Scenario
from sparsemote_node.link.cipher import KEY_BYTES
from sparsemote_node.solver.solver import Solver

_SOLVED_ROUNDS, _SOLVED_FRAMES = 49, 5000  # a made-up signal is emulated for at least one of these
_MOST_INSTRUCTIONS = 300_000_000  # after which no further solve is counted
_HOUR_MS = 3_600_000
_BOARD_BUFFERS = 600  # the UART's, and the loop's
_LEFT_OUT = (
    "the interpreter's work between the kernels, which adds about two thirds to a solve, "
    "and the rest of a round: the loop, the cipher and the drivers"
)


class _Sizes(NamedTuple):
    """In bytes."""

    code: int
    buffers: int
    heap: int
    flash: int  # the files of a slot


@dataclass(frozen=True)
class Footprint:
    board: str
    heap_bytes: int  # free, that the node needs to boot and run
    ram_bytes: int  # its code and its buffers alone
    code_bytes: int
    buffer_bytes: int
    flash_bytes: int
    duty_cycle: float
    kernel_instructions: int | None  # of the median solve; None without unicorn
    instructions_left_out: str  # of that count
    problems: list[str]  # why `build` and `flash` would refuse it
    # The rest is `battery_figures`.
    hardware: str
    mah_a_day: float
    battery_days: float | None
    mah_a_day_reading_all: float
    battery_days_reading_all: float | None
    mah_a_day_by_use: dict[str, float]


def footprint(
    scenario: str | Path, board: str | None = None, *, changes: Mapping[str, object] | None = None
) -> Footprint:
    """On the scenario's board unless `board` names another. The sizes of an `ideal` one are a Pico's."""
    keys, plugins = load_with_plugins(scenario, {**(changes or {}), **({"board.kind": board} if board else {})})
    setup = _sampled(keys.model_copy(update={"until_empty": False, "cold_start": False, "faults": []}), plugins)
    model = BOARDS.get(keys.board_kind, BOARDS["pico"])
    sizes = _sizes(setup, model)
    solves: list[int] | None = [] if find_spec("unicorn") else None
    duty_cycle, battery = _emulate(setup, solves)
    instructions = None if solves is None else int(np.median(solves or [0]))
    problems = only_emulated(keys) + _too_large(keys, model, sizes) + _too_busy(setup, duty_cycle)
    return Footprint(
        board=keys.board_kind,
        heap_bytes=sizes.heap,
        ram_bytes=sizes.code + sizes.buffers,
        code_bytes=sizes.code,
        buffer_bytes=sizes.buffers,
        flash_bytes=sizes.flash,
        duty_cycle=duty_cycle,
        kernel_instructions=instructions,
        instructions_left_out=_LEFT_OUT,
        problems=problems,
        **battery,
    )


def check_fits(deployment: Deployment, board: Board) -> None:
    """Raise InputError, naming the setting to change, if the scenario is too much for the board or the band."""
    keys = deployment.scenario
    problems = _too_large(keys, board, _sizes(deployment, board))
    if not problems and keys.duty_cycle < 1 and not keys.selection.watches:
        setup = _sampled(keys.model_copy(update={"rounds": None}), deployment.plugins)
        problems = _too_busy(setup, _emulate(setup, None)[0])
    if problems:
        raise InputError("\n".join(problems))


def _sampled(keys: Scenario, plugins: Plugins) -> Setup:
    """With enough rounds of a made-up signal for a median solve."""
    setup = set_up(keys, plugins)
    rounds = min(_SOLVED_ROUNDS, int(_SOLVED_FRAMES // setup.stations.frames))
    if getattr(keys.signal, "readings", None) or len(setup.world.truth) >= rounds or not setup.settings[0].solver:
        return setup
    return set_up(keys.model_copy(update={"rounds": rounds}), plugins)


@unshared()
def _sizes(deployment: Deployment, board: Board) -> _Sizes:
    keys, settings = deployment.scenario, deployment.settings[0]
    files = compile_firmware(settings, board_modules(keys, board), keys.board.code, board.architecture, board.port)
    stored = settings_file(settings, bytes(KEY_BYTES), keys, board, deployment.network.ids[0])
    return _Sizes(
        code=sum(len(data) for name, data in files.items() if name.endswith(".mpy")),
        buffers=node_buffer_bytes(settings) + _BOARD_BUFFERS,
        heap=heap_needed(settings, files, len(stored) - len(image(settings)) - KEY_BYTES, board.architecture),
        flash=sum(map(len, files.values())) + len(loader()) + len(stored),
    )


def _too_large(keys: Scenario, board: Board, sizes: _Sizes) -> list[str]:
    problems, heap, flash = [], sizes.heap, sizes.flash
    width = "signal.samples" if keys.signal.kind in ("sparse", "series") else "signal.modes"
    remedy = f'lower {width} or the readings a round, or set protocol.exchange = "direct" so that only the sink solves'
    if keys.protocol.exchange == "direct":
        remedy = "lower selection.count or signal.rows"
    if heap > board.heap_bytes:
        problems.append(
            f"a node needs about {heap:,} bytes of heap and the {board.name} has {board.heap_bytes:,}: {remedy}"
        )
    if flash > board.filesystem_bytes:
        problems.append(
            f"a node's files take {flash:,} bytes and the {board.name} has {board.filesystem_bytes:,}: {remedy}"
        )
    return problems


def _too_busy(setup: Setup, duty_cycle: float) -> list[str]:
    limit = setup.scenario.duty_cycle
    if duty_cycle <= limit:
        return []
    return [
        f"a station sends for {duty_cycle:.2%} of the time and channel.duty_cycle allows {limit:.2%}: "
        f"raise protocol.period_s to {np.ceil(1.1 * setup.period_s * duty_cycle / limit):.0f} or more"
    ]


def _emulate(setup: Setup, solves: list[int] | None) -> tuple[float, dict[str, Any]]:
    """The busiest station's duty cycle in its busiest round, and the battery's figures.

    Each of the first node's solves adds its instructions to `solves`.
    """
    compile_kernels()
    ports, period_ms = list(map(InProcessPort, setup.network.ids)), setup.shared.period_ms
    emulator = start_emulator(setup, list(ports))
    if solves is not None and (solver := ports[0].solver):
        _count_solves(solver, solves)
    battery, frames = sample_run(setup, emulator, len(setup.world.truth)), emulator.radio.log
    on_air_ms = (frames["end_ms"] - frames["start_ms"]).groupby([frames["start_ms"] // period_ms, frames["station"]])
    if setup.scenario.selection.watches:  # its rounds come in bursts, and its stations hold back over each hour
        return float(on_air_ms.sum().groupby("station").sum().max() / max(emulator.now_ms, _HOUR_MS)), battery
    return float(on_air_ms.sum().to_numpy().max(initial=0) / period_ms), battery


def _count_solves(solver: Solver, solves: list[int]) -> None:
    step, so_far = solver.step, [0]

    def counted() -> bool:
        if sum(solves) > _MOST_INSTRUCTIONS:
            return step()
        so_far[0] += kernel_instructions(step)
        if not solver.busy:
            solves.append(so_far[0])
            so_far[0] = 0
        return solver.busy

    solver.step = counted  # type: ignore[method-assign]
