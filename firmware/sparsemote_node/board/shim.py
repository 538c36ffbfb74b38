"""The serial radio shim: a host plays the node's radio, sensor and clock over one byte stream.

The host sends a command and the shim sends one reply. Both are framed like radio frames and end with a CRC; anything
else on the line is dropped. The first byte is the command, and a reply repeats it.

command  carries                                              the reply carries
LOAD     image size, offset (uint32), a piece of the image    nothing
BOOT     tick, the radio's wake time, the reset cause, the    STATE
         time away (uint32), the key, a seed, maybe a saved
         state. It starts from the last image, as often as asked.
AIR      tick                                                 STATE, then bytes to transmit
HEAR     tick, bytes that the radio heard                     the same, or nothing if the last STATE still holds
CONVERT  tick, the milliseconds that the sensor needs         STATE, then bytes to transmit
SAMPLE   tick, the battery's millivolts, the readings         STATE, then bytes to transmit
SAVE     nothing                                              the node's saved state
RESULT   nothing                                              SUMMARY
ROWS     the first wanted (uint32)                            the rows that the solve used, as many as fit
SOURCES  nothing                                              after consensus, a bit for each node in the result
ENTRIES  the first wanted (uint32)                            the result's entries, as many as fit
HEAP     nothing                                              free bytes after a collection (int32), -1 on CPython

The last six are the probe. They change nothing and take no virtual time.
"""

import gc
from io import BytesIO
from struct import pack_into

from sparsemote_node.link.cipher import KEY_BYTES
from sparsemote_node.link.crc import Crc
from sparsemote_node.link.framing import Deframer, frame, framed_size
from sparsemote_node.node import Node
from sparsemote_node.settings import Settings, read_settings
from sparsemote_node.viper import const, copy, micropython, ptr8

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sparsemote_node.solver.solver import Solver

LOAD = const(1)
BOOT = const(2)
AIR = const(4)
SAMPLE = const(5)
RESULT = const(6)
ROWS = const(7)
ENTRIES = const(8)
HEAP = const(9)
SOURCES = const(10)
CONVERT = const(11)
SAVE = const(12)
HEAR = const(13)

LONGEST_MESSAGE = const(512)
SEED_BYTES = const(16)
# After the command: the node's outputs, with the session's mark (0 unless it takes part in this round) and the round.
STATE = "<hBBBBIII"  # the sample wanted or -1, converted, listening, computing, resting, mark, round, idle milliseconds
SUMMARY = "<IiBBHHi"  # mark, round (-1 for none), complete, converged, rows held, entries, the noise's deviation
ENTRY = "<Hii"  # sample, value, deviation
_STATE_END = const(19)
_SUMMARY_END = const(19)
_ENTRY_BYTES = const(10)
_ROOM = const(LONGEST_MESSAGE - 3)


@micropython.viper
def _number(message: ptr8, at: int) -> int:
    """Its low 30 bits."""
    return message[at] | message[at + 1] << 8 | message[at + 2] << 16 | (message[at + 3] & 63) << 24


class Shim:
    def __init__(self) -> None:
        self.wire = bytearray(framed_size(LONGEST_MESSAGE))  # the framed reply
        self._incoming = Deframer(LONGEST_MESSAGE)
        self.reply = bytearray(LONGEST_MESSAGE)
        self._crc = Crc()
        self._image = bytearray()
        self._settings: Settings | None = None
        self._node: Node | None = None

    def feed(self, data: bytearray, length: int) -> int:
        """Take bytes from the host, with at most one command in them; return how many bytes of `wire` to answer."""
        incoming = self._incoming
        start = 0
        while start < length:
            start = incoming.feed(data, start, length)
            if incoming.length > 2 and self._crc.verify(incoming.message, incoming.length):
                self.reply[0] = incoming.message[0]
                end = self.obey(incoming.message, incoming.length - 2)
                return frame(self.wire, self.reply, self._crc.seal(self.reply, end))
        return 0

    def obey(self, message: bytearray, end: int) -> int:
        """Take a command without its framing; return where in `reply` the answer ends."""
        command, node = message[0], self._node
        if command == HEAR and node:
            node.advance(_number(message, 1))
            return self._state(node, node.work()) if node.receive(message, 5, end) else 1
        if node and (command == AIR or command == SAMPLE or command == CONVERT):
            node.advance(_number(message, 1))
            if command == SAMPLE:
                node.put_sample(message, 9, _number(message, 5))
            elif command == CONVERT:
                node.await_sensor(_number(message, 5))
            return self._state(node, node.work())
        if command == LOAD:
            if _number(message, 5) == 0:
                self._node = self._settings = None
                self._image = bytearray(_number(message, 1))
            if _number(message, 5) + end - 9 <= len(self._image):
                copy(self._image, message, _number(message, 5), 9, end - 9)
        elif command == BOOT:
            return self._state(self._boot(message, end), 0)
        elif command == SAVE and node:
            state = node.save()
            return copy(self.reply, bytearray(state), 1, 0, len(state))
        elif command == HEAP:
            gc.collect()
            pack_into("<i", self.reply, 1, gc.mem_free() if hasattr(gc, "mem_free") else -1)
            return 5
        elif node and node.solver:
            return self._probe(command, _number(message, 1) if end > 1 else 0, node.role, node.solver)
        return 1

    def _boot(self, message: bytearray, end: int) -> Node:
        settings = self._settings = self._settings or read_settings(BytesIO(self._image))
        self._image, self._node, seed_at = bytearray(), None, 17 + KEY_BYTES
        key, seed = bytes(message[17:seed_at]), bytes(message[seed_at : seed_at + SEED_BYTES])
        self._node = Node(settings, key, seed, _number(message, 1), _number(message, 5), _number(message, 9))
        self._node.restore(bytes(message[seed_at + SEED_BYTES : end]), _number(message, 13))
        return self._node

    def _state(self, node: Node, sending: int) -> int:
        role = node.role
        pack_into(
            STATE, self.reply, 1, node.wanted_sample, node.converted, node.listening, role.computing, node.resting,
            role.network(), role.round(), node.idle_ms,
        )  # fmt: skip
        return copy(self.reply, node.wire, _STATE_END, 0, sending) if sending else _STATE_END

    def _probe(self, command: int, first: int, peer: "Any", solver: "Solver") -> int:
        reply, problem = self.reply, solver.problem
        rows = min(problem.count, len(problem.rows))
        end = 1
        if command == RESULT:
            solved = -1 if solver.busy else peer.solved_round
            pack_into(
                SUMMARY, reply, 1, peer.solved_session, solved, peer.complete, solver.converged,
                rows, solver.count, solver.noise_deviation,
            )  # fmt: skip
            end = _SUMMARY_END
        elif command == ROWS:
            for i in range(first, min(rows, first + _ROOM // 2)):
                pack_into("<H", reply, end, problem.rows[i])
                end += 2
        elif command == SOURCES:
            end = copy(reply, problem.sources, 1, 0, len(problem.sources))
        elif command == ENTRIES:
            for i in range(first, min(solver.count, first + _ROOM // _ENTRY_BYTES)):
                pack_into(ENTRY, reply, end, solver.index(i), solver.values[i], solver.deviations[i])
                end += _ENTRY_BYTES
        return end


def serve(commands: "Any", replies: "Any") -> None:
    """Answer the host on a pair of blocking streams until the first one ends."""
    shim = Shim()
    byte = bytearray(1)  # MicroPython's `readinto` waits until its buffer is full
    while commands.readinto(byte):
        length = shim.feed(byte, 1)
        if length:
            replies.write(shim.wire, length)
