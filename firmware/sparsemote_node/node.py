"""The node: it joins, listens, samples and solves. A board's loop and the serial shim are its adapters.

It does no I/O. An adapter tells it the time (`advance`) and what the radio heard (`receive`), calls `work`, and sends
what that returns. Then it follows the outputs:

    listening        wake the radio, or put it to sleep
    wanted_sample    start the sensor and call `await_sensor` or, once `converted`, read it and call `put_sample`
    idle_ms          sleep for that long, unless bytes come
    resting          until then it may as well be switched off, if what `save` gives is kept

What it does on the air is its role: a `Spoke` of a star, or with any other exchange a `Peer`.
"""

from sparsemote_node.settings import STAR, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from sparsemote_node.solver.solver import Solver

    class Role(Protocol):
        """The methods without a docstring are `Node`'s."""

        wire: bytearray
        listening: bool
        resting: bool
        computing: bool
        idle_ms: int

        @property
        def solver(self) -> Solver | None: ...

        def save(self) -> bytes: ...

        def restore(self, state: bytes, away_ms: int) -> bool: ...

        def advance(self, now_ms: int) -> int:
            """Return the milliseconds since the last call."""

        def receive(self, data: bytearray, start: int, end: int) -> bool: ...

        def due_sample(self) -> int:
            """The sample that it lacks, or -1."""

        def put_sample(self, readings: bytearray, start: int, battery_mv: int) -> None: ...

        def work(self, converting_ms: int) -> int:
            """If `converting_ms` is not 0, the sample will come after that long."""

        def network(self) -> int:
            """A number for the network that it now takes part in, or 0."""

        def round(self) -> int:
            """Of that network, if it counts them."""


class Node:
    def __init__(self, settings: Settings, key: bytes, seed: bytes, now_ms: int, wake_ms: int, cause: int) -> None:
        """The radio takes up to `wake_ms` to wake. `cause` is the reset's.

        `seed` must differ at each boot, but a spoke that is restored makes no use of it.
        """
        self.role: Role
        if settings.exchange == STAR:
            from sparsemote_node.exchange.star import Spoke

            self.role = Spoke(settings, key, seed, now_ms, cause)
        else:
            from sparsemote_node.peer import Peer

            self.role = Peer(settings, key, seed, now_ms, wake_ms, cause)
        self.solver = self.role.solver
        self.wire = self.role.wire
        self.listening = self.resting = False
        self.wanted_sample = -1  # which sample of a series; 0 for a round's only sample; -1 for none
        self.converted = False  # the sensor has had the time that it asked for
        self.idle_ms = 0
        self.readings = settings.sample_words()  # in a sample
        self._converting_ms = 0  # until the sensor is ready

    def save(self) -> bytes:
        """All that it needs to go on in its network without joining, under a checksum."""
        return self.role.save()

    def restore(self, state: bytes, away_ms: int) -> bool:
        """Into a new node, this long after `save`. False if the state is damaged: the node then joins."""
        return self.role.restore(state, away_ms)

    def advance(self, now_ms: int) -> None:
        """Tell the time, before anything else that happens at that moment."""
        passed = self.role.advance(now_ms)
        if self._converting_ms:
            self._converting_ms = max(0, self._converting_ms - passed)
            self.converted = not self._converting_ms

    def receive(self, data: bytearray, start: int, end: int) -> bool:
        """One whole packet from a packet radio, or any bytes from a stream.

        False means that the outputs still hold: `work` has nothing to do before the time that `idle_ms` last named.
        """
        return self.role.receive(data, start, end)

    def await_sensor(self, wait_ms: int) -> None:
        self._converting_ms = wait_ms

    def put_sample(self, readings: bytearray, start: int, battery_mv: int) -> None:
        """Hand in the readings as 24-bit words. Ignored unless they are still wanted."""
        self.converted = False
        self.role.put_sample(readings, start, battery_mv)

    def work(self) -> int:
        """Do one bounded piece of work and set the outputs; return how many bytes of `wire` to send."""
        role = self.role
        sample = role.due_sample()
        if sample < 0:
            self._converting_ms = 0
            self.converted = False
        self.wanted_sample = -1 if self._converting_ms else sample
        sending = role.work(self._converting_ms)
        self.listening, self.resting = role.listening, role.resting
        self.idle_ms = min(role.idle_ms, self._converting_ms) if self._converting_ms else role.idle_ms
        return sending
