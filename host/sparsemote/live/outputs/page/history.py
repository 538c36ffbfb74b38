"""A node's history, of any length, in a few hundred points that keep its extremes.

A round is stored whole, so a year of one node would cost a year of them all. Instead the rounds are read once, and each
block of them keeps, for each node and quantity, where its least and its greatest estimate were. When the blocks run
out, pairs of them are merged, so their memory stays the same however long the sink runs.
"""

import math
from dataclasses import dataclass
from threading import Lock

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.live.archive import Archive
from sparsemote.live.state import Round

MOST_WHOLE = 600  # rounds, that are shown with none left out
_SPANS = 150  # of a longer stretch: each gives its first round, its least and its greatest
_MOST_BLOCKS = 1024
_MOST_ENTRIES = 2**20  # blocks times cells


@dataclass(frozen=True)
class Stretch:
    numbers: Indices  # of the rounds to show, in order
    of: int  # how many rounds they stand for
    keeps_extremes: bool  # not until all of those have been read once


class History:
    """A cell is a place in a round's estimates. One thread calls `advance`, and any may call `stretch`."""

    def __init__(self, archive: Archive, cells: int) -> None:
        self._archive, self._cells, self._lock = archive, cells, Lock()
        blocks = 2 * int(np.clip(_MOST_ENTRIES // cells, _SPANS, _MOST_BLOCKS) // 2)
        # [block, side, cell]: the least estimate and minus the greatest, and the numbers of their rounds
        self._least = np.full((blocks, 2, cells), np.inf)
        self._numbers = np.zeros((blocks, 2, cells), np.int32)
        self._length = 1  # of a block, in rounds
        self.done = 0  # rounds

    def advance(self) -> bool:
        """Take in the next round, if there is one. Reading just one lets the radio's thread run in between."""
        if self.done >= self._archive.count:
            return False
        values = np.array(self.round(self.done + 1).estimates[: self._cells], float)
        with self._lock:
            if self.done == self._length * len(self._least):
                self._merge()
            block, sides = self.done // self._length, np.array([values, -values])
            self.done += 1
            beyond = sides < self._least[block]
            self._least[block][beyond], self._numbers[block][beyond] = sides[beyond], self.done
        return True

    def round(self, number: int) -> Round:
        [found] = self._archive.rounds(number - 1, number)
        return found

    def stretch(self, cell: int, after: int, until: int) -> Stretch:
        """Of the rounds after the first number, up to and with the second."""
        if until - after <= MOST_WHOLE:
            return Stretch(np.arange(after + 1, until + 1), until - after, True)
        with self._lock:
            length, done = self._length, self.done
            first, end = math.ceil(after / length), min(until, done) // length
            least, numbers = self._least[first:end, :, cell].copy(), self._numbers[first:end, :, cell].copy()
        kept = [*np.linspace(after + 1, until, _SPANS).astype(int)]
        for span in np.array_split(np.arange(len(least)), _SPANS):
            kept += _extremes(least[span], numbers[span])
        # No whole block covers the two ends, so they are read now. Just after the start, one may be too long for that.
        head = min(first * length, until)
        ends = [(after, head), (max(end * length, head), until)]
        readable = [(start, stop) for start, stop in ends if stop - start <= max(MOST_WHOLE, 2 * length)]
        for start, stop in readable:
            values = np.array([self.round(number).estimates[cell] for number in range(start + 1, stop + 1)], float)
            places = np.arange(start + 1, stop + 1)
            kept += _extremes(np.column_stack([values, -values]), np.column_stack([places, places]))
        return Stretch(np.unique(kept), until - after, readable == ends)

    def _merge(self) -> None:
        half, later = len(self._least) // 2, self._least[1::2] < self._least[::2]
        for table in (self._least, self._numbers):
            table[:half] = np.where(later, table[1::2], table[::2])
        self._least[half:] = np.inf
        self._length *= 2


def _extremes(sides: Floats, numbers: np.ndarray[tuple[int, ...], np.dtype[np.integer]]) -> list[int]:
    """The number beside the least known value of each column."""
    known = np.where(np.isnan(sides), np.inf, sides)
    return [int(numbers[known[:, side].argmin(), side]) for side in (0, 1) if np.isfinite(known[:, side]).any()]
