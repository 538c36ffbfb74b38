"""Where the nodes run: in this process, or in a MicroPython process each."""

import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal

from sparsemote.emulator.remote import Port, RemoteNode, SerialLine
from sparsemote.errors import InputError, NodeError
from sparsemote_node.board.shim import Shim
from sparsemote_node.solver.solver import Solver

Backend = Literal["python", "micropython"]


class InProcessPort:
    def __init__(self, name: str) -> None:
        self._name = name
        self._shim = Shim()
        self._length = 0

    @property
    def solver(self) -> Solver | None:
        """For profiling. The emulator itself knows a node only by its bytes."""
        return self._shim._node.solver if self._shim._node else None

    def write(self, data: bytearray, length: int) -> None:
        try:
            self._length = self._shim.feed(data, length)
        except Exception as error:
            raise self._failure() from error

    def ask(self, command: bytes) -> bytes:
        """The same messages as through `write` and `read`, without the framing and CRC that a serial line needs."""
        try:
            end = self._shim.obey(bytearray(command), len(command))
        except Exception as error:
            raise self._failure() from error
        return bytes(self._shim.reply[1:end]) if end > 1 else b""

    def _failure(self) -> NodeError:
        return NodeError(f"node {self._name} failed:\n{traceback.format_exc()}")

    def read(self) -> bytearray:
        length, self._length = self._length, 0
        if not length:
            raise NodeError(f"node {self._name} did not answer")
        return self._shim.wire[:length]


def node_behind(port: Port) -> RemoteNode:
    """A subclass of `InProcessPort` is there to see the line's bytes, so only that class itself goes without them."""
    return RemoteNode(port.ask if type(port) is InProcessPort else SerialLine(port).ask)


@contextmanager
def open_ports(backend: Backend, names: list[str], heap_kb: int) -> Iterator[list[Port]]:
    """A port to a fresh node for each name. However the block ends, no process or pty is left."""
    if backend == "python":
        yield [InProcessPort(name) for name in names]
    elif backend == "micropython":
        from sparsemote.emulator.micropython import MOST_PROCESSES, find_micropython, process_port

        if len(names) > MOST_PROCESSES:
            raise InputError(f"the micropython backend runs up to {MOST_PROCESSES} nodes, not {len(names)}")
        program = find_micropython()
        with ExitStack() as stack:
            yield [stack.enter_context(process_port(program, name, heap_kb)) for name in names]
    else:
        raise InputError(f"backend must be 'python' or 'micropython', not {backend!r}")
