"""Spares the stations in this process from each decoding and opening a frame that one of them has just sealed.

The answers are the firmware's own. Whatever is not, byte for byte, a frame sealed under the same key is really read.
"""

from sparsemote_node import assembly
from sparsemote_node.link.frames import BODY_AT, JOIN, Link

_REMEMBERED = 4096  # frames: far more than are on the air at once
# By a frame's bytes: what a link must have in common with the sender to open it, the header, and the clear message.
_frames: dict[bytes, tuple[str, int, int, int, int, int, bytearray]] = {}


class SharedLink(Link):
    def __init__(self, station: int, key: bytes | None, frame_bytes: int) -> None:
        super().__init__(station, key, frame_bytes)
        self._network = self._session = f"{frame_bytes} {key!r}"
        self._between_frames = True  # no bytes of an unfinished frame are held
        self._opened = False

    def enter(self, session: bytes) -> None:
        super().enter(session)
        if self._key:
            self._session = f"{self._network} {session!r}"

    def seal(self, kind: int, round_: int, sent_ms: int, body_end: int) -> int:
        body = self.outgoing[BODY_AT:body_end]
        size = super().seal(kind, round_, sent_ms, body_end)
        message = self.outgoing[: body_end + self._tag_bytes]
        message[BODY_AT:body_end] = body
        if len(_frames) > _REMEMBERED:
            _frames.clear()
        circle = self._session if kind < JOIN else self._network
        _frames[bytes(self.wire[:size])] = circle, self._station, kind, round_, sent_ms, body_end, message
        return size

    def read(self, data: bytearray, start: int, end: int) -> int:
        if self._between_frames and (known := _frames.get(bytes(data[start:end]))):
            circle, self.sender, self.kind, self.round, self.sent_ms, self.body_end, message = known
            if circle == (self._session if self.kind < JOIN else self._network):
                incoming = self.incoming
                incoming.length = length = len(message)
                incoming.message[:length] = message
                self.parsed, self._opened = self.sender != self._station, True
                return end
        stop = super().read(data, start, end)
        self._between_frames, self._opened = not data[stop - 1], False
        return stop

    def open(self) -> bool:
        return self._opened or super().open()


def share_work() -> None:
    """For every station that is made in this process from now on."""
    vars(assembly)["Link"] = SharedLink
