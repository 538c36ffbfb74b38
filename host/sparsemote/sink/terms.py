"""A tolerance and alarm limits: as the user gives them, and in the sensor steps in which a node keeps them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsemote.arrays import Flags, Floats, Indices
from sparsemote.errors import InputError
from sparsemote.fixed.numbers import to_words
from sparsemote_node.exchange.band import LONGEST_REACH, NO_LIMIT, NO_TOLERANCE
from sparsemote_node.link.words import LARGEST_READING

BELOW, WITHIN, ABOVE = -1, 0, 1
_ROUNDING = 1e-9  # of a float, as a share of the tolerance
_TURN_ROUNDING = 2  # steps that are lost over the turns by which two angles differ, if a turn is no whole number


@dataclass(frozen=True)
class Terms:
    tolerance: float | None
    alarm_below: float | None
    alarm_above: float | None
    step: float
    turn: float | None  # if the readings are angles
    own_step: bool = True  # the sensor's. Otherwise it was chosen to be finer than the logs.

    def __post_init__(self) -> None:
        limits = {"alarm_below": self.alarm_below, "alarm_above": self.alarm_above}
        for key, limit in limits.items():
            if limit is not None and self.turn:
                raise InputError(f"selection.{key} does not apply to directions, which have no below or above")
            if limit is not None and abs(limit) > (most := (LARGEST_READING - 1) * self.step):
                raise InputError(f"selection.{key} is {limit:g}, but readings reach only {most:g} either way")
        if self.tolerance is not None and self.tolerance < (least := (1 + self._lost_steps) * self.step):
            raise InputError(f"selection.tolerance is {self.tolerance:g}, but the sensor can keep none under {least:g}")
        if self.turn and self.turn / self.step > LARGEST_READING:
            raise InputError("a tolerance on directions needs a coarser signal.resolution")

    @property
    def promises(self) -> bool:
        """Not if the quantity is only sent along with others."""
        return any(limit is not None for limit in (self.tolerance, self.alarm_below, self.alarm_above))

    @cached_property
    def reach(self) -> int:
        """Of a band each way. The true reading may lie half a step beyond the rounded one."""
        if self.tolerance is None:
            return NO_TOLERANCE
        return min(math.floor(self.tolerance * (1 + _ROUNDING) / self.step - 0.5) - self._lost_steps, LONGEST_REACH)

    def room(self, half_widths: Floats) -> Floats:
        """How far an estimate may be from the middle of its bounds, and still be within the tolerance of both."""
        return np.maximum((self.tolerance or np.inf) * (1 - _ROUNDING) - half_widths - self.step * self._lost_steps, 0)

    @cached_property
    def turn_steps(self) -> int:
        return round((self.turn or 0) / self.step)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The least and the most steps that raise no alarm. A logged reading that equals a limit must raise none."""
        slack = 1e-6 if self.own_step else 0.5
        return (
            -math.inf if self.alarm_below is None else math.ceil(self.alarm_below / self.step - slack),
            math.inf if self.alarm_above is None else math.floor(self.alarm_above / self.step + slack),
        )

    @cached_property
    def packed(self) -> bytes:
        """As `Band.take_terms` reads them."""
        limits = [NO_LIMIT if math.isinf(limit) else limit for limit in (self.limits[0], self.limits[1] + 1)]
        return to_words(np.array([self.reach, self.turn_steps, *limits]))

    def sides(self, steps: Floats) -> Indices:
        """BELOW, WITHIN or ABOVE."""
        return (steps > self.limits[1]).astype(np.intp) - (steps < self.limits[0])

    def zones(self, sides: Indices) -> tuple[Floats, Floats]:
        """The least and the most steps on each of these sides."""
        least, most = self.limits
        return np.array([-np.inf, least, most + 1])[sides + 1], np.array([least - 1, most, np.inf])[sides + 1]

    def onto(self, sides: Indices, values: Floats) -> Floats:
        """The nearest values that lie on these sides of the limits."""
        below = -np.inf if self.alarm_below is None else self.alarm_below
        above = np.inf if self.alarm_above is None else self.alarm_above
        least, most = (steps * self.step for steps in self.zones(sides))
        return np.where(sides == WITHIN, values.clip(below, above), values.clip(least, most))

    def apart(self, values: Floats, others: Floats) -> Floats:
        distances = np.abs(values - others)
        return np.minimum(distances % self.turn, -distances % self.turn) if self.turn else distances

    def broken(self, estimates: Floats, readings: Floats) -> Flags:
        """Where an estimate is further than the tolerance from its reading, or on the wrong side of a limit."""
        errors, sides = self.apart(estimates, readings), self.sides(np.rint(readings / self.step))
        wrong_side = np.abs(self.onto(sides, estimates) - estimates) > self.step / 2
        return np.asarray(
            (errors > (self.tolerance or np.inf) * (1 + 2 * _ROUNDING)) | (wrong_side & ~np.isnan(readings))
        )

    @property
    def _lost_steps(self) -> int:
        return 0 if math.isclose(self.turn_steps * self.step, self.turn or 0, rel_tol=1e-12) else _TURN_ROUNDING
