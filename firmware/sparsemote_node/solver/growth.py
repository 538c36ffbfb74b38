"""The kernels that add a row to the factor. `factor` gives the formulas and the bounds."""

from sparsemote_node.viper import micropython, ptr32


@micropython.viper
def new_row(rows: ptr32, projected: ptr32, whitened: ptr32, left: ptr32, ridge: ptr32, size: int, pad: int) -> int:
    """Write R's next row and entry of RB; 0 if a bound is broken.

    p comes from a root of 27 bits and a quotient, digit by digit, whose remainders stay under 2**30. An entry of R'l is
    under sqrt(8192), as l has a norm of at most 1.
    """
    square = left[0] + ridge[size]
    remainder = square >> 30
    root = 0
    digits = 27
    while digits:
        digits -= 1
        root <<= 1
        if remainder > root << 1:
            remainder -= (root << 1) + 1
            root += 1
        remainder = square >> 28 & 3 | remainder << 2
        square = (square & 0xFFFFFFF) << 2
    remainder = 1 << 20
    if root <= remainder:
        return 0
    pivot = 0
    while digits - 29:
        digits += 1
        remainder <<= 1
        pivot <<= 1
        if remainder >= root:
            remainder -= root
            pivot += 1

    start = size * (size + 1) >> 1
    room = (255 << 15) - (pivot >> 8)
    total = left[1] << pad >> pad
    bits = 23  # RB's entry comes first and stays under 1 in Q23; R's stay under 64 in Q16
    column = size
    while column + 1:
        row = size
        at = start + column
        while row - column:
            at -= row
            row -= 1
            a = rows[at] << pad >> pad
            b = projected[row] << pad >> pad
            total -= ((a & 0x7FFF) * (b >> 15) + (b & 0x7FFF) * (a >> 15) + 0x6000 >> 15) + (a >> 15) * (b >> 15)
        a = total >> 15
        total &= 0x7FFF
        b = pivot & 0x7FFF
        low = (total * b >> 15) + a * b + (pivot >> 15) * total
        high = (pivot >> 15) * a + (low >> 15)
        a = high >> 31 ^ high
        if a >> bits:
            return 0
        room -= (a + 2 >> 1) * (23 - bits)
        rows[start + column] = (low >> 8 & 127) + (high << 7)
        column -= 1
        total = 0
        bits = 22
    whitened[size] = rows[start + size]
    rows[start + size] = pivot
    return -room >> 31


@micropython.viper
def accumulate(
    rows: ptr32, variance: ptr32, mean: ptr32, whitened: ptr32, first: int, last: int, sign: int, pad: int
) -> int:
    """Add or take off rows' shares of the variances (each 2**28 at most) and means (2**29); 0 if a bound is broken."""
    peak = reach = 0
    while last - first:
        i = last
        last -= 1
        start = i * last >> 1
        b = whitened[last] << pad >> pad
        reach = 0
        while i:
            i -= 1
            low = rows[start + i]
            high = low << pad >> pad + 15
            low &= 0x7FFF
            total = ((high * low + 0x3000 >> 14) + high * high) * sign + variance[i]
            variance[i] = total
            peak |= total
            total = ((b & 0x7FFF) * high + (b >> 15) * low + 0x6000 >> 15) + (b >> 15) * high
            total = total * sign + mean[i] << pad >> pad
            mean[i] = total
            reach += ((total >> 31 ^ total) >> 9) + 1
    return (peak >> 29 | reach >> 21) - 1 >> 31
