"""Transmissions as a pcapng file: an interface for each station, a packet for each frame, in virtual time.

A packet holds the bytes that were on the air. Its comment holds the clear body, for the dissector.
"""

import struct
from binascii import hexlify
from functools import cache

_SECTION, _INTERFACE, _PACKET = 0x0A0D0D0A, 1, 6
_BYTE_ORDER = 0x1A2B3C4D
_LINKTYPE_USER0 = 147
_COMMENT, _INTERFACE_NAME = 1, 2
_CLEAR = b"clear "


class Capture:
    def __init__(self, station_names: list[str]) -> None:
        self.data = bytearray()
        self._block(_SECTION, struct.pack("<IHHq", _BYTE_ORDER, 1, 0, -1))
        for name in station_names:
            self._block(_INTERFACE, struct.pack("<HHI", _LINKTYPE_USER0, 0, 0) + _options(_INTERFACE_NAME, name[:255]))

    def record(self, station: int, time_ms: int, frame: bytes, clear: bytes = b"") -> None:
        """`clear` is the body of a frame that is encrypted."""
        size, time_us = len(frame), 1000 * time_ms  # microseconds are the format's default
        layout = _packet_layout(size, len(clear))
        self.data += layout.pack(
            _PACKET, layout.size, station, time_us >> 32, time_us & 0xFFFFFFFF, size, size, frame,
            _comment_lead(len(clear)), hexlify(clear), layout.size,
        )  # fmt: skip

    def _block(self, kind: int, body: bytes) -> None:
        size = len(body) + 12
        self.data += struct.pack("<II", kind, size) + body + struct.pack("<I", size)


@cache
def _packet_layout(frame_bytes: int, clear_bytes: int) -> struct.Struct:
    """A packet's block. Its comment, if it has one, is padded and followed by the mark that ends a list of options."""
    lead = len(_comment_lead(clear_bytes))
    text = 2 * clear_bytes + -(lead + 2 * clear_bytes) % 4 + 4 if clear_bytes else 0
    return struct.Struct(f"<7I{frame_bytes + -frame_bytes % 4}s{lead}s{text}sI")


@cache
def _comment_lead(clear_bytes: int) -> bytes:
    return struct.pack("<HH", _COMMENT, len(_CLEAR) + 2 * clear_bytes) + _CLEAR if clear_bytes else b""


def _options(code: int, text: str) -> bytes:
    """One option, and the mark that ends a list of them."""
    value = text.encode()
    return struct.pack("<HH", code, len(value)) + _padded(value) + bytes(4)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)
