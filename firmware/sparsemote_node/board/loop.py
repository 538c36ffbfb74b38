"""The adapter that runs the node on a board, between its chip, its radio and its sensor.

settings.bin holds the settings image, the network's key, and then the wiring as JSON. Nothing is ever written.

When the node rests for long enough, the loop saves it and ends in a deep sleep. The next loop restores it, and leaves
the radio alone until the node wants to listen.

The heap is locked while the node works, and open for the drivers and the user's code. It is not locked at all where
that code has callbacks, which may run at any moment, or in a star, whose few passes are mostly hashing. Nor is it after
two failures in a row, in case the lock was their cause.
"""

import json

import machine

from sparsemote_node.board.chip import (
    BARE_WIRING,
    KEEPS_STATE,
    LONGEST_WAIT_MS,
    WATCHDOG_MS,
    Chip,
    now_ms,
    random_seed,
    reset_cause,
)
from sparsemote_node.board.retained import Retained, rtc_ms
from sparsemote_node.heap import lock_heap
from sparsemote_node.link.cipher import KEY_BYTES
from sparsemote_node.link.words import LARGEST_READING, NO_READING, WORD_BYTES, write_word
from sparsemote_node.node import Node
from sparsemote_node.radio import build_radio
from sparsemote_node.sensor import build_sensor
from sparsemote_node.settings import DEEP_SLEEP_MS, STAR, TICK_MASK, Settings, read_settings
from sparsemote_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_GOOD_STRETCH_MS = const(3_600_000)  # after which earlier failures are forgotten, as they are after a whole wake


def run(slot: str, kept: Retained) -> None:
    """Never returns."""
    settings, key, wiring = read_slot(slot)
    loop = Loop(settings, key, wiring, Chip(wiring, machine.WDT(timeout=WATCHDOG_MS).feed), kept)
    began_ms = now_ms()
    while True:
        loop.serve()
        loop.follow()
        if kept.restarts and now_ms() - began_ms & TICK_MASK > _GOOD_STRETCH_MS:
            kept.restarts = 0
            kept.store()


def rest(slot: str, kept: Retained, wait_ms: int) -> None:
    """After failures. It returns unless the sleep is a deep one."""
    try:
        wiring = read_slot(slot)[2]
        chip = Chip(wiring, lambda: None)
        build_radio(wiring).sleep()
    except Exception:  # which is the failure, and has been reported
        chip = Chip(BARE_WIRING, lambda: None)
    if KEEPS_STATE and chip.may_deep_sleep():
        kept.store(b"", rtc_ms(), wait_ms)
        chip.deep_sleep(wait_ms)
    chip.sleep(now_ms(), wait_ms)


def read_slot(slot: str) -> "tuple[Settings, bytes, dict[str, Any]]":
    with open(slot + "/settings.bin", "rb") as file:
        return read_settings(file), file.read(KEY_BYTES), json.loads(file.read())


class Loop:
    def __init__(self, settings: Settings, key: bytes, wiring: "dict[str, Any]", chip: Chip, kept: Retained) -> None:
        self.chip, self._wiring, self._kept = chip, wiring, kept
        self.radio: Any = None
        self._restored = False
        if KEEPS_STATE and kept.state:
            self.node = Node(settings, key, b"", now_ms(), wiring["wake_ms"], 0)
            self.node.advance(now_ms())
            self._restored = self.node.restore(kept.state, kept.away_ms())
        if not self._restored:
            seed = random_seed()
            self._build_radio()
            self.node = Node(settings, key, seed, now_ms(), wiring["wake_ms"], reset_cause())
        self._served_ms = 0  # the tick that the node was last told
        self.sensor = build_sensor(wiring, settings.sample_words())
        self.readings = bytearray(WORD_BYTES * self.node.readings)
        self._heard = bytearray(max(64, settings.frame_bytes))
        self._sent = False  # in the last `serve`, which on a packet radio took as long as the packet
        self._locks = settings.exchange != STAR and not wiring.get("callbacks", wiring["code"]) and kept.restarts < 2
        self._handed_round = -1
        self._user = None
        if wiring["code"]:
            from sparsemote_node.sensor.custom import Custom

            self._user = Custom()

    def serve(self) -> None:
        """Let the node do what is due."""
        node = self.node
        self.chip.feed_watchdog()
        length = self.radio.receive(self._heard) if self.radio else 0
        self._served_ms = now_ms()  # which must not be earlier than the bytes
        lock_heap(self._locks)
        node.advance(self._served_ms)
        if length:
            node.receive(self._heard, 0, length)
        length = node.work()
        lock_heap(False)
        self._sent = length > 0
        if length:
            self.radio.send(node.wire, length)
        if self._user and node.solver:
            peer: Any = node.role
            if not node.solver.busy and peer.solved_round != self._handed_round:
                self._handed_round = peer.solved_round
                self._user.give_result(peer.solved_round, node.solver, peer.complete)

    def follow(self) -> None:
        """Do as the node's outputs say."""
        node = self.node
        if self._sent or (node.listening and self._wake_radio()):
            return
        if node.wanted_sample >= 0:
            self._sense()
        elif node.listening:
            self.radio.wait(min(node.idle_ms, LONGEST_WAIT_MS))
        elif KEEPS_STATE and node.resting and node.idle_ms >= DEEP_SLEEP_MS and self.chip.may_deep_sleep():
            self._deep_sleep()
        else:
            self.nap(node.idle_ms)

    def nap(self, wait_ms: int) -> None:
        began_ms = now_ms()
        if self.radio:
            self.radio.sleep()
        self.chip.sleep(began_ms, wait_ms)

    def read_sensor(self) -> None:
        """Into `readings`."""
        for row in range(self.node.readings):
            steps = self.sensor.read(row)
            if steps is None or abs(steps) > LARGEST_READING:
                steps = NO_READING
            write_word(self.readings, WORD_BYTES * row, steps)

    def _build_radio(self) -> None:
        self._wiring["power_set"] = self._kept.power_set
        self.radio = build_radio(self._wiring)

    def _wake_radio(self) -> bool:
        """Return whether that took time."""
        took_time = not self.radio
        if took_time:
            self._build_radio()
        while self.radio.wake():
            self.chip.feed_watchdog()
            took_time = True
        return took_time

    def _deep_sleep(self) -> None:
        kept, idle_ms = self._kept, self.node.idle_ms
        if self.radio:
            self.radio.sleep()
            kept.power_set = getattr(self.radio, "may_send", False)
        if self._restored:
            kept.restarts = 0
        state = self.node.save()
        passed_ms = now_ms() - self._served_ms & TICK_MASK
        kept.store(state, rtc_ms() - passed_ms & TICK_MASK, idle_ms)
        self.chip.deep_sleep(max(1, idle_ms - passed_ms))

    def _sense(self) -> None:
        node = self.node
        wait_ms = 0 if node.converted else self.sensor.start()
        if wait_ms > 0:
            node.advance(now_ms())
            node.await_sensor(wait_ms)
        else:
            self.read_sensor()
            battery_mv = self.chip.battery_mv()
            lock_heap(self._locks)
            node.put_sample(self.readings, 0, battery_mv)
            lock_heap(False)
