"""The names that viper kernels use, for MicroPython and CPython alike.

MicroPython's compiler acts on the spelling of `@micropython.viper`, `const(...)` and `ptr32` and needs none of these
objects. Under CPython they are inert, except that the decorator lists each kernel for the host's loader.

A kernel gives the same result at 32 bits, at 64 bits and with CPython's unbounded integers. So it lets no value leave
int32, masks what it stores in bytes, and calls no other kernel. Its arguments and its result stay within +-2**30,
where a 32-bit board needs no heap for them.

To write one:

- Take ints and pointers, and return an int. Say in its docstring why no value can leave 32 bits.
- The 64-bit unix port loads a `ptr32` item without its sign. Read a signed one as `item << pad >> pad`, where `pad` is
  PAD. A sum or product that is only stored needs none.
- `ptr16` loads are unsigned, so store a signed entry with 32768 added. Write no literal of 2**30 or more.

Machine code lives in a board's heap, and viper does not optimize. So where size or speed counts:

- Take `pad` as the last argument, since reading the global costs about 130 bytes of code in each kernel.
- Count down with `while count:`, which takes half the instructions of `for`. Test `if a - b:` or `if a >> 31:` in place
  of a comparison.
- Put the two busiest pointers first, as only they get registers.

tools/subset.py rejects what leaves the subset. tests/firmware/test_engines.py replays every kernel's calls on each
engine, and fails for a kernel that no workload calls. `sparsemote.fixed.cortex.profile` counts its instructions.
"""

import sys
from array import array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeAlias, TypeVar

    _Kernel = TypeVar("_Kernel", bound=Callable[..., int])
    ptr8: TypeAlias = bytearray
    ptr16: TypeAlias = array[int]
    ptr32: TypeAlias = array[int]
else:
    ptr8 = bytearray
    ptr16 = ptr32 = array

# A 64-bit MicroPython loads a `ptr32` item without its sign, and `item << pad >> pad` restores it. Elsewhere pad is 0.
PAD = 32 if sys.implementation.name == "micropython" and sys.maxsize >> 31 else 0

KERNELS: "list[Callable[..., int]]" = []


class micropython:
    @staticmethod
    def viper(kernel: "_Kernel") -> "_Kernel":
        KERNELS.append(kernel)
        return kernel


def const(value: int) -> int:
    return value


def words(count: int) -> ptr32:
    """A zeroed buffer of int32."""
    return _zeroed("i", 4, count)


def halfwords(count: int) -> ptr16:
    """A zeroed buffer of uint16. A signed value is stored with 32768 added, since `ptr16` loads are unsigned."""
    return _zeroed("H", 2, count)


def _zeroed(typecode: str, item_bytes: int, count: int) -> "array[int]":
    if sys.implementation.name != "micropython":
        return array(typecode, bytes(item_bytes * count))
    # Made from bytes, the buffer would for a moment take twice its room, which the largest cannot have.
    buffer = array(typecode, range(count))
    for i in range(count):
        buffer[i] = 0
    return buffer


@micropython.viper
def copy(out: ptr8, source: ptr8, at: int, start: int, length: int) -> int:
    """Return where the copy ends. All values are bytes or positions."""
    for i in range(length):
        out[at + i] = source[start + i]
    return at + length
