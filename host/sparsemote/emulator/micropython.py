"""A node in a process of MicroPython's unix port, behind a pty that pyserial opens as it would a board's port."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import serial

import sparsemote_node
from sparsemote.errors import InputError, NodeError

FIRMWARE_PATH = Path(sparsemote_node.__file__).parents[1]
MOST_PROCESSES = 150  # each takes six descriptors, and pyserial's select() stops at 1024
_TIMEOUT_S = 30


def find_micropython() -> str:
    """Beside this Python, where `tools/dev.py` puts it, or on PATH."""
    program = shutil.which("micropython", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    if os.name != "posix" or program is None:
        raise InputError(
            "this needs MicroPython's unix port on PATH, on Linux or macOS: "
            "run `python3 tools/dev.py setup` in a checkout, or install conda-forge's micropython"
        )
    return os.path.abspath(program)


class ProcessPort:
    def __init__(self, name: str, process: subprocess.Popen[bytes], line: serial.Serial, output: IO[bytes]) -> None:
        self._name = name
        self._process = process
        self._line = line
        self._output = output

    def write(self, data: bytearray, length: int) -> None:
        try:
            self._line.write(data[:length])
        except OSError:
            raise self._failure() from None

    def read(self) -> bytearray:
        try:
            data = self._line.read(1)
            data += self._line.read(self._line.in_waiting)
        except OSError:
            data = b""
        if not data:
            raise self._failure()
        return bytearray(data)

    def _failure(self) -> NodeError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        status = self._process.returncode
        fate = f"did not answer within {_TIMEOUT_S} s" if status is None else f"ended with status {status}"
        self._output.seek(0)
        printed = self._output.read().decode(errors="replace").strip()
        hint = "\nRaise node.heap_kb, or use fewer modes or readings." if "MemoryError" in printed else ""
        return NodeError(f"the process of node {self._name} {fate}. It printed:\n{printed or '(nothing)'}{hint}")


@contextmanager
def process_port(program: str, name: str, heap_kb: int) -> Iterator[ProcessPort]:
    """The process has a session of its own, so Ctrl-C reaches only the host. It ends if the host is killed."""
    with ExitStack() as stack:
        try:
            output = stack.enter_context(tempfile.TemporaryFile())
            master, slave = os.openpty()
            with open(master, "rb", 0), open(slave, "rb", 0):
                line = stack.enter_context(serial.Serial(os.ttyname(slave), timeout=_TIMEOUT_S))  # this makes it raw
                process = subprocess.Popen(
                    [program, "-X", f"heapsize={heap_kb}k", "-m", "sparsemote_node.board.unix", str(master)],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[master],
                    cwd=FIRMWARE_PATH,
                    env={**os.environ, "MICROPYPATH": str(FIRMWARE_PATH)},
                    start_new_session=True,
                )
                stack.callback(process.wait)
                stack.callback(process.kill)
        except OSError as error:
            raise NodeError(f"cannot start a process for node {name}: {error}") from None
        yield ProcessPort(name, process, line, output)
