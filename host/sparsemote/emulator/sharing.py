"""Work that would come out the same at many stations in this process is done by one of them.

Every answer is the firmware's own, and is handed on only where the question is the same, byte for byte. Whatever else
a station hears is really decoded and opened, and whatever else it has gathered is really solved.
"""

from array import array
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

from sparsemote.sink import spokes
from sparsemote_node import assembly, peer
from sparsemote_node.exchange import star
from sparsemote_node.link.cipher import Siv
from sparsemote_node.link.frames import BODY_AT, JOIN, Link
from sparsemote_node.settings import FIELDS, Settings
from sparsemote_node.solver.solver import Solver
from sparsemote_node.viper import halfwords

if TYPE_CHECKING:
    from sparsemote_node.solver.problem import Matrix

_MOST_FRAMES = 4096  # more than the largest network sends in a cycle, for which a frame may wait in an inbox
_MOST_SOLVES = 256
_OF_THE_AIR = {"station", "parent", "relays", "first_slot", "own_slots", "hears_sink"}  # differ, and no solver asks


class _Solved(NamedTuple):
    steps: int
    converged: bool
    noise_deviation: int
    indices: "array[int]"
    values: "array[int]"
    deviations: "array[int]"


# By a frame's bytes: what a link must have in common with the sender to open it, the header, and the clear message.
_frames = OrderedDict[bytes, tuple[str, int, int, int, int, int, bytearray]]()
_packets = OrderedDict[tuple[bytes, bytes, int, bytes], bytearray]()  # clear, by the key and all that `open` is given
_solves = OrderedDict[tuple[bytes, bytes, bytes], _Solved]()  # by the settings, the rows and the readings


def share_work() -> None:
    """For every station that is made in this process from now on."""
    _solves.clear()
    vars(assembly)["Link"] = SharedLink
    vars(star)["Siv"] = vars(spokes)["Siv"] = SharedSiv
    vars(peer)["build_solver"] = _build_solver


@contextmanager
def unshared() -> Iterator[None]:
    """Meanwhile, stations are made of the firmware's own parts, as on a board."""
    from unittest.mock import patch

    with (
        patch.object(assembly, "Link", Link),
        patch.object(star, "Siv", Siv),
        patch.object(peer, "build_solver", assembly.build_solver),
    ):
        yield


def sealed_body(frame: bytes) -> bytearray | None:
    """The clear body, if a station in this process has just sealed this frame."""
    known = _frames.get(frame)
    return known[6][BODY_AT : known[5]] if known else None


def _remember(memory: OrderedDict[Any, Any], question: object, answer: object, most: int = _MOST_FRAMES) -> None:
    if len(memory) >= most:
        memory.popitem(last=False)
    memory[question] = answer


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
        size = Link.seal(self, kind, round_, sent_ms, body_end)
        message = self.outgoing[: body_end + self._tag_bytes]
        message[BODY_AT:body_end] = body
        circle = self._session if kind < JOIN else self._network
        _remember(_frames, bytes(self.wire[:size]), (circle, self._station, kind, round_, sent_ms, body_end, message))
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


@lru_cache(maxsize=8192)
def _derived(key: bytes) -> dict[str, Any]:
    return vars(Siv(key))


class SharedSiv(Siv):
    """For a star, whose nodes derive their keys anew after each deep sleep."""

    def __init__(self, key: bytes) -> None:
        vars(self).update(_derived(key))
        self._key = key

    def seal(self, message: bytearray, body_at: int, end: int, bound: bytes = b"") -> int:
        clear = message[:end]
        length = super().seal(message, body_at, end, bound)
        _remember(_packets, (self._key, bytes(message[:length]), body_at, bound), clear)
        return length

    def open(self, message: bytearray, body_at: int, length: int, bound: bytes = b"") -> bool:
        clear = _packets.get((self._key, bytes(message[:length]), body_at, bound))
        if clear is None:
            return super().open(message, body_at, length, bound)
        message[: len(clear)] = clear
        return True


class SharedSolver:
    """Stands for a node's `Solver`. It takes as many steps, but solves only what no other node has."""

    def __init__(self, settings: Settings, solver: Solver) -> None:
        self.problem, self.values, self.deviations = solver.problem, solver.values, solver.deviations
        self.busy = self.converged = False
        self.count = self.noise_deviation = 0
        self._indices = halfwords(len(solver.values))
        self.index = self._indices.__getitem__
        self._solver = solver
        self._steps_left = 0
        fields = [getattr(settings, name) for name in FIELDS if name not in _OF_THE_AIR]
        tables = (settings.basis, settings.cosines, settings.offsets, settings.log_ridges)
        self._settings = sha256(repr(fields).encode() + b"".join(tables)).digest()

    def start(self) -> None:
        problem = self.problem
        question = self._settings, bytes(problem.rows[: problem.count]), bytes(problem.values[: problem.count])
        if not (solved := _solves.get(question)):
            _remember(_solves, question, solved := self._solve(), _MOST_SOLVES)
        self.busy, self._steps_left, self.count = True, solved.steps, len(solved.values)
        self.converged, self.noise_deviation = solved.converged, solved.noise_deviation
        self._indices[: self.count] = solved.indices
        self.values[: self.count], self.deviations[: self.count] = solved.values, solved.deviations

    def step(self) -> bool:
        self._steps_left -= 1
        self.busy = self._steps_left > 0
        return self.busy

    def _solve(self) -> _Solved:
        solver, steps = self._solver, 1
        solver.start()
        while solver.step():
            steps += 1
        indices = array("H", map(solver.index, range(solver.count)))
        values, deviations = solver.values[: solver.count], solver.deviations[: solver.count]
        return _Solved(steps, solver.converged, solver.noise_deviation, indices, values, deviations)


def _build_solver(settings: Settings, moments: "Matrix | None") -> Solver | SharedSolver:
    """The first node always solves for itself, a step at a time. After consensus, no two nodes hold the same."""
    solver = assembly.build_solver(settings, moments)
    return SharedSolver(settings, solver) if settings.station and not moments else solver
