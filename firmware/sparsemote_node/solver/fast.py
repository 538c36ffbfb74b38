"""The schedule of the `fast` solver: sparse Bayesian learning on an active set of columns.

It holds no number. An arithmetic object owns them all, so this one schedule drives the node's integers and the host's
floats alike. A column's significance z is its squared coefficient over that coefficient's variance.

1. Grow with a low threshold, which admits false columns but does not stall. Until the fit is good, ridges damp them.
2. Remove the weakest column again and again, and go back to the set with the best evidence.
3. Prune and grow with a threshold that noise rarely passes.

That is all, if the answer looks right. If it does not, the search is likely stuck on a wrong set, so:

4. Explore: refill the whole set again and again, and let each column's products with the residuals build up until it
   displaces another. Then do 2 and 3 once more, in which the first answer stands unless the evidence has improved.

Last, each coefficient gets the prior that the readings give it, as a ridge.

A node's solve is *bounded*, since its battery pays for a signal that is not sparse in every round. It counts its work,
gives up step 1 sooner, and explores only while it can afford to. If that leaves the answer in doubt, or the work runs
out altogether, it has not converged.
"""

from sparsemote_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Protocol

    class Arithmetic(Protocol):
        blocked: bool  # since the last shortlist, a significant column could not be admitted

        def size(self) -> int:
            """How many columns are active."""

        def shortlist(self) -> int:
            """Rank the inactive columns by their match with the residual; return how many were listed."""

        def admit(self, rank: int, threshold: int) -> bool:
            """Activate the listed column, without a ridge, if its z passes the threshold and there is room for it.

            The noise, and the z of the active columns, stay as they are until `refresh`.
            """

        def refresh(self) -> None: ...

        def reestimate(self) -> None:
            """Set each ridge to the noise variance over the squared coefficient, as if z were LEAST_Z at least."""

        def remove_weakest(self, below: int) -> int:
            """Deactivate the column with the least z, if that is under `below`; return its position, or else -1."""

        def count_above(self, threshold: int) -> int: ...

        def explains(self, column_bits: int) -> bool:
            """Whether the fit gains FIT_BITS, and so many more for each column, over calling everything noise."""

        def note_evidence(self, first: bool) -> None:
            """Remember this active set if its evidence is the best since `first`. A column costs CHOICE_BITS."""

        def restore_best(self) -> None:
            """Go back to the remembered columns, without ridges."""

        def explore(self, first: bool) -> int:
            """Refill the active set, without ridges; return how many of its first columns stayed, or -1 if it cannot.

            The other winners follow those, in the order of their claims.

            A column's pressure keeps 7/8 of itself and gains the residual's product with the column at norm 1. An
            active column claims that plus its signed sqrt(z v). The largest claims win. `first` starts from nothing.
            """


# A search that has failed still gains about 22 bits a column, by picking what happens to fit. A true one gains more.
COLUMN_BITS = const(26)
_DOUBT_BITS = const(34)  # below this, the few largest columns of a hard problem can pass for a noisy signal
FIT_BITS = const(36)
CHOICE_BITS = const(12)  # with less, false columns vouch for each other; with more, a series loses weak true ones
INDEPENDENCE_BITS = const(9)  # a column is admitted only if 2**-9 of its energy lies outside the active ones
LEAST_Z = const(3)

_PASSES = const(24)
_TURNS = const(128)  # of exploring; nine in ten of those that succeed take under half as many
_PATIENCE = const(2)
_ADMITS_A_STEP = const(4)
SURE = const(6)  # with fewer strong columns than this, they may be an offset that hides the rest of the signal

_REFILLS = const(52)  # a bounded solve may do as much work as so many refills of a full set,
_LEAST_COLUMNS = const(32)  # or of a set this large
_RESERVE = const(4)  # of those, for what follows the exploring
_TURNS_A_REFILL = const(7)  # so many turns cost as much in ranking their columns alone
_STALLED = const(4)  # passes with no more strong columns, after which a bounded solve stops growing
_LOST = const(3)  # the same, while its fit is bad
_HINT = const(2)  # a weak column whose z is this far past the final threshold hints at more that are hidden
_STEP_WORK = const(2200)  # a node's pass of its loop, and a `refresh`
_NONE, _DONE = 1 << 16, 1 << 17  # beyond any position


def capacity(rows: int, width: int) -> int:
    """The most columns that `rows` readings can support."""
    return width if width < rows else min(rows - 1, max(1, 4 * rows // 9)) if rows else 0


def shortlist_length(columns: int) -> int:
    """How many columns a pass tries, given the capacity. It admits up to half of them."""
    return max(8, columns // 4)


def most_steps(columns: int) -> int:
    """A bound on the steps of a solve, given the capacity: a pass admits, and later removes, half a shortlist."""
    return 3 * _PASSES * (shortlist_length(columns) + 3) + 3 * columns + _TURNS + 8


def _work(size: int) -> int:
    """Of building the factor for so many columns, in wide multiply-adds. The lesser terms stand for all the rest."""
    return size * (size * (size + 36) + 750) // 3


class FastSchedule:
    def __init__(self, arithmetic: "Arithmetic", width: int, columns: int, bounded: bool) -> None:
        """`columns` is the most that the arithmetic can hold."""
        self.converged = False  # the search ended by itself, with room to spare, on a fit that noise would not give
        self._arithmetic = arithmetic
        self._refill = _work(max(columns, _LEAST_COLUMNS)) if bounded else 0
        self._left = 0  # of a bounded solve's work
        bits = 0
        while width - 1 >> bits:
            bits += 1
        # Made once: a generator allocates when it is created, not when it is resumed.
        self._steps = self._solves(arithmetic, 4 + 11 * bits // 8, bounded)  # about 2 ln(width) + 4

    def step(self) -> bool:
        """Do a piece of work. False at the end of a solve, after which the next one can begin."""
        first = next(self._steps)
        if self._refill:
            size = self._arithmetic.size()
            self._left -= _STEP_WORK + _work(size) - _work(min(first, size))
        return first != _DONE

    def finish(self) -> None:
        """All of a solve's steps at once."""
        if self._refill:
            while self.step():
                pass
        else:
            for first in self._steps:
                if first == _DONE:
                    break

    def _solves(self, arithmetic: "Arithmetic", keep: int, bounded: bool) -> "Iterator[int]":
        """After each piece of work, yield the position from which it worked out the factor anew, or as much."""
        while True:
            self._left, reserve = _REFILLS * self._refill, _RESERVE * self._refill
            needed_bits = COLUMN_BITS
            for stage in range(3):
                if stage == 2:
                    if self.converged and arithmetic.explains(_DOUBT_BITS):
                        break
                    arithmetic.note_evidence(True)
                    for turn in range(_TURNS):
                        if self._left < reserve:
                            needed_bits = _DOUBT_BITS
                            break
                        if (position := arithmetic.explore(turn == 0)) < 0:
                            break
                        self._left -= self._refill // _TURNS_A_REFILL
                        yield position
                        if arithmetic.explains(_DOUBT_BITS):
                            break
                if stage:
                    arithmetic.note_evidence(stage == 1)
                    # No evidence is gained by losing a strong column.
                    while self._left >= 0 and (position := arithmetic.remove_weakest(4 * keep)) >= 0:
                        arithmetic.note_evidence(False)
                        yield position
                    arithmetic.restore_best()
                    yield 0
                threshold = keep if stage else LEAST_Z
                strong = idle = 0
                added = 1
                for _ in range(_PASSES):
                    while self._left >= 0 and (position := arithmetic.remove_weakest(threshold)) >= 0:
                        yield position
                    if self._left < 0:
                        break
                    listed = arithmetic.shortlist()
                    yield max(0, arithmetic.size() - (listed >> 1))
                    added = 0
                    for rank in range(listed):
                        if 2 * added < listed and arithmetic.admit(rank, threshold):
                            added += 1
                            if not added % _ADMITS_A_STEP:
                                yield arithmetic.size() - _ADMITS_A_STEP
                    if not added:
                        break
                    arithmetic.refresh()
                    position = arithmetic.size() - added % _ADMITS_A_STEP
                    if stage == 0:
                        found = arithmetic.count_above(4 * keep)
                        idle = 0 if found > strong else idle + 1
                        strong = max(found, strong) if bounded else found
                        if bounded and idle >= (_STALLED if arithmetic.explains(COLUMN_BITS) else _LOST):
                            break
                        sure = found >= SURE or (
                            bounded and idle >= _PATIENCE and 0 < found == arithmetic.count_above(keep + _HINT)
                        )
                        if not (idle and sure and arithmetic.explains(COLUMN_BITS)):
                            arithmetic.reestimate()
                            position = 0
                        elif idle >= _PATIENCE:
                            break
                    yield position
                self.converged = not added and not arithmetic.blocked and arithmetic.explains(needed_bits)
            yield _NONE
            arithmetic.reestimate()
            yield _DONE
