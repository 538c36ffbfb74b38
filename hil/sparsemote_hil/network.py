"""A scenario's nodes on one emulated channel, wherever each of them runs."""

import time
from collections.abc import Callable, Iterator

from sparsemote.emulator.remote import NodeResult, Port, RemoteNode, SerialLine, State
from sparsemote.emulator.run import start_emulator
from sparsemote.emulator.setup import Setup
from sparsemote.fixed.kernels import compile_kernels

IN_PROCESS = "this process"


class _TimedNode(RemoteNode):
    def __init__(self, port: Port) -> None:
        super().__init__(SerialLine(port).ask)
        self.solves_s: list[float] = []
        self._computing = False

    def air(self, tick: int) -> State:
        began_s = time.perf_counter()
        state = super().air(tick)
        self._time(state, began_s)
        return state

    def hear(self, tick: int, heard: bytes) -> State | None:
        began_s = time.perf_counter()
        if state := super().hear(tick, heard):
            self._time(state, began_s)
        return state

    def _time(self, state: State, began_s: float) -> None:
        if state.computing and not self._computing:
            self.solves_s.append(0)
        if state.computing or self._computing:
            self.solves_s[-1] += time.perf_counter() - began_s
        self._computing = bool(state.computing)


class Network:
    def __init__(self, setup: Setup, places: list[str], ports: list[Port], restart: Callable[[int], Port]) -> None:
        compile_kernels()
        self.setup = setup
        self.places = places  # where each station runs
        self.remote = [station for station, place in enumerate(places) if place != IN_PROCESS]
        self.emulator = start_emulator(setup, ports)
        self.emulator.nodes[:] = self._nodes = [_TimedNode(port) for port in ports]
        # Each step runs a round, and gives every node's result of it.
        self.rounds: Iterator[list[NodeResult | None]] = (
            outcome.results for outcome in self.emulator.rounds(setup.world.inputs())
        )
        self._restart = restart

    @property
    def trace(self) -> bytes:
        """Every transmission so far, as pcapng."""
        return bytes(self.emulator.capture.data)

    def free_heap(self, station: int) -> int:
        """In bytes, after a collection; 0 in this process."""
        return self._nodes[station].free_heap() or 0

    def solves_s(self, station: int) -> list[float]:
        """Each solve since its boot, by this computer's clock. The round trips of the solver's steps are included."""
        return self._nodes[station].solves_s

    def reboot(self, station: int) -> None:
        """Between rounds. A board takes a hard reset. The node knows no session then, and has to join."""
        emulator = self.emulator
        emulator.nodes[station] = self._nodes[station] = _TimedNode(self._restart(station))
        emulator.boot(station)
