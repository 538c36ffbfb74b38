"""The firmware's memory on a real interpreter: the 64-bit unix port, where objects are larger than on a board."""

import subprocess
from pathlib import Path

import mpy_cross
import numpy as np
import pytest

from sparsemote.emulator.backends import InProcessPort, open_ports
from sparsemote.emulator.setup import set_up
from sparsemote.fixed.memory import buffer_bytes
from sparsemote.flashing.build import check_board
from sparsemote.flashing.bundle import bundle, bundled_names
from sparsemote.flashing.firmware import _node_modules, compile_bundle, node_target
from sparsemote.hardware.boards import BOARDS
from sparsemote.live.fleet import load_fleet
from sparsemote.report.files import write_files
from sparsemote.scenario.loading import load_scenario
from sparsemote_node.assembly import build_solver
from sparsemote_node.board.shim import AIR, CONVERT, HEAR, SAMPLE
from tests.support.fields import as_table, field
from tests.support.heap import WITH_HEAP
from tests.support.networks import emulator_of, piped_port, setup_of
from tests.support.slots import shortened

FIRMWARE = Path(__file__).parents[2] / "firmware"

# A bundle behind the shim. After boot the heap is locked, but for the cipher: a hash object is used once.
LOCKED = shortened(f"""{WITH_HEAP}
import micropython, sys
sys.path.insert(0, sys.argv[1])
import sparsemote_node as shim
shim.unfold()
from sparsemote_node import Siv
assert shim.__file__.endswith(".mpy")
running = False

def obey(self, message, end, unlocked=shim.Shim.obey):
    global running
    if self._node and not running:
        running = True
        micropython.heap_lock()
    return unlocked(self, message, end)

shim.Shim.obey, Siv.seal, Siv.open = obey, with_heap(Siv.seal), with_heap(Siv.open)
try:
    shim.serve(sys.stdin.buffer, sys.stdout.buffer)
except MemoryError as error:
    micropython.heap_unlock()
    sys.print_exception(error, sys.stderr)
    raise
""")
# The same as a board's loop does it, where the firmware itself opens the heap for whatever needs it.
LOCKING = f"""
import sys
sys.path.insert(0, sys.argv[1])
import sparsemote_node as shim
shim.unfold()
lock_heap = shim.{bundled_names("sparsemote_node.heap")["lock_heap"]}

def obey(self, message, end, unlocked=shim.Shim.obey):
    lock_heap(message[0] in {AIR, HEAR, CONVERT, SAMPLE})
    end = unlocked(self, message, end)
    lock_heap(False)
    return end

shim.Shim.obey = obey
shim.serve(sys.stdin.buffer, sys.stdout.buffer)
"""
RING = {"network__topology": "harary", "network__degree": 2}  # the first node relays for all
LOGS = {"signal": {"kind": "field", "readings": "logs.csv", "modes": 8}, "board__sensor": "ds18b20"}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("paper-six", {"channel__loss": 0.3}),
        ("paper-six", {"signal__nonzeros": 30}),
        ("dense-consensus", {"signal__samples": 20, "protocol__solver": "variational", "channel__loss": 0.2}),
        ("dense-consensus", {"signal__samples": 20}),
        ("temperature-24", {}),
        ("paper-six", {"network__sink": "1"}),
        ("demo", LOGS),
        ("field-five", {"board__kind": "esp32", "channel__loss": 0.2}),
        ("field-five", RING),
    ],
)
def test_whole_rounds_of_a_flashable_build_run_with_the_heap_locked(micropython, tmp_path, monkeypatch, name, changes):
    monkeypatch.chdir(tmp_path)
    as_table(field("slow", np.random.default_rng(0), 60)).to_csv("logs.csv")
    assert_alike(micropython, LOCKED, tmp_path, name, changes, {"rounds": 2})


@pytest.mark.parametrize(
    ("name", "changes", "dead"), [("paper-six", {}, "2"), ("field-five", {}, "2"), ("field-five", RING, "5")]
)
def test_joining_and_repair_open_the_heap_where_they_need_it(micropython, tmp_path, name, changes, dead):
    faults = [{"kind": "reboot", "nodes": ["1", "3"], "round": 3}, {"kind": "death", "nodes": [dead], "from_round": 6}]
    faults = load_scenario(name, {"faults": faults}).faults
    assert_alike(micropython, LOCKING, tmp_path, name, changes, {"rounds": 12, "cold_start": True, "faults": faults})


def assert_alike(micropython, program, tmp_path, name, changes, run):
    """The first node's bundle under that program, and the firmware's own files under CPython."""
    fleet = load_fleet(name, {key.replace("__", "."): value for key, value in changes.items()})
    board = BOARDS[fleet.scenario.board_kind] if fleet.scenario.board_kind in BOARDS else BOARDS["pico"]
    fleet = fleet.on(board)
    check_board(fleet, board, board.architecture)
    modules, start = _node_modules(fleet.deployment.settings[0]), ("sparsemote_node.board.shim", "serve")
    target = node_target(fleet.deployment.settings[0], "x64", None)
    shim = compile_bundle(bundle(["sparsemote_node.network.saved"], modules, start, target), "x64")
    write_files(tmp_path / "slot", shim)
    setup = set_up(fleet.scenario.model_copy(update=run))
    outcomes = []
    with piped_port(micropython, "-c", program, tmp_path / "slot") as locked:
        for first in (locked, InProcessPort("1")):
            emulator = emulator_of(setup, [first, *map(InProcessPort, setup.network.ids[1:])])
            results = [outcome.results[0] for outcome in emulator.rounds(setup.world.inputs())]
            outcomes.append(([result and result.entries for result in results], emulator.capture.data))
    assert outcomes[0] == outcomes[1]


def test_the_solvers_buffers_for_the_papers_case_total_at_most_12_kb():
    total = buffer_bytes(build_solver(setup_of("paper-six").settings[0]))
    assert 72 * 256 // 8 < total <= 12_000


@pytest.mark.usefixtures("micropython")
def test_free_heap_does_not_drift_over_1000_rounds():
    setup = setup_of("paper-six", rounds=1000)
    with open_ports("python", setup.network.ids, 128) as ports, open_ports("micropython", ["1"], 128) as real:
        emulator = emulator_of(setup, real + ports[1:])
        free = []
        for outcome in emulator.rounds(setup.world.inputs()):
            assert outcome.results[0].complete
            free.append(emulator.nodes[0].free_heap())
    # The collector is conservative, so a stale pointer may keep a few blocks. A leak of one block a round is 32 KB.
    assert min(free) > 20_000  # of 128 KB, with the firmware compiled from its sources on a 64-bit port
    assert abs(np.median(free[:100]) - np.median(free[-100:])) <= 128


@pytest.mark.parametrize("architecture", ["armv6m", "armv7emsp", "xtensawin", "rv32imc"])
def test_every_file_compiles_for_boards(architecture, tmp_path):
    sources = sorted(FIRMWARE.rglob("*.py"))
    assert len(sources) > 20
    for source in sources:
        command = [mpy_cross.mpy_cross, f"-march={architecture}", "-o", tmp_path / "out.mpy", source]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
