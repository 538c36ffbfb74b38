"""The header that every radio frame carries. Numbers are little-endian.

byte 0     the protocol's version
bytes 1-2  the sender (12 bits) and the kind of body (4 bits)
bytes 3-9  the round (28 bits), which is never used twice under one key, and then the milliseconds from that round's
           start to the start of this transmission (28 bits)
then the body, encrypted, and the tag over both. Without a key the body is clear, and a CRC ends it.
"""

from hashlib import sha256
from struct import pack_into

from sparsemote_node.heap import lock_heap
from sparsemote_node.link.cipher import Siv
from sparsemote_node.link.framing import Deframer, frame, framed_size
from sparsemote_node.viper import const

VERSION = const(2)
BODY_AT = const(10)
CALL = const(13)  # this kind and those after it are sent outside the exchange
JOIN = const(14)  # these two kinds are sealed under the network's key, and all others under the session's
ANSWER = const(15)


def _tag_bytes(authenticate: int) -> int:
    return Siv.size if authenticate else 2


def body_room(frame_bytes: int, authenticate: int) -> int:
    """How long a body may be if the whole frame, framing included, is to stay within `frame_bytes`."""
    return 2 * frame_bytes - framed_size(frame_bytes) - BODY_AT - _tag_bytes(authenticate)


class Link:
    def __init__(self, station: int, key: "bytes | None", frame_bytes: int) -> None:
        self.outgoing = bytearray(frame_bytes)  # the caller writes a body from BODY_AT on
        self.wire = bytearray(frame_bytes)  # the framed bytes that `seal` made
        self.incoming = Deframer(frame_bytes)
        # The header of the message last parsed. It is only a claim until `open` says otherwise.
        self.sender = self.kind = self.round = self.sent_ms = self.body_end = 0
        self.parsed = False  # the last `read` ended with a frame of this version from another station
        self.outdated = -1  # the latest sender of a frame in the version before this
        self._station = station
        self._key = key
        self._network_cipher = self._session_cipher = Siv(key) if key else None
        self._tag_bytes = _tag_bytes(bool(key))
        if not key:  # which no board is without
            from sparsemote_node.link.crc import Crc

            self._crc = Crc()

    def enter(self, session: bytes) -> None:
        if self._key:
            locked = lock_heap(False)
            self._session_cipher = Siv(sha256(self._key + session).digest())
            lock_heap(locked)

    def seal(self, kind: int, round_: int, sent_ms: int, body_end: int) -> int:
        """Finish the outgoing frame; return how many bytes of `wire` to send."""
        pack_into("<BHI", self.outgoing, 0, VERSION, kind << 12 | self._station, round_)
        self.outgoing[6] |= (sent_ms & 15) << 4
        pack_into("<HB", self.outgoing, 7, sent_ms >> 4 & 0xFFFF, sent_ms >> 20)
        cipher = self._session_cipher if kind < JOIN else self._network_cipher
        locked = lock_heap(False)
        length = cipher.seal(self.outgoing, BODY_AT, body_end) if cipher else self._crc.seal(self.outgoing, body_end)
        lock_heap(locked)
        return frame(self.wire, self.outgoing, length)

    def read(self, data: bytearray, start: int, end: int) -> int:
        """Take bytes up to the end of the next frame, and parse its header; return where it stopped."""
        stop = self.incoming.feed(data, start, end)
        self.parsed = self._parse()
        return stop

    def _parse(self) -> bool:
        data = self.incoming.message
        self.body_end = self.incoming.length - self._tag_bytes
        if self.body_end < BODY_AT:
            return False
        self.sender = data[1] | (data[2] & 15) << 8
        if data[0] != VERSION:
            if data[0] == VERSION - 1:
                self.outdated = self.sender
            return False
        self.kind = data[2] >> 4
        self.round = data[3] | data[4] << 8 | data[5] << 16 | (data[6] & 15) << 24
        self.sent_ms = data[6] >> 4 | data[7] << 4 | data[8] << 12 | data[9] << 20
        return self.sender != self._station

    def open(self) -> bool:
        """Whether the parsed message is genuine. If so its body is now clear, so call it once."""
        message, length = self.incoming.message, self.incoming.length
        cipher = self._session_cipher if self.kind < JOIN else self._network_cipher
        locked = lock_heap(False)
        genuine = cipher.open(message, BODY_AT, length) if cipher else self._crc.verify(message, length)
        lock_heap(locked)
        return genuine
