"""Firmware put straight into a stand-in board's folder, which is quicker than `flash` and tests nothing."""

import re

from sparsemote.flashing.build import slot_files
from sparsemote.flashing.shorten import short_attributes, short_globals
from sparsemote.hardware.boards import BOARDS
from sparsemote.live.fleet import load_fleet
from tests.support.bench import Bench

SLOT = "sparsemote/a"

_BUILD_LOOP = f"""
sys.path.insert(0, {SLOT!r})
import sparsemote_node
sparsemote_node.unfold()
from sparsemote_node import *
settings, key, wiring = read_slot({SLOT!r})
{{prepare}}
loop = Loop(settings, key, wiring, Chip(wiring, lambda: None), Retained())
radio, buffer = loop.radio, bytearray(600)
"""


def shortened(code):
    """With the names that a bundle has for the firmware's attributes, and for its cipher."""
    code = re.sub(r"(?<=\.)\w+", lambda name: short_attributes().get(name[0], name[0]), code)
    return re.sub(r"\bSiv\b", short_globals()["Siv"], code)


def put_slot(board, scenario, changes, boots=False):
    """The first node's. Unless it `boots`, the board has no loader and stays at its prompt."""
    kind = BOARDS[board.kind.partition(".")[0]]  # whatever its revision
    files = slot_files(load_fleet(scenario, changes).on(kind), "", 0, kind, "x64", bytes(32))
    paths = {f"{SLOT}/{name}": data for name, data in files.items()} | ({"main.py": files["main.py"]} if boots else {})
    for name, data in paths.items():
        (board.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (board.folder / name).write_bytes(data)


class LoopBench(Bench):
    """A bench whose board has built its `loop`, with no watchdog. `prepare` is code to run just before that."""

    def __init__(self, stack, folder, changes, scenario="field-five", prepare="", **options):
        super().__init__(stack, folder, changes.get("channel.baud", 9600), **options)
        put_slot(self.stand_in, scenario, changes)
        self._build = _BUILD_LOOP.format(prepare=prepare)
        self.build_loop()

    def exec(self, code):
        super().exec(shortened(code))

    def eval(self, expression):
        return super().eval(shortened(expression))

    def build_loop(self):
        self.exec(self._build)

    def received(self):
        return self.eval("bytes(buffer[:radio.receive(buffer)])")
