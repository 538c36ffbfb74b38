"""`recover`: one sparse reconstruction, in floating point or by the firmware's own solver."""

from array import array
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sparsemote.arrays import Floats, finite
from sparsemote.errors import InputError
from sparsemote.fixed.kernels import compile_kernels
from sparsemote.fixed.numbers import RESULT_STEPS, step_for, to_entries, to_steps
from sparsemote.reference.em import solve_em
from sparsemote.reference.fast import solve_fast
from sparsemote.reference.omp import solve_omp
from sparsemote.reference.posterior import Posterior
from sparsemote.reference.scrutiny import Recovery, Solvers, scrutinized
from sparsemote.reference.variational import solve_variational
from sparsemote_node.solver.arithmetic import FixedFast
from sparsemote_node.solver.problem import MOST_ROWS, Problem
from sparsemote_node.solver.solver import Solver
from sparsemote_node.solver.stored import Stored
from sparsemote_node.solver.variational import MOST_WIDTH, FixedVariational

_FLOAT_SOLVERS: dict[str, Callable[[Floats, Floats, int | None], Posterior]] = {
    "fast": lambda matrix, measurements, _: solve_fast(matrix, measurements),
    "variational": solve_variational,
    "em": solve_em,
    "omp": solve_omp,
}
_MOST_FIXED_COLUMNS = {"fast": 65535, "variational": MOST_WIDTH}
_RESOLUTIONS = {"float": 1e-7, "fixed": 7e-5}
_MOST_DENSE_COLUMNS = 4096
_MOST_SWEEPS = 100_000


def recover(
    matrix: ArrayLike,
    measurements: ArrayLike,
    *,
    method: Literal["fast", "variational", "em", "omp"] = "fast",
    arithmetic: Literal["float", "fixed"] = "float",
    sweeps: int | None = None,
) -> Recovery:
    """Find sparse coefficients x such that `measurements` is `matrix @ x` plus noise of unknown variance.

    `arithmetic="fixed"` runs the node's integer solver on the matrix rounded to 16 bits. Neither the scale of the
    measurements nor that of any column matters. Every method stops by itself unless `sweeps` says how many to run.
    Where columns are alike, or a few may hide the rest, the answer is weighed against other sets of columns.
    """
    if method not in _FLOAT_SOLVERS:
        raise InputError(f"method must be one of {', '.join(_FLOAT_SOLVERS)}, not {method!r}")
    if sweeps is not None and method == "fast":
        raise InputError("method 'fast' stops by itself and takes no count of sweeps")
    if sweeps is not None and not (isinstance(sweeps, Integral) and 1 <= sweeps <= _MOST_SWEEPS):
        raise InputError(f"sweeps must be a whole number from 1 to {_MOST_SWEEPS}, not {sweeps!r}")
    if arithmetic not in ("float", "fixed"):
        raise InputError(f"arithmetic must be 'float' or 'fixed', not {arithmetic!r}")
    rows, values = finite("matrix", matrix, 2), finite("measurements", measurements, 1)
    if len(rows) != len(values):
        raise InputError(f"matrix has {len(rows)} rows but there are {len(values)} measurements: each needs one row")
    if method in ("variational", "em") and rows.shape[1] > _MOST_DENSE_COLUMNS:
        raise InputError(f"{method!r} inverts a full matrix each sweep and takes up to {_MOST_DENSE_COLUMNS} columns")
    run = _in_fixed_point if arithmetic == "fixed" else _in_float
    asked, fast = partial(run, method=method, sweeps=sweeps), partial(run, method="fast", sweeps=None)
    solvers = Solvers(asked, fast, _RESOLUTIONS[arithmetic], greedy=method in ("fast", "omp") and sweeps is None)
    with np.errstate(over="ignore", invalid="ignore"):
        result = scrutinized(rows, values, solvers)
    if not np.isfinite(np.concatenate([result.coefficients, result.std, [result.noise_variance]])).all():
        raise InputError("the result is beyond the range of a float: rescale the matrix or the measurements")
    return result


def _in_float(matrix: Floats, measurements: Floats, method: str, sweeps: int | None) -> Recovery:
    posterior = _FLOAT_SOLVERS[method](matrix, measurements, sweeps)
    return Recovery(*posterior.coefficients(), float(np.square(posterior.noise_deviation)), posterior.converged)


def _in_fixed_point(matrix: Floats, measurements: Floats, method: str, sweeps: int | None) -> Recovery:
    rows, width = matrix.shape
    if method not in _MOST_FIXED_COLUMNS:
        raise InputError(f"the node has no {method!r} solver: use arithmetic='float'")
    if rows > MOST_ROWS or width > _MOST_FIXED_COLUMNS[method]:
        limits = f"{MOST_ROWS} rows and {_MOST_FIXED_COLUMNS[method]} columns"
        raise InputError(
            f"{method!r} in fixed point takes up to {limits}, not {rows} and {width}: use arithmetic='float'"
        )
    compile_kernels()
    entries, column_scales = to_entries(matrix)
    step = step_for(float(np.abs(measurements).max()))
    problem = Problem(rows, rows)
    problem.count = rows
    problem.rows[:] = array("H", range(rows))
    problem.values[:] = array("i", to_steps(measurements, step).tolist())
    stored = Stored(entries, width, rows)
    if method == "fast":
        solver = Solver(problem, FixedFast(stored, problem, bounded=False))
    else:
        solver = Solver(problem, FixedVariational(stored, problem, int(sweeps or 0)))
    solver.start()
    while solver.step():
        pass
    active = [solver.index(entry) for entry in range(solver.count)]
    units = step * RESULT_STEPS / column_scales[active]
    coefficients, std = np.zeros((2, width))
    coefficients[active] = units * solver.values[: solver.count]
    std[active] = units * solver.deviations[: solver.count]
    noise_variance = float(np.square(solver.noise_deviation * step * RESULT_STEPS))
    return Recovery(coefficients, std, noise_variance, solver.converged)
