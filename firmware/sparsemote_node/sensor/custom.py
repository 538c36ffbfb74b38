"""The user's own code, which is flashed as the module `user`. What it raises is printed, and the node goes on."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sparsemote_node.solver.solver import Solver


class Custom:
    """See `Sensor`."""

    def __init__(self) -> None:
        import user  # type: ignore[import-not-found]

        self._user = user

    def start(self) -> int:
        return self._number(-1) or 0 if hasattr(self._user, "start") else 0

    def read(self, row: int) -> "int | None":
        return self._number(row)

    def give_result(self, round_: int, solver: "Solver", complete: bool) -> None:
        if hasattr(self._user, "on_result"):
            entries = []
            for i in range(solver.count):  # a comprehension's closure would allocate in every call
                entries.append((solver.index(i), solver.values[i], solver.deviations[i]))
            try:
                self._user.on_result(round_, entries, complete and solver.converged)
            except Exception as error:
                sys.print_exception(error)

    def _number(self, row: int) -> "int | None":
        """From the user's `read`, or for row -1 from `start`."""
        try:
            value: Any = self._user.start() if row < 0 else self._user.read(row)
        except Exception as error:
            sys.print_exception(error)
            return None
        if value is None or isinstance(value, int):
            return value
        print("sparsemote: expected a whole number or None from the user's code, not", value)
        return None
