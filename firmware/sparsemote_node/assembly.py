"""The parts that a node's settings call for. Each is imported only if it is: on a board, code lives in the heap.

Garbage is collected before each import. Else what stays is strewn over the whole heap, and MicroPython finds no room in
one piece when its table of names has to double.
"""

import gc

from sparsemote_node.link.frames import Link
from sparsemote_node.network.clock import Clock
from sparsemote_node.network.listening import ListenSchedule
from sparsemote_node.network.session import Entropy, Session
from sparsemote_node.network.station import Station
from sparsemote_node.settings import CONSENSUS, DIRECT, FAST, FIELD, PRIOR, SERIES, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sparsemote_node.network.station import Exchange
    from sparsemote_node.solver.problem import Matrix, Problem
    from sparsemote_node.solver.solver import Method, Solver


def build_station(
    settings: Settings, key: bytes, seed: bytes, now_ms: int, wake_ms: int
) -> "tuple[Station, ListenSchedule, Matrix | None]":
    """The station, when it listens, and the moments that its exchange leaves in place of rows, if it does."""
    link, entropy = Link(settings.station, key if settings.authenticate else None, settings.frame_bytes), Entropy(seed)
    _collect()
    if settings.exchange == DIRECT and (settings.call_slots or settings.is_sink):
        from sparsemote_node.exchange.direct.search import build_tree

        station, schedule = build_tree(settings, link, entropy, now_ms, wake_ms)
        return station, schedule, None
    clock = _clock(settings, now_ms)
    exchange, moments = _exchange(settings, clock, entropy.number())
    station = Station(settings, link, clock, exchange, Session(settings, clock, link, entropy))
    return station, ListenSchedule(settings, station, entropy, wake_ms), moments


def _clock(settings: Settings, now_ms: int) -> Clock:
    if settings.exchange == DIRECT:
        from sparsemote_node.exchange.direct.clock import TreeClock

        return TreeClock(settings, now_ms)
    return Clock(settings, now_ms)


def _exchange(settings: Settings, clock: Clock, seed: int) -> "tuple[Exchange, Matrix | None]":
    if settings.exchange == CONSENSUS:
        from sparsemote_node.exchange.consensus.filter import Consensus

        consensus = Consensus(settings, clock, seed)
        return consensus, consensus.moments
    if settings.exchange == DIRECT:
        from sparsemote_node.exchange.direct.reporting import Reporting

        return Reporting(settings, clock, seed), None

    from sparsemote_node.exchange.flood import Flood

    return Flood(settings, clock, seed), None


def build_solver(settings: Settings, moments: "Matrix | None" = None) -> "Solver":
    _collect()
    from sparsemote_node.solver.problem import Problem
    from sparsemote_node.solver.solver import Solver

    most_rows = settings.most_selected * settings.rows
    problem = Problem(most_rows, 0 if moments else most_rows)
    if moments:
        problem.sources = bytearray(settings.nodes + 7 >> 3)
    matrix = moments or _rows(settings, most_rows)
    method = _method(settings, matrix, problem)
    if settings.signal != FIELD and settings.signal != SERIES:
        return Solver(problem, method)

    from sparsemote_node.solver.bases import Cosines, Modes
    from sparsemote_node.solver.sampler import Sampler

    field = settings.signal == FIELD
    basis = Modes(settings.basis, settings.width) if field else Cosines(settings.cosines, settings.shift)
    return Sampler(problem, method, basis, settings.offsets, settings.solver == FAST)


def _rows(settings: Settings, most_rows: int) -> "Matrix":
    _collect()
    if settings.stored_rows:
        from sparsemote_node.solver.stored import Stored

        return Stored(settings.basis, settings.width, most_rows)

    from sparsemote_node.solver.signs import Signs

    return Signs(settings.width, most_rows, settings.matrix_seed)


def _method(settings: Settings, matrix: "Matrix", problem: "Problem") -> "Method":
    _collect()
    if settings.solver == FAST:
        from sparsemote_node.solver.arithmetic import FixedFast

        return FixedFast(matrix, problem)
    if settings.solver == PRIOR:
        from sparsemote_node.solver.prior import FixedPrior

        return FixedPrior(matrix, problem, settings.log_ridges, settings.log_noise)

    from sparsemote_node.solver.variational import FixedVariational

    return FixedVariational(matrix, problem, 0)


def _collect() -> None:
    if hasattr(gc, "mem_free"):  # on CPython a collection takes a quarter of a second
        gc.collect()
