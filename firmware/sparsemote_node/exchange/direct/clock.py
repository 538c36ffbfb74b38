"""The network's time at a station of a tree.

Most of its nodes only listen, and could not pull the others along. So within a round a node takes the time from its
parent alone, whose frame may also set it back, by no more than its clock can have drifted.
"""

from sparsemote_node.exchange.table import has_bit
from sparsemote_node.network.clock import Clock
from sparsemote_node.settings import Settings
from sparsemote_node.viper import const, micropython, ptr8

ANYONE = const(-1)


class TreeClock(Clock):
    def __init__(self, settings: Settings, now_ms: int) -> None:
        super().__init__(settings, now_ms)
        # The exchange and its route keep these up to date.
        self.source = settings.parent  # whose time it takes
        self.hears_all_until_ms = 0  # until then it listens in every slot,
        self.heard_slots = bytearray(settings.heard_slots)  # then in these
        self.hears_children_until_ms = settings.deadline_ms  # until then,
        self.parent_slots = bytearray(len(self.heard_slots))  # and in the end in these

    def heard(self, sender: int, round_: int, sent_ms: int, size: int) -> bool:
        if sender == self.source or self.source == ANYONE or round_ > self.round:
            return Clock.heard(self, sender, round_, sent_ms, size)  # with `super`, so many arguments would take heap
        self._latest_ms = sent_ms
        if self._settings.is_sink:
            self.heard_round = round_
        return False

    def latest_slot(self) -> int:
        """Of the frame that has just been heard."""
        return self._latest_ms // self._settings.slot_ms % self._settings.slots

    def drifted_ms(self) -> int:
        """As `doubt_ms`, by the end of this round, for a clock that may be long lost. It is at most half a period."""
        settings = self._settings
        rounds = min(self.round + 1 - self.heard_round, (settings.period_ms >> 1) // max(1, settings.drift_ms))
        return rounds * settings.drift_ms

    def in_heard_slot(self) -> bool:
        slot = self.elapsed_ms // self._settings.slot_ms % self._settings.slots
        heard = self.elapsed_ms < self.hears_all_until_ms or has_bit(self._wanted_slots(), slot)
        return heard and super().in_heard_slot()

    def next_switch_ms(self) -> int:
        settings = self._settings
        if self.elapsed_ms < settings.start_ms:
            return settings.start_ms
        if self.elapsed_ms < self.hears_all_until_ms:
            return self.hears_all_until_ms
        slot = self.elapsed_ms // settings.slot_ms
        alike = _slots_alike(self._wanted_slots(), slot % settings.slots, settings.slots)
        return (slot + alike) * settings.slot_ms if alike < settings.slots else settings.deadline_ms

    def _wanted_slots(self) -> bytearray:
        return self.heard_slots if self.elapsed_ms < self.hears_children_until_ms else self.parent_slots

    def _earliest_ms(self) -> int:
        if self._settings.is_sink:
            return self.elapsed_ms
        return max(0, self.elapsed_ms - (self.drifted_ms() if self.lost() else self.doubt_ms(0)))


@micropython.viper
def _slots_alike(bitmap: ptr8, slot: int, slots: int) -> int:
    """How many slots in a row, from this one and round the cycle, have its bit. There are at most 4096."""
    bit = bitmap[slot >> 3] >> (slot & 7) & 1
    alike = 0
    while alike < slots and bitmap[slot >> 3] >> (slot & 7) & 1 == bit:
        alike += 1
        slot = slot + 1 if slot + 1 < slots else 0
    return alike
