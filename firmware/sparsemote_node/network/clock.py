"""The network's time: a round number and the milliseconds since that round began.

Each station counts rounds by its own ticks and moves forward, never back, to the time in any genuine frame that is
ahead of it. So the network follows its earliest clock, with or without a sink, and an old frame cannot move it.

A half-duplex radio hears frames in the order in which they were sent. So one number, the stamp of the latest frame
sent or accepted, is enough to refuse every replay, however many neighbours there are.

Ticks wrap at 2**30, as MicroPython's `ticks_ms` does. Only differences of ticks are kept.
"""

from sparsemote_node.settings import TICK_MASK, Settings
from sparsemote_node.viper import const

LONGEST_PERIOD_MS = const(1 << 28)
LOST_ROUNDS = const(3)


def next_random(state: int) -> int:
    """For the jitter that parts stations which would otherwise collide again and again."""
    return (75 * state + 74) % 65537


class Clock:
    def __init__(self, settings: Settings, now_ms: int) -> None:
        self.round = 0
        self.elapsed_ms = 0
        self.cycle_ms = settings.slots * settings.slot_ms
        self.lost_rounds = LOST_ROUNDS  # of silence, after which it is lost
        self.starts = 0  # how often `restart` was called, modulo 256
        self._settings = settings
        self._tick = now_ms
        self._latest_ms = -1  # this round's latest stamp
        self.heard_round = 0  # the last in which a frame confirmed the time
        self._heard_ms = 0  # and when in that round
        self._ms_a_doubt = max(1, settings.period_ms // settings.drift_ms) if settings.drift_ms else 0
        self._free_ms = 0  # when the slot that this station last sent in is over
        self.forget()

    def advance(self, now_ms: int) -> int:
        """Return the milliseconds since the last call."""
        passed = now_ms - self._tick & TICK_MASK
        self._tick = now_ms
        period = self._settings.period_ms
        if passed < period - self.elapsed_ms:
            self.elapsed_ms += passed
        else:
            beyond = passed - (period - self.elapsed_ms)
            self._begin(self.round + 1 + beyond // period, beyond % period)
        return passed

    def open(self) -> bool:
        """Whether this round's exchange is still running."""
        return self.elapsed_ms < self._settings.deadline_ms

    def fresh(self, round_: int, sent_ms: int) -> bool:
        if sent_ms >= self._settings.deadline_ms:
            return False
        if round_ != self.round:
            return round_ > self.round
        return sent_ms > self._latest_ms and self._earliest_ms() < self._settings.deadline_ms

    def heard(self, sender: int, round_: int, sent_ms: int, size: int) -> bool:
        """Take in a fresh and genuine frame of at least `size` bytes that has just ended. True if that moved it."""
        moved = round_ > self.round
        if moved:
            self._begin(round_, 0)
        self._latest_ms = sent_ms
        ended_ms = sent_ms + self.airtime_ms(size)
        if ended_ms != self.elapsed_ms:
            ended_ms = max(self._earliest_ms(), min(ended_ms, self._settings.deadline_ms))
            moved = moved or ended_ms != self.elapsed_ms
        self.heard_round = round_
        self.elapsed_ms = self._heard_ms = ended_ms
        return moved

    def airtime_ms(self, size: int) -> int:
        """Rounded down: one taken too long would push every clock ahead a little at each frame."""
        return self._settings.preamble_ms + size * 8000 // self._settings.bitrate

    def restart(self, round_: int, elapsed_ms: int) -> None:
        """Take a time that is known to be the network's, forwards or back."""
        self._begin(round_ + elapsed_ms // self._settings.period_ms, elapsed_ms % self._settings.period_ms)
        self._latest_ms = self.elapsed_ms - 1
        self.starts = self.starts + 1 & 255
        self.heard_round, self._heard_ms = self.round, self.elapsed_ms

    def heard_in(self, round_: int) -> None:
        """Take the start of that round as when the time was last confirmed."""
        self.heard_round, self._heard_ms = round_, 0

    def forget(self) -> None:
        """Count as lost until a frame is heard."""
        self.heard_in(self.round - self.lost_rounds - 1)

    def doubt_ms(self, ahead_ms: int) -> int:
        """How far from the network's this clock may be, now or that much later. It grows until the clock is lost."""
        if not self._ms_a_doubt:
            return 0
        period_ms = self._settings.period_ms
        rounds = min(self.round - self.heard_round, LOST_ROUNDS)
        since_ms = min(rounds * period_ms + self.elapsed_ms - self._heard_ms, LOST_ROUNDS * period_ms)
        return (since_ms + min(ahead_ms, LOST_ROUNDS * period_ms - since_ms)) // self._ms_a_doubt

    def sent(self) -> None:
        slot_ms = self._settings.slot_ms
        self._latest_ms = max(self._latest_ms, self.elapsed_ms)
        self._free_ms = self.elapsed_ms - self.elapsed_ms % slot_ms + slot_ms

    def may_send(self) -> bool:
        """Whether this is such a moment as `next_send_ms` gives, within the exchange."""
        settings, now_ms = self._settings, self.elapsed_ms
        if now_ms % settings.slot_ms > settings.late_ms or not settings.start_ms <= now_ms < settings.deadline_ms:
            return False
        return self.next_send_ms(0) == now_ms

    def next_send_ms(self, earliest_ms: int) -> int:
        """The first moment, from `earliest_ms` and from now, at which a frame would fit a slot of this station."""
        settings = self._settings
        at = max(earliest_ms, self.elapsed_ms, self._free_ms, settings.start_ms)
        if at % settings.slot_ms > settings.late_ms:
            at += settings.slot_ms - at % settings.slot_ms
        since = (at - settings.first_slot * settings.slot_ms) % self.cycle_ms
        return at if since < settings.own_slots * settings.slot_ms else at + self.cycle_ms - since

    def lost(self) -> bool:
        """Whether it is too long since a frame confirmed the time."""
        return self.round - self.heard_round > self.lost_rounds

    def in_heard_slot(self) -> bool:
        return self.elapsed_ms >= self._settings.start_ms

    def next_switch_ms(self) -> int:
        """When `in_heard_slot` may next change."""
        settings = self._settings
        return settings.start_ms if self.elapsed_ms < settings.start_ms else settings.deadline_ms

    def _earliest_ms(self) -> int:
        """To which a frame can set it."""
        return self.elapsed_ms

    def _begin(self, round_: int, elapsed_ms: int) -> None:
        self.round = round_
        self.elapsed_ms = elapsed_ms
        self._latest_ms = -1
        self._free_ms = 0
