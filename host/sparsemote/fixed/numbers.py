"""From floats to the firmware's integers. `sparsemote_node.solver` gives the formats."""

import math
from array import array

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.fixed.kernels import compile_kernels
from sparsemote_node.link.words import LARGEST_READING, NO_READING, WORD_BYTES
from sparsemote_node.solver.signs import Signs
from sparsemote_node.solver.solver import FRACTION_BITS

RESULT_STEPS = 2.0**-FRACTION_BITS
_PEAK_BITS = 18  # of 23: a reading may be 32 times the largest expected before it saturates


def step_for(peak: float) -> float:
    """A sensor step that resolves readings of up to `peak` finely and leaves them room. It is a power of two."""
    return math.ldexp(1.0, max(math.frexp(peak)[1] - _PEAK_BITS, -1022))


def to_steps(readings: Floats, step: float | Floats) -> Indices:
    """Whole sensor steps. A reading that is missing or would saturate becomes NO_READING, never a clipped number."""
    with np.errstate(over="ignore"):
        steps = np.rint(readings / step)
    return np.where(np.abs(steps) <= LARGEST_READING, steps, NO_READING).astype(np.intp)


def to_words(values: Indices) -> bytes:
    """Signed 24-bit words, little-endian."""
    return values.astype("<i4").view(np.uint8).reshape(-1, 4)[:, :WORD_BYTES].tobytes()


def to_entries(matrix: Floats) -> tuple["array[int]", Floats]:
    """The matrix as `Stored` holds it, in Q15, and what each column was divided by."""
    counts = np.abs(matrix, dtype=np.float64)
    peaks = counts.max(axis=0)
    peaks[peaks == 0] = 1.0
    np.divide(matrix, peaks, out=counts)  # in place: fresh memory costs more than the arithmetic
    counts *= 32767
    np.rint(counts, out=counts)
    counts += 32768
    return array("H", counts.astype(np.uint16).tobytes()), peaks * (32768 / 32767)


def to_log(value: float) -> int:
    return round(math.log2(value) * 65536)


def seeded_signs(seed: int, rows: int, width: int) -> Floats:
    """The first rows of the matrix of +-1 that the nodes make from this seed, by the nodes' own generator."""
    compile_kernels()
    signs = Signs(width, rows, seed)
    signs.generate(array("H", range(rows)), rows)
    planes = np.frombuffer(signs.bits, np.uint8).reshape(-1, width)
    return 1.0 - 2.0 * np.unpackbits(planes, axis=0, count=rows, bitorder="little")
