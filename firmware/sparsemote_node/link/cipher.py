"""Authenticated encryption that stays safe when a counter repeats, from SHA-256 alone, which every board has.

It is the SIV construction of Rogaway and Shrimpton (Deterministic Authenticated-Encryption, 2006). The tag is a keyed
hash of the clear message, and the body is then hidden under a key stream that the tag chooses. So there is no nonce to
keep through a power cut: a header that is used twice shows only whether the two messages were the same.

    tag key, stream key = HKDF-Expand(key, "sparsemote siv", 64 bytes)           RFC 5869, with SHA-256
    tag = HMAC(tag key, header's length | bound's length | bound | header | body)     its first 6 bytes
    sent = header | body xor HKDF-Expand(stream key, tag | header, body's length) | tag

The two lengths take 2 bytes each, low byte first. `bound` is whatever else both ends know and a message must be tied
to. It is never sent.

Sealing and opening leave garbage, since MicroPython's hash objects cannot be reset. They keep none of it.
"""

from hashlib import sha256
from struct import pack

from sparsemote_node.viper import const, micropython, ptr8

KEY_BYTES = const(32)
_TAG_BYTES = const(6)
_BLOCK_BYTES = const(64)


class Siv:
    size = _TAG_BYTES

    def __init__(self, key: bytes) -> None:
        if len(key) != KEY_BYTES:
            raise ValueError("a key is 32 bytes")
        keys = _expand(_pads(bytearray(key)), b"sparsemote siv", 2 * KEY_BYTES)
        self._tag_key = _pads(keys[:KEY_BYTES])
        self._stream_key = _pads(keys[KEY_BYTES:])

    def seal(self, message: bytearray, body_at: int, end: int, bound: bytes = b"") -> int:
        """Encrypt the body in place and put the tag after it; return the length with the tag."""
        message[end : end + _TAG_BYTES] = self._tag(message, body_at, end, bound)[:_TAG_BYTES]
        _xor(message, self._stream(message, body_at, end), body_at, 0, end - body_at)
        return end + _TAG_BYTES

    def open(self, message: bytearray, body_at: int, length: int, bound: bytes = b"") -> bool:
        """Whether the message, tag included, is genuine. If so its body is now clear, and if not it is unchanged.

        It takes as long wherever the tag differs.
        """
        end = length - _TAG_BYTES
        if end < body_at:
            return False
        stream = self._stream(message, body_at, end)
        _xor(message, stream, body_at, 0, end - body_at)
        if _xor(bytearray(self._tag(message, body_at, end, bound)), message, 0, end, _TAG_BYTES):
            _xor(message, stream, body_at, 0, end - body_at)
            return False
        return True

    def _tag(self, message: bytearray, body_at: int, end: int, bound: bytes) -> bytes:
        return _hmac(self._tag_key, pack("<HH", body_at, len(bound)) + bound + message[:end])

    def _stream(self, message: bytearray, body_at: int, end: int) -> bytearray:
        return _expand(self._stream_key, message[end : end + _TAG_BYTES] + message[:body_at], end - body_at)


def _pads(key: bytearray) -> "tuple[bytearray, bytearray]":
    """HMAC's inner and outer blocks for a key."""
    inner, outer = bytearray(b"\x36" * _BLOCK_BYTES), bytearray(b"\x5c" * _BLOCK_BYTES)
    _xor(inner, key, 0, 0, len(key))
    _xor(outer, key, 0, 0, len(key))
    return inner, outer


def _hmac(pads: "tuple[bytearray, bytearray]", data: bytes) -> bytes:
    inner, outer = sha256(pads[0]), sha256(pads[1])
    inner.update(data)
    outer.update(inner.digest())
    digest: bytes = outer.digest()
    return digest


def _expand(pads: "tuple[bytearray, bytearray]", info: "bytes | bytearray", length: int) -> bytearray:
    """HKDF-Expand, rounded up to whole blocks."""
    stream, block, number = bytearray(), b"", 0
    while len(stream) < length:
        number += 1
        block = _hmac(pads, block + info + bytes((number,)))
        stream += block
    return stream


@micropython.viper
def _xor(out: ptr8, source: ptr8, at: int, start: int, length: int) -> int:
    """Return 0 if the two runs were equal. All values are bytes or positions."""
    difference = 0
    for i in range(length):
        byte = out[at + i] ^ source[start + i]
        out[at + i] = byte
        difference |= byte
    return difference
