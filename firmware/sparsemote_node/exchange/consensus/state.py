"""What the consensus filter averages: a node's A, B and C (eq. 34), laid out as `Moments` says, cut into fragments.

The first fragments of a step are not averaged. They hold, merged as min, max and bitwise or:

    byte 0    for how many steps no node near has seen a disagreement
    byte 1    8 + the exponent that bounds every node's readings
    then      a bit for each node that takes part, and a bit for each that has readings

B and C follow in 4 bytes a word, and A in 3.
"""

from sparsemote_node.exchange.table import set_bits
from sparsemote_node.link.frames import body_room
from sparsemote_node.settings import Settings
from sparsemote_node.viper import PAD, const, micropython, ptr8, ptr16, ptr32

CALM = const(0)
EXPONENT = const(1)
MEMBERS = const(2)
EXPONENT_BIAS = const(8)
SATURATED = const(0x3FFFFFFF)
WEIGHT_BITS = const(24)


class Fragments:
    """How a step is cut. A frame also holds two sequence numbers and a byte of acknowledgements a neighbour."""

    def __init__(self, settings: Settings) -> None:
        self.room = body_room(settings.frame_bytes, settings.authenticate) - 2 - settings.peers
        self.map_bytes = settings.nodes + 7 >> 3
        self.control_bytes = MEMBERS + 2 * self.map_bytes
        self.narrow_words = settings.width * (settings.width + 1) >> 1
        self.words = self.narrow_words + settings.width + 1
        self.control = -(-self.control_bytes // self.room)
        self.first_narrow = self.control - (-(settings.width + 1) // (self.room // 4))
        self.count = self.first_narrow - (-self.narrow_words // (self.room // 3))
        self.start = self.item_bytes = 0  # of the fragment last located; its start counts bytes

    def locate(self, fragment: int) -> int:
        """Return its length in bytes."""
        start, end = 0, 3 * self.narrow_words
        if fragment >= self.first_narrow:
            size, first = 3, self.first_narrow
        elif fragment >= self.control:
            size, first = 4, self.control
            start, end = end, 4 * self.words - self.narrow_words
        else:
            size, first, end = 1, 0, self.control_bytes
        length = self.room - self.room % size
        start += (fragment - first) * length
        self.start, self.item_bytes = start, size
        return length if start + length < end else end - start


class State:
    def __init__(self, settings: Settings) -> None:
        self.fragments = Fragments(settings)
        self.sums = bytearray(4 * self.fragments.words - self.fragments.narrow_words)
        self.control = bytearray(self.fragments.control_bytes)

    def introduce(self, node: int, has_readings: bool, exponent: int) -> None:
        readers = 8 * (MEMBERS + self.fragments.map_bytes)
        set_bits(self.control, 0, 8 * len(self.control), 0)
        set_bits(self.control, 8 * MEMBERS + node, 8 * MEMBERS + node + 1, 1)
        set_bits(self.control, readers + node, readers + node + 1, 1 if has_readings else 0)
        self.control[EXPONENT] = exponent + EXPONENT_BIAS


@micropython.viper
def own_moments(
    state: ptr8, entries: ptr16, rows: ptr16, values: ptr32, count: int, first_row: int, width: int,
    row_exponent: int, value_exponent: int,
) -> int:  # fmt: skip
    """Eq. 34. The readings are one more column. Every column is shifted to a norm of at most 1 in Q28, which bounds
    each sum, and products are formed from 14-bit halves.
    """
    pad = int(PAD)
    up = 28 - value_exponent if value_exponent < 28 else 0
    down = value_exponent - 28 + up
    up = up if up < 28 else 28  # only readings that are all zero ask for more
    at = 0
    for i in range(width + 1):
        for j in range(i + 1):
            total = 0
            for place in range(count):
                start = (first_row + rows[place]) * width
                value = values[place] << pad >> pad << up >> down
                a = entries[start + i] - 32768 << (28 - row_exponent) if i < width else value
                b = entries[start + j] - 32768 << (28 - row_exponent) if j < width else value
                total += (a >> 14) * (b >> 14) + ((a >> 14) * (b & 0x3FFF) + (a & 0x3FFF) * (b >> 14) + 0x3000 >> 14)
            total = total + 32 >> 6 if i < width else total
            for _ in range(3 if i < width else 4):
                state[at] = total & 255
                total >>= 8
                at += 1
    return 0


@micropython.viper
def flow(
    state: ptr8, theirs: ptr8, ours: ptr8, at: int, our_at: int, start: int, count: int, size: int, weight: int
) -> int:
    """state += weight * (theirs - ours). The size of the flow is rounded, so the neighbour loses what this node gains.
    Return the largest disagreement, in words of A, or SATURATED.

    Words are read as 24 or 30 bits and the weight is at most 1 in Q24, so a flow has 30 bits. A word that leaves the
    range of the wire, which only negative weights can cause, is reported.
    """
    sign = 0x80 if size == 3 else 0x20
    limit = sign << (8 * size - 8)
    strength = -weight if weight < 0 else weight
    peak = 0
    for _ in range(count):
        start += size
        at += size
        our_at += size
        gap = ((theirs[at - 1] & (2 * sign - 1)) ^ sign) - ((ours[our_at - 1] & (2 * sign - 1)) ^ sign)
        value = (state[start - 1] ^ 128) - 128
        for byte in range(2, size + 1):
            value = value << 8 | state[start - byte]
            gap = (gap << 8) + theirs[at - byte] - ours[our_at - byte]
        distance = -gap if gap < 0 else gap
        if distance > peak:
            peak = distance
        high = distance >> 15
        low = distance & 0x7FFF
        moved = high * (strength & 0x7FFF) + low * (strength >> 15) + (low * (strength & 0x7FFF) >> 15) + 256 >> 9
        moved += high * (strength >> 15) << 6
        value += -moved if (gap ^ weight) < 0 else moved
        if value >= limit or value < -limit:
            return SATURATED
        for byte in range(start - size, start):
            state[byte] = value & 255
            value >>= 8
    return peak if size == 3 else peak >> 6


@micropython.viper
def merge(control: ptr8, theirs: ptr8, at: int, start: int, count: int) -> int:
    """All values are bytes."""
    for i in range(start, start + count):
        byte = theirs[at + i - start]
        if i >= MEMBERS:
            control[i] = control[i] | byte
        elif (i == CALM and byte < control[i]) or (i == EXPONENT and byte > control[i]):
            control[i] = byte
    return 0
