"""The clear bodies of the frames that an emulated network sends, for its trace."""

from collections import deque
from collections.abc import Callable

from sparsemote.emulator.sharing import SharedSiv, sealed_body
from sparsemote_node.exchange import star
from sparsemote_node.link.cipher import Siv
from sparsemote_node.link.frames import BODY_AT, Link
from sparsemote_node.link.framing import Deframer
from sparsemote_node.network.saved import session_name

_REPORTS = 32


class Wiretap:
    """It opens frames as a station does, and asks a sender for its session when it meets one that it is not in."""

    def __init__(self, key: bytes, frame_bytes: int, joined: bytes, saved: Callable[[int], bytes]) -> None:
        """`joined` is the state that the stations start from, if any, and `saved` gives a station's present one."""
        self._link, self._saved = Link(-1, key, frame_bytes), saved
        self._link.enter(session_name(joined))

    def clear(self, station: int, frame: bytes) -> bytes:
        if (body := sealed_body(frame)) is not None:
            return bytes(body)
        link = self._link
        link.read(bytearray(frame), 0, len(frame))
        if not link.open():
            link.enter(session_name(self._saved(station)))
            if not link.open():
                return b""
        return bytes(link.incoming.message[BODY_AT : link.body_end])


class StarWiretap:
    """An answer is bound to its report, so it remembers the last few."""

    def __init__(self, keys: list[bytes], packets: bool) -> None:
        self._ciphers = list(map(SharedSiv, keys))
        self._stream = None if packets else Deframer(star.LONGEST_PACKET)
        self._reports: deque[tuple[int, bytes]] = deque(maxlen=_REPORTS)  # the node, and the tag

    def clear(self, station: int, frame: bytes) -> bytes:
        packet = bytearray(frame)
        if self._stream:
            self._stream.feed(packet, 0, len(packet))
            packet = self._stream.message[: self._stream.length]
        if is_report := station < len(self._ciphers):
            self._reports.appendleft((station, bytes(packet[-Siv.size :])))
        for node, bound in [(station, b"")] if is_report else self._reports:
            if self._ciphers[node].open(packet, star.BODY_AT, len(packet), bound):
                return bytes(packet[star.BODY_AT : -Siv.size])
        return b""
