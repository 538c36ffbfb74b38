"""The consensus paper's filter (eq. 44): neighbours average their A, B and C, step by step, until all agree.

    find neighbours -> short steps that spread one exponent for the readings -> full steps -> finished

The stop rule needs no coordinator. A node counts the steps in which no word of a neighbour differed from its own by
more than `agreement`, and each step it lowers its count to its neighbours' least. A count above the network's width
in hops therefore proves that every node has seen such a step, and averaging never widens a spread again. The node
says DONE, and whoever hears that finishes too, at the end of the step that it is in.

A result exists only between steps, since half a step leaves A, B and C weighted differently. If a neighbour dies or
reboots, the step cannot end: the nodes fall silent and have no result. The next round finds its neighbours anew.
"""

from sparsemote_node.exchange.consensus.neighbours import Neighbours
from sparsemote_node.exchange.consensus.state import (
    CALM,
    EXPONENT,
    EXPONENT_BIAS,
    MEMBERS,
    SATURATED,
    State,
    own_moments,
)
from sparsemote_node.exchange.consensus.window import Window
from sparsemote_node.exchange.table import count_beyond
from sparsemote_node.link.frames import BODY_AT
from sparsemote_node.link.words import NO_READING, WORD_BYTES, read_word
from sparsemote_node.network.clock import Clock, next_random
from sparsemote_node.settings import FIELD, Settings
from sparsemote_node.solver.moments import Moments
from sparsemote_node.solver.problem import Problem
from sparsemote_node.solver.scalars import log_energy, norm_exponent
from sparsemote_node.viper import const, copy

HELLO = const(2)
ROSTER = const(3)
FRAGMENT = const(4)
DONE = const(5)


def short_steps(hops: int) -> int:
    """Twice the planned width, since a dead node can make a path longer."""
    return 2 * hops


class Consensus:
    def __init__(self, settings: Settings, clock: Clock, seed: int) -> None:
        self.kind = HELLO
        self.state = State(settings)
        self.moments = Moments(self.state.sums, settings.width, settings.fraction_bits)
        self.step = 0  # full steps count from 0, and the short ones before them are negative
        self._settings = settings
        self._clock = clock
        self._neighbours = Neighbours(settings)
        self._window = Window(self.state, self._neighbours)
        self._own = Problem(settings.rows, settings.rows)
        self._nobody = bytearray(len(self.state.control))
        self._sampled = self._running = self._finished = self._failed = False
        self._last_step = False  # a neighbour has finished
        self._leaving = 0  # neighbours that finished with the step that this node is still in
        self._owes_roster = self._owes_answer = False
        self._progress_ms = 0
        # Clocks that parted in the idle time put slots on top of each other, and greetings in every cycle would collide
        # for ever. So at first a node greets in random cycles, until the earliest clock has reached every node.
        needed_ms = 2 * settings.drift_ms + (12 + 4 * settings.hops) * clock.cycle_ms if settings.drift_ms else 0
        self._settling_ms = min(needed_ms, settings.deadline_ms - settings.patience_ms >> 2)
        self._greet_ms = 0
        self._random = seed & 0xFFFF

    def reset(self) -> None:
        self._neighbours.reset()
        self._window.reset()
        self._sampled = self._running = self._finished = self._failed = self._last_step = False
        self._owes_roster = self._owes_answer = False
        self._leaving = self._greet_ms = 0
        self._progress_ms = self._settings.patience_ms + self._settling_ms
        self.step = -short_steps(self._settings.hops)

    def wants_sample(self) -> bool:
        return not self._sampled

    def put_sample(self, record: bytearray, start: int) -> None:
        own, settings = self._own, self._settings
        own.count = 0
        for row in range(settings.rows):
            value = read_word(record, start + WORD_BYTES * row)
            if value != NO_READING:
                own.rows[own.count] = row
                own.values[own.count] = value - settings.offsets[settings.station] if settings.offsets else value
                own.count += 1
        exponent = norm_exponent(log_energy(own.residual, own.values, own.count))
        self.state.introduce(settings.station, own.count > 0, exponent)
        self._sampled = True
        self._begin()

    def due_ms(self) -> int:
        neighbours = self._neighbours
        if not neighbours.fixed and self._clock.elapsed_ms >= self._settings.patience_ms + self._settling_ms:
            neighbours.fix()
            self._owes_roster = neighbours.count > 0
            self._begin()
        busy = not neighbours.fixed or neighbours.unheard or self._owes_roster or self._owes_answer
        if (busy or self._window.unacknowledged) and self._clock.elapsed_ms < self.awake_until_ms():
            return self._greet_ms
        return self._settings.deadline_ms

    def awake_until_ms(self) -> int:
        return 0 if self._failed else self._progress_ms + self._settings.stall_ms

    def compose(self, body: bytearray) -> int:
        neighbours, clock = self._neighbours, self._clock
        if clock.elapsed_ms + 2 * clock.cycle_ms < self._settings.start_ms + self._settling_ms:
            self._random = next_random(self._random)
            self._greet_ms = clock.elapsed_ms + (self._random >> 4) % 3 * clock.cycle_ms + 1
        if not neighbours.fixed or neighbours.unheard or self._owes_roster:
            self.kind = ROSTER if neighbours.fixed else HELLO
            self._owes_roster = False
            return neighbours.compose(body)
        self.kind = DONE if self._finished else FRAGMENT
        self._owes_answer = False
        return self._window.compose(body)

    def well_formed(self, kind: int, body: bytearray, end: int) -> bool:
        if kind == FRAGMENT or kind == DONE:
            return end >= self._window.fragment_at
        return (kind == HELLO or kind == ROSTER) and (end - BODY_AT) % 2 == 1

    def take(self, kind: int, sender: int, body: bytearray, end: int) -> bool:
        if kind < FRAGMENT or not (self._running or self._finished):
            self._meet(kind, sender, body, end)
            return True
        neighbours, window = self._neighbours, self._window
        place = neighbours.find(sender)
        if place < 0 or not neighbours.linked >> place & 1:
            return False
        was_due = self._owes_answer or window.unacknowledged
        if end > window.fragment_at:
            self._owes_answer = True
        if not self._running:
            return True
        if kind == DONE and window.level(body):  # it will send nothing of this step
            neighbours.linked ^= 1 << place
            self._last_step = True
        elif kind == DONE:
            self._leaving |= 1 << place
        slid = window.take(place, body, end)
        if window.disagreement == SATURATED:
            self._fail()
        elif not neighbours.linked:
            self._finish()
        elif slid:
            self._progress_ms = self._clock.elapsed_ms
            if window.ended():
                self._end_step()
        return not (was_due and self._running)

    def ready(self) -> bool:
        return self._finished

    def complete(self) -> bool:
        """Every node took part, and the filter ran until they agreed."""
        return self.settled() and self._count(MEMBERS) == self._settings.nodes

    def informed(self) -> bool:
        return True

    def settled(self) -> bool:
        return not self._settings.steps or self.state.control[CALM] > self._settings.hops

    def hand_over(self, problem: Problem) -> None:
        """Turn the averages into sums (the K of eq. 45), as K = gain * 4**quarters with the gain in [1/2, 2)."""
        members, map_bytes = self._count(MEMBERS), self.state.fragments.map_bytes
        quarters = 0
        while members >> 2 * quarters + 1:
            quarters += 1
        self.moments.gain = members << 14 >> 2 * quarters
        self.moments.row_exponent = self._settings.row_exponent + quarters
        self.moments.value_exponent += quarters
        problem.count = self._count(MEMBERS + map_bytes) * self._settings.rows
        copy(problem.sources, self.state.control, 0, MEMBERS + map_bytes, map_bytes)

    def _count(self, first_byte: int) -> int:
        return count_beyond(self.state.control, self._nobody, first_byte, first_byte + self.state.fragments.map_bytes)

    def _meet(self, kind: int, sender: int, body: bytearray, end: int) -> None:
        neighbours = self._neighbours
        self.due_ms()
        if kind == HELLO:
            neighbours.take_hello(sender, body, end)
        elif kind == ROSTER and neighbours.fixed and neighbours.take_roster(sender, body, end):
            self._owes_roster = True
        self._begin()

    def _begin(self) -> None:
        """Start the filter, if it has its readings and its neighbours."""
        neighbours = self._neighbours
        if neighbours.unheard or self._running or self._finished or self._failed:
            return
        if self._sampled and neighbours.fixed:
            self._running = True
            if not neighbours.linked:
                self.step = 0
            self._begin_step()
            if not neighbours.linked:
                self._finish()

    def _begin_step(self) -> None:
        state, settings, own = self.state, self._settings, self._own
        if self.step == 0:
            self.moments.value_exponent = state.control[EXPONENT] - EXPONENT_BIAS
            own_moments(
                state.sums, settings.basis, own.rows, own.values, own.count,
                settings.station if settings.signal == FIELD else 0, settings.width,
                settings.row_exponent, self.moments.value_exponent,
            )  # fmt: skip
        self._window.begin_step(state.fragments.control if self.step < 0 else state.fragments.count)

    def _end_step(self) -> None:
        control, settings = self.state.control, self._settings
        self.step += 1
        if self.step <= 0:
            self._begin_step()
        elif control[EXPONENT] - EXPONENT_BIAS != self.moments.value_exponent:  # the short steps did not reach everyone
            self._fail()
        else:
            control[CALM] = min(control[CALM] + 1, 255) if self._window.disagreement <= settings.agreement else 0
            agreed = self.step == settings.steps if settings.steps else control[CALM] > settings.hops
            if agreed or self._last_step or self._leaving:
                self._finish()
            else:
                self._begin_step()

    def _finish(self) -> None:
        if not self._neighbours.linked:
            self._window.reset()
        self._running = False
        self._finished = self._owes_answer = True

    def _fail(self) -> None:
        self._running = False
        self._failed = True
