"""Frames that wait for their receivers, so that each node of a large network takes a cycle's frames in one go.

A thousand nodes do not fit the processor's cache, and handing each frame to each in turn takes a third longer.
Waiting changes nothing, since a node acts on others only by sending, and does that only in its own slot. Before that
slot, or its next wake, it goes through what it missed, each thing at its own time.

That rests on knowing when its slot comes. So every clock must be the emulator's, with no drift, reboot or forged frame.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sparsemote_node.settings import Settings

FEWEST_NODES = 400  # for which it pays


class Heard(NamedTuple):
    time_ms: int
    began_ms: int  # from when a receiver must have been on
    data: bytes
    airtime_ms: int


class Inboxes:
    def __init__(self, settings: Sequence[Settings], call_at: Callable[[int, int], None]) -> None:
        """`call_at(time_ms, station)` asks for that station's frames to be taken by then."""
        self._settings, self._call_at = settings, call_at
        self._waiting: list[list[Heard]] = [[] for _ in settings]

    def hold(self, stations: list[int], heard: Heard) -> list[int]:
        """Return those for which the frame cannot wait."""
        urgent, all_waiting = [], self._waiting
        for station in stations:
            if waiting := all_waiting[station]:
                waiting.append(heard)
            elif wait_ms := self._until_slot_ms(self._settings[station], heard.time_ms):
                waiting.append(heard)
                self._call_at(heard.time_ms + wait_ms - 1, station)
            else:
                urgent.append(station)
        return urgent

    def take(self, station: int) -> list[Heard]:
        waiting, self._waiting[station] = self._waiting[station], []
        return waiting

    @staticmethod
    def _until_slot_ms(settings: Settings, now_ms: int) -> int:
        """0 within the slot, and for the sink, which answers at any time."""
        cycle_ms = settings.slots * settings.slot_ms
        since_ms = (now_ms % settings.period_ms - settings.first_slot * settings.slot_ms) % cycle_ms
        return 0 if settings.is_sink or since_ms < settings.own_slots * settings.slot_ms else cycle_ms - since_ms
