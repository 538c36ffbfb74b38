"""The lock on MicroPython's heap, under which a node works.

With the heap open, MicroPython puts every call frame of more than 11 words there, and searches the heap for room each
time. That doubles the cost of a round. With it locked the frames go on the stack, and any other allocation raises.

So the little that must allocate, which is hashing and joining, opens the heap and then leaves it as it was:

    locked = lock_heap(False)
    ...
    lock_heap(locked)
"""

import sys

if sys.implementation.name == "micropython":
    import micropython

    # Room for the message and the innermost calls of an exception under the lock, unless the port has its own.
    if hasattr(micropython, "alloc_emergency_exception_buf"):
        micropython.alloc_emergency_exception_buf(160)

_locked = False


def lock_heap(locked: bool) -> bool:
    """Return whether it was locked before. Only a board's loop ever begins the locking."""
    global _locked
    if locked == _locked:
        return locked
    _locked = locked
    if locked:
        micropython.heap_lock()
    else:
        micropython.heap_unlock()
    return not locked
