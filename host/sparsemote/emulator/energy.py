"""The meter: the time that each node spends in each state, and what the power model charges its battery for that."""

import math

import numpy as np

from sparsemote.arrays import Floats
from sparsemote.hardware.power import Activity, Joules, PowerModel
from sparsemote.selection.lifetime import ROUNDING

# What a node is doing between two events: by `listening + 2 * computing`, for which the board is awake, or deep sleep.
_STATES = (
    Activity(powered_ms=1),
    Activity(powered_ms=1, awake_ms=1, radio_ms=1),
    Activity(powered_ms=1, awake_ms=1, computing_ms=1),
    Activity(powered_ms=1, awake_ms=1, radio_ms=1, computing_ms=1),
    Activity(powered_ms=1, deep_ms=1),
)
_DEEP_SLEEP = 4
# What comes on top of that, by its place in this table.
SENDING, RECEIVING, DOZING, CONVERTING, ROUND, REPORT, WAKE, WAITING = range(len(_STATES), len(_STATES) + 8)
_ITEMS = (
    *_STATES,
    Activity(sending_ms=1),
    Activity(receiving_ms=1),
    Activity(awake_ms=1, radio_ms=1),
    Activity(converting_ms=1),
    Activity(rounds=1),
    Activity(reports=1),
    Activity(wakes=1),
    Activity(awake_ms=1),
)


class Meter:
    """A node dies the moment that it cannot pay. Methods that charge one say whether it lives."""

    def __init__(self, power: PowerModel) -> None:
        nodes = len(power.volts)
        self.alive = [True] * nodes
        self.received_ms = [0] * nodes  # of frames that each has heard, for which it pays when it next settles
        self._power = power
        self._left_j: list[float] = [math.inf] * nodes
        if power.battery_j is not None:
            self._left_j = (power.battery_j * (1 + ROUNDING)).tolist()
        self._prices_j: list[list[float]] = np.array([power.total_j(item) for item in _ITEMS]).T.tolist()
        self._amounts = [[0.0] * len(_ITEMS) for _ in range(nodes)]
        self._state, self._since_ms = [0] * nodes, [0] * nodes

    @property
    def left_j(self) -> Floats:
        return np.array(self._left_j)

    @property
    def activity(self) -> Activity:
        """Of each node so far."""
        return Activity(*(np.array(self._amounts) @ np.array(_ITEMS)).T)

    def a_round(self, period_ms: int) -> Joules:
        """Each node's mean joules in a round for which it had power."""
        did = self.activity
        rounds = np.maximum(did.powered_ms / period_ms, 1e-9)
        return {use: spent / rounds for use, spent in self._power.joules(did).items()}

    def pay(self, node: int, item: int, amount: float) -> bool:
        if not self.alive[node]:
            return False
        joules, left_j = amount * self._prices_j[node][item], self._left_j[node]
        if joules > left_j:
            self.alive[node], self._left_j[node] = False, 0
            self._amounts[node][item] += amount * left_j / joules
            return False
        self._left_j[node] = left_j - joules
        self._amounts[node][item] += amount
        return True

    def settle(self, node: int, now_ms: int) -> bool:
        """Pay for the time up to now. Call it before anything that the node does."""
        if received_ms := self.received_ms[node]:
            self.received_ms[node] = 0
            self.pay(node, RECEIVING, received_ms)
        passed_ms, self._since_ms[node] = now_ms - self._since_ms[node], now_ms
        return self.pay(node, self._state[node], passed_ms) if passed_ms else self.alive[node]

    def power_on(self, node: int, now_ms: int, listening: bool) -> None:
        self._since_ms[node], self._state[node] = now_ms, int(listening)

    def sleep_deeply(self, node: int) -> None:
        self._state[node] = _DEEP_SLEEP

    def switch(self, node: int, listening: int, computing: int) -> None:
        if self._state[node] & 1 > listening:
            self.pay(node, DOZING, self._power.modem.doze_ms)
        self._state[node] = listening + 2 * computing
