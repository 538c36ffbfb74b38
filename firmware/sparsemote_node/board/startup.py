"""From the loader to the node, with a way back to the prompt.

A watchdog cannot be stopped. So Ctrl-C in the grace period, before it starts, simply ends the program. Ctrl-C after
that leaves a marker and resets the board, and the next boot takes the marker away and stays at the prompt.

A wake from deep sleep has no grace period, prints nothing, and is the only start that uses the node's saved state.

Any other start that finds a retained record was a failure: an exception, the watchdog or a brown-out. After a few in a
row the board rests, for twice as long each time, so that a fault does not empty its battery.
"""

import os
import sys
import time

import machine

from sparsemote_node.board.chip import PORT, power_down, woke
from sparsemote_node.board.retained import Retained
from sparsemote_node.heap import lock_heap
from sparsemote_node.settings import DEEP_SLEEP_MS, GRACE_MS
from sparsemote_node.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PRINTING_MS = const(200)
_FREE_RESTARTS = const(2)
_FIRST_REST_MS = const(15_000)
_MOST_DOUBLINGS = const(10)  # to over four hours


def start(home: str, slot: str) -> None:
    kept, rest_ms = Retained(), 0
    if woke():
        left_ms = kept.rest_ms - kept.away_ms()
        if left_ms >= DEEP_SLEEP_MS:  # as on a pyboard: see `Chip.deep_sleep`
            power_down(left_ms)
    else:
        kept.erase()  # so whoever stops it now starts it afresh
        if not wait_for_owner(home, slot):
            return
        kept.state, kept.power_set = b"", False
        if kept.found:
            kept.restarts = min(kept.restarts + 1, _FREE_RESTARTS + 1 + _MOST_DOUBLINGS)
        if kept.restarts > _FREE_RESTARTS:
            rest_ms = _FIRST_REST_MS << kept.restarts - _FREE_RESTARTS - 1
    run_until_reset(home, slot, lambda: _run(slot, kept, rest_ms))


def run_until_reset(home: str, slot: str, program: "Callable[[], None]") -> None:
    try:
        _report_failure(slot, program)
    except KeyboardInterrupt:
        lock_heap(False)
        Retained().erase()
        open(home + "/safe-mode", "w").close()
    finally:
        machine.reset()


def wait_for_owner(home: str, slot: str) -> bool:
    """Return whether to go on."""
    if PORT == "pyboard":
        from sparsemote_node.board.pyboard import hide_drive

        hide_drive()
    if "safe-mode" in os.listdir(home):
        os.remove(home + "/safe-mode")
        print("sparsemote: safe mode. Ctrl-D starts the node.")
        return False
    print("sparsemote: starting", slot, "- Ctrl-C for the prompt")
    time.sleep_ms(GRACE_MS)
    return True


def _run(slot: str, kept: Retained, rest_ms: int) -> None:
    kept.store()  # without the state, which is good for one start
    from sparsemote_node.board.loop import rest, run

    if rest_ms:
        print("sparsemote: it keeps failing, and rests for", rest_ms // 1000, "s")
        rest(slot, kept, rest_ms)
    run(slot, kept)


def _report_failure(slot: str, program: "Callable[[], None]") -> None:
    try:
        program()
    except Exception as error:
        lock_heap(False)
        sys.print_exception(error)
        if "error.txt" not in os.listdir(slot):  # only the first, so that a node that keeps failing wears out no flash
            _keep(error, slot + "/error.txt")
        time.sleep_ms(_PRINTING_MS)


def _keep(error: Exception, path: str) -> None:
    file: Any
    try:
        with open(path, "w") as file:
            sys.print_exception(error, file)
    except OSError:
        pass
