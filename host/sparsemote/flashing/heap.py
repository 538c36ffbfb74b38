"""The free heap that a node needs to boot and run.

The constants were fitted to the least heap in which a 32-bit MicroPython ran nodes of each exchange and solver, which
they give to within 0.5 KB. docs/evidence/figures.md has some of those measurements.
"""

from collections.abc import Mapping

from sparsemote.fixed.memory import node_heap_bytes
from sparsemote.fixed.mpy import read_native
from sparsemote.flashing.bundle import BUNDLE
from sparsemote.flashing.firmware import CODE_OUTSIDE_HEAP
from sparsemote_node.settings import STAR, Settings

_BYTES_A_BYTE = 1.3  # of the bundle's bytecode: with its functions, classes and globals
_BYTES_A_USERS_BYTE = 2.5  # whose functions may be small and whose names are long
_BYTES_A_WIRING_BYTE = 3  # of JSON: its objects, and the drivers that they stand for
_FIXED_BYTES = 6200  # the loader, the UART's buffers, the ciphers, and a frame's garbage
_MARGIN_BYTES = 1300
_UNTIDY_BYTES = 3000  # in a star, whose nodes collect no garbage while they start
_BUILT_IN_NAMES = 90  # at least so many of a bundle's are in MicroPython's own flash
_BYTES_A_NAME, _FIRST_POOL = 7, 20  # each pool of names is twice the size of the last


def heap_needed(settings: Settings, files: Mapping[str, bytes], wiring_bytes: int, architecture: str) -> int:
    """`files` are the slot's. What the user's code allocates as it runs is not known, and is left out."""
    total, names = _FIXED_BYTES + _MARGIN_BYTES + _BYTES_A_WIRING_BYTE * wiring_bytes + node_heap_bytes(settings), 0
    total += _UNTIDY_BYTES if settings.exchange == STAR else 0
    for name, data in files.items():
        if name.endswith(".mpy"):
            module = read_native(data)
            machine_code = sum(map(len, module.functions))
            total += round((len(data) - machine_code) * (_BYTES_A_BYTE if name == BUNDLE else _BYTES_A_USERS_BYTE))
            total += 0 if architecture in CODE_OUTSIDE_HEAP else machine_code
            names += len(module.names)
    room = _FIRST_POOL
    while room < names - _BUILT_IN_NAMES:
        room = 2 * room + _FIRST_POOL
    return total + _BYTES_A_NAME * room
