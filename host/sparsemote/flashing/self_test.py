"""The test of a slot on its board: a known answer, and then the parts.

The known answer is the node's part in one emulated round, which must match this host's byte for byte.
"""

from sparsemote.emulator.backends import InProcessPort
from sparsemote.emulator.run import start_emulator
from sparsemote.emulator.setup import set_up
from sparsemote.errors import BoardError
from sparsemote.fixed.kernels import compile_kernels
from sparsemote.flashing.connection import Connection
from sparsemote.flashing.parts import Parts, try_parts
from sparsemote.flashing.shim_port import ShimPort
from sparsemote.hardware.boards import Board
from sparsemote.live.fleet import Fleet


class _Recording(InProcessPort):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.commands: list[bytearray] = []
        self.replies: list[bytearray] = []

    def write(self, data: bytearray, length: int) -> None:
        self.commands.append(data[:length])
        super().write(data, length)

    def read(self) -> bytearray:
        self.replies.append(super().read())
        return self.replies[-1]


class SelfTest:
    def __init__(self, fleet: Fleet, unwired: bool) -> None:
        """With `unwired`, no pin is touched."""
        compile_kernels()
        self._fleet, self._unwired = fleet, unwired
        self._recordings = [_Recording(name) for name in fleet.ids]
        setup = set_up(fleet.scenario, fleet.deployment.plugins)
        next(start_emulator(setup, list(self._recordings)).rounds(setup.world.inputs()))

    def check(self, connection: Connection, board: Board, recognised: bool, station: int, slot: str) -> Parts:
        """A board that is not recognised is not put to sleep, since its USB might not come back."""
        self._check_answers(connection, station, slot)
        if self._unwired:
            return Parts()
        return try_parts(connection, slot, self._fleet, board, self._fleet.ids[station], may_sleep=recognised)

    def _check_answers(self, connection: Connection, station: int, slot: str) -> None:
        """The drivers are in the bundle, so the heap is as full as in the field."""
        port, known = ShimPort(connection, slot), self._recordings[station]
        for step, (command, reply) in enumerate(zip(known.commands, known.replies, strict=True), 1):
            port.write(command, len(command))
            if port.read() != reply:
                raise BoardError(
                    f"the board on {connection.port} failed its self-test: answer {step} of {len(known.replies)} "
                    "differs from this computer's"
                )
