"""The host's side of the serial radio shim. `sparsemote_node.board.shim` lists the commands."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from sparsemote.arrays import Indices
from sparsemote_node.board import shim
from sparsemote_node.link.crc import Crc
from sparsemote_node.link.framing import Deframer, frame, framed_size

_STATE, _SUMMARY = struct.Struct(shim.STATE), struct.Struct(shim.SUMMARY)
_NUMBER, _NUMBERS = struct.Struct("<BI"), struct.Struct("<BII")
_ENTRY = np.dtype([("sample", "<u2"), ("value", "<i4"), ("deviation", "<i4")])
_PIECE = shim.LONGEST_MESSAGE - 11


class Port(Protocol):
    """A byte stream to one node."""

    def write(self, data: bytearray, length: int) -> None: ...

    def read(self) -> bytearray:
        """At least one byte. Raises NodeError if none comes."""


class State(NamedTuple):
    wanted_sample: int  # -1 for none
    converted: int
    listening: int
    computing: int
    resting: int
    session: int  # its mark; 0 unless the node takes part in this round
    round: int
    idle_ms: int
    sending: bytes


@dataclass(frozen=True)
class NodeResult:
    session: int
    round: int
    complete: bool  # the node had every record that the round called for
    converged: bool
    rows: Indices  # of the readings that it used
    sources: Indices  # after consensus, which leaves no rows: the nodes whose readings it used
    entries: bytes
    noise_deviation: int  # of a reading, in the units of the entries

    def unpacked(self) -> tuple[Indices, Indices, Indices]:
        """Samples, their values and their deviations, in the firmware's units."""
        entries = np.frombuffer(self.entries, _ENTRY)
        return entries["sample"].astype(np.intp), entries["value"].astype(np.intp), entries["deviation"].astype(np.intp)


class SerialLine:
    def __init__(self, port: Port) -> None:
        self._port = port
        self._crc = Crc()
        self._incoming = Deframer(shim.LONGEST_MESSAGE)
        self._wire = bytearray(framed_size(shim.LONGEST_MESSAGE))

    def ask(self, command: bytes) -> bytes:
        message = bytearray(command + b"\0\0")
        self._port.write(self._wire, frame(self._wire, message, self._crc.seal(message, len(command))))
        incoming = self._incoming
        while True:
            data, start = self._port.read(), 0
            while start < len(data):
                start = incoming.feed(data, start, len(data))
                reply, length = incoming.message, incoming.length
                if length > 2 and reply[0] == command[0] and self._crc.verify(reply, length):
                    return bytes(reply[1 : length - 2])


class RemoteNode:
    def __init__(self, ask: Callable[[bytes], bytes]) -> None:
        """`ask` takes a command and gives the reply, less its first byte."""
        self._ask = ask

    def boot(
        self, image: bytes, key: bytes, seed: bytes, tick: int, wake_ms: int, cause: int, saved: bytes, away_ms: int = 0
    ) -> State:
        """With no `image`, it has that of its last boot. With nothing `saved`, the node has to join."""
        for offset in range(0, len(image), _PIECE):
            self._ask(_NUMBERS.pack(shim.LOAD, len(image), offset) + image[offset : offset + _PIECE])
        return _state(self._ask(struct.pack("<BIIII", shim.BOOT, tick, wake_ms, cause, away_ms) + key + seed + saved))

    def air(self, tick: int) -> State:
        return _state(self._ask(_NUMBER.pack(shim.AIR, tick)))

    def hear(self, tick: int, heard: bytes) -> State | None:
        """None if its last state still holds."""
        reply = self._ask(_NUMBER.pack(shim.HEAR, tick) + heard)
        return _state(reply) if reply else None

    def convert(self, tick: int, wait_ms: int) -> State:
        return _state(self._ask(_NUMBERS.pack(shim.CONVERT, tick, wait_ms)))

    def sample(self, tick: int, battery_mv: int, readings: bytes) -> State:
        return _state(self._ask(_NUMBERS.pack(shim.SAMPLE, tick, battery_mv) + readings))

    def save(self) -> bytes:
        return self._ask(bytes([shim.SAVE]))

    def result(self) -> NodeResult | None:
        """The last finished solve, unless another is running."""
        summary = self._ask(bytes([shim.RESULT]))
        if not summary:
            return None
        session, round_, complete, converged, rows, entries, noise_deviation = _SUMMARY.unpack(summary)
        if round_ < 0:
            return None
        used = np.frombuffer(self._list(shim.ROWS, rows, 2), "<u2").astype(np.intp)
        bitmap = b"" if rows else self._ask(bytes([shim.SOURCES]))
        sources = np.flatnonzero(np.unpackbits(np.frombuffer(bitmap, np.uint8), bitorder="little"))
        packed = self._list(shim.ENTRIES, entries, _ENTRY.itemsize)
        return NodeResult(session, round_, bool(complete), bool(converged), used, sources, packed, noise_deviation)

    def free_heap(self) -> int | None:
        free = int.from_bytes(self._ask(bytes([shim.HEAP])), "little", signed=True)
        return free if free >= 0 else None

    def _list(self, command: int, items: int, item_bytes: int) -> bytes:
        data = b""
        while len(data) < items * item_bytes:
            data += self._ask(_NUMBER.pack(command, len(data) // item_bytes))
        return data


def _state(reply: bytes) -> State:
    return tuple.__new__(State, (*_STATE.unpack_from(reply), reply[_STATE.size :]))
