"""A node's role where the network shares rounds and slots: with `flood`, `direct` and `consensus`.

A round runs: the exchange wants a sample, if this node is selected -> readings travel -> the exchange is ready, at the
deadline at the latest -> solve, a step a call -> a result. The radio is served all the while, so a node that is solving
still repairs what its neighbours lack. A result stays until the next solve starts.
"""

from sparsemote_node.assembly import build_solver, build_station
from sparsemote_node.link.words import WORD_BYTES, write_word
from sparsemote_node.settings import CAUSE_SHIFT, NO_SOLVER, SERIES, SPARSE, Settings, tells_apart
from sparsemote_node.viper import copy


class Peer:
    """See `node.Role`."""

    resting = False

    def __init__(self, settings: Settings, key: bytes, seed: bytes, now_ms: int, wake_ms: int, cause: int) -> None:
        self.station, self._schedule, moments = build_station(settings, key, seed, now_ms, wake_ms)
        self.solver = None if settings.solver == NO_SOLVER else build_solver(settings, moments)
        self.wire = self.station.link.wire
        self.listening = self.computing = False
        self.idle_ms = 0
        self.solved_session = 0  # the session's mark and the round of the solve that is running or done
        self.solved_round = -1
        self.complete = False  # that solve has all of its round's readings
        self._settled = False
        self._settings = settings
        self._cause = cause
        self._record = bytearray(WORD_BYTES * (settings.sample_words() + settings.status_words))
        self._pause_ms = 0  # until the solver's next step
        self._quiet_ms = 0  # for how long the last plan holds, so that only the solver may have work to do
        self._sample = -1  # as `due_sample` last gave it
        self._series = None
        if settings.signal == SERIES:
            from sparsemote_node.series import Projector

            self._series = Projector(settings)
        if settings.status_words > 1:
            from sparsemote_node.audit import write_audit

            self._write_audit = write_audit

    def save(self) -> bytes:
        from sparsemote_node.network.saved import save

        return save(self.station)

    def restore(self, state: bytes, away_ms: int) -> bool:
        from sparsemote_node.network.saved import restore

        return restore(self.station, state, away_ms)

    def advance(self, now_ms: int) -> int:
        passed = self.station.advance(now_ms)
        self._schedule.advance(passed)
        if self._pause_ms:
            self._pause_ms = max(0, self._pause_ms - passed)
        if self._quiet_ms:
            self._quiet_ms = max(0, self._quiet_ms - passed)
        return passed

    def receive(self, data: bytearray, start: int, end: int) -> bool:
        station = self.station
        taken = station.receive(data, start, end)
        # While it is not listening for the exchange, it may be in a guard time, which any frame shortens.
        if station.stirred or (taken and not station.listening):
            self._quiet_ms = 0
            return True
        return not taken

    def network(self) -> int:
        return self.station.session.mark if self.station.session.active else 0

    def round(self) -> int:
        return self.station.clock.round

    def put_sample(self, readings: bytearray, start: int, battery_mv: int) -> None:
        sample, record, solver = self.due_sample(), self._record, self.solver
        if sample < 0:
            return
        at = copy(record, readings, 0, start, WORD_BYTES * self._settings.sample_words())
        if self._settings.status_words:
            write_word(record, at, battery_mv | self._cause << CAUSE_SHIFT)
        if self._settings.status_words > 1 and solver:
            write_word(record, at + 2 * WORD_BYTES, 0)
            if not solver.busy and self._solved(self.station.clock.round - 1):
                self._write_audit(record, at + WORD_BYTES, solver, self.solved_round)
        if self._series:
            self._series.add(sample, record, 0)
        else:
            self.station.exchange.put_sample(record, 0)

    def work(self, converting_ms: int) -> int:
        """It follows `due_sample`."""
        if self._quiet_ms and (not self.computing or self._pause_ms or (self._settings.solver and self._step())):
            self.idle_ms = min(self._quiet_ms, self._pause_ms) if self.computing else self._quiet_ms
            return 0
        station, series = self.station, self._series
        if series and series.done() and station.session.active and station.exchange.wants_sample():
            station.exchange.put_sample(series.record, 0)
        sending = station.transmit() if self.listening else 0
        if sending:
            self._schedule.sent()
        postponed = self._settings.solver and self._solve(not (sending or self._pause_ms))
        station.look_ahead()
        idle_ms = self._schedule.plan(0 if series else converting_ms)
        self.listening = self._schedule.listening
        if series and station.session.active and self._sample < 0 and not series.done():
            idle_ms = min(idle_ms, series.next * self._settings.sample_ms - station.clock.elapsed_ms)
        self._quiet_ms = 0 if postponed or self._sample >= 0 else idle_ms
        self.idle_ms = min(idle_ms, self._pause_ms) if self.computing else idle_ms
        return sending

    def due_sample(self) -> int:
        station = self.station
        if self._quiet_ms or not station.session.active:
            self._sample = -1
        elif self._series:
            self._sample = self._series.due_sample(station.session.mark, station.clock)
        else:
            self._sample = 0 if station.exchange.wants_sample() and station.clock.open() else -1
        return self._sample

    def _solve(self, may_step: bool) -> bool:
        """Return whether a solve may be waiting to start."""
        solver, station, exchange = self.solver, self.station, self.station.exchange
        assert solver
        due = not solver.busy and station.session.active and not self._solved(station.clock.round) and exchange.ready()
        if due and may_step:
            self.solved_session, self.solved_round = station.session.mark, station.clock.round
            self.complete, self._settled = exchange.complete(), exchange.settled()
            exchange.hand_over(solver.problem)
            if self._settings.signal == SPARSE and not tells_apart(solver.problem.count, self._settings.width):
                self._settled = False
            solver.start()
            due = False
        if solver.busy and may_step:
            due = not self._step() and not self._solved(station.clock.round)
        self.computing = due or solver.busy
        return due

    def _step(self) -> bool:
        """Return whether the solve goes on."""
        solver = self.solver
        assert solver
        self._pause_ms = self._settings.step_ms
        if solver.step():
            return True
        if not self._settled:
            solver.converged = False
        return False

    def _solved(self, round_: int) -> bool:
        return self.solved_round == round_ and self.solved_session == self.station.session.mark
