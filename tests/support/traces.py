"""Readers of a run's trace, written from the wire format and not from the firmware's code, for tests and benchmarks."""

import struct

import numpy as np

from sparsemote.arrays import Indices
from sparsemote.emulator.setup import Setup


def packets(trace: bytes) -> list[tuple[int, int, bytes]]:
    """The interface, microseconds and bytes of each enhanced packet block of a pcapng file."""
    return [packet[:3] for packet in _commented(trace)]


def clear_bodies(trace: bytes) -> list[bytes]:
    """Of each packet, from its comment."""
    return [bytes.fromhex(packet[3].removeprefix("clear ")) for packet in _commented(trace)]


def _commented(trace: bytes) -> list[tuple[int, int, bytes, str]]:
    at, found = 0, []
    while at < len(trace):
        kind, size = struct.unpack_from("<II", trace, at)
        assert size % 4 == 0
        assert struct.unpack_from("<I", trace, at + size - 4) == (size,)
        if kind == 6:
            interface, high, low, captured, _ = struct.unpack_from("<5I", trace, at + 8)
            options = trace[at + 28 + captured + -captured % 4 : at + size - 4]
            comment = options[4 : 4 + int.from_bytes(options[2:4], "little")].decode()
            found.append((interface, high << 32 | low, bytes(trace[at + 28 : at + 28 + captured]), comment))
        at += size
    return found


def unframe(wire: bytes) -> bytes:
    assert wire[0] == wire[-1] == 0
    message, at = b"", 1
    while at < len(wire) - 1:
        code = wire[at]
        run = (code - 4) // 2
        message += bytes(wire[at + 1 : at + 1 + run]) + (b"" if code == 254 else b"\3" if code % 2 else b"\0")
        at += 1 + run
    return message[:-1]


def filter_states(setup: Setup, trace: bytes) -> Indices:
    """[step, node, word]: the consensus state in a run of one round.

    A fragment on the air is its sender's state at the start of a step. Only steps that every node sent are given.
    """
    settings = setup.settings[0]
    room, width = settings.frame_bytes - 21 - settings.peers, settings.width
    control = -(-(2 + 2 * -(-settings.nodes // 8)) // room)
    wide, narrow = -(-(width + 1) // (room // 4)), -(-(width * (width + 1) // 2) // (room // 3))
    sent: list[dict[int, bytes]] = [{} for _ in range(settings.nodes)]
    latest = [0] * settings.nodes
    for (node, _, wire), body in zip(packets(trace), clear_bodies(trace), strict=True):
        message = unframe(wire)[:10] + body
        if message[2] >> 4 == 4 and len(message) > 12 + settings.peers:
            latest[node] += (message[11 + settings.peers] - latest[node] + 128) % 256 - 128
            sent[node][latest[node] - 2 * settings.hops * control] = message[12 + settings.peers :]

    def words(fragments: dict[int, bytes], first: int, count: int, size: int) -> list[int]:
        data = b"".join(fragments[number] for number in range(first, first + count))
        return [int.from_bytes(data[at : at + size], "little", signed=True) for at in range(0, len(data), size)]

    length = control + wide + narrow
    starts = range(control, length * min((max(fragments) + 1) // length for fragments in sent), length)
    return np.array([[words(f, at + wide, narrow, 3) + words(f, at, wide, 4) for f in sent] for at in starts])


def filter_gap(setup: Setup, states: Indices) -> float:
    """The furthest that the states stray from eq. 44 in float, over the scale of A, of B and of C."""
    assert setup.stations.filter
    model, readings = setup.world.model, next(setup.world.sensed())
    width, parts = model.samples, []
    for rows, values in zip(np.sign(model.matrix).reshape(model.nodes, -1, width), readings.astype(float), strict=True):
        parts.append([*(rows.T @ rows)[np.tril_indices(width)], *(values @ rows), values @ values])
    exact, worst = np.array(parts), 0.0
    blocks = [slice(0, -width - 1), slice(-width - 1, -1), slice(-1, None)]
    units = [2 ** np.round(np.log2(np.abs(exact[:, b]).max() / np.abs(states[0][:, b]).max())) for b in blocks]
    for state in states:
        for block, unit in zip(blocks, units, strict=True):
            worst = max(worst, np.abs(state[:, block] * unit - exact[:, block]).max() / np.abs(exact[:, block]).max())
        exact = setup.stations.filter.weights @ exact
    return worst
