"""The relaxation, by a primal-dual interior-point method with Mehrotra's corrector.

It minimizes the objective's logarithm, which is convex too, has the same solution, and has no scale. The margins of the
inequalities (to each limit of w, and the energy to spare) lie in one vector, and their prices in another.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from sparsemote.arrays import Floats
from sparsemote.selection.problem import Moments, Problem, Relaxation

_MOST_STEPS = 100
_BOLD_STEPS = 20  # bold steps can go round in a circle, where the objective bends sharply near a weight of 0
_MOST_DRIFT = 1e-7  # of the weights' sum, which exact steps would keep
_DAMPING = 1e-6  # of the mean slope: where nodes are alike the Hessian is singular, and steps would lose their digits
_TO_BOUNDS = 0.999  # the most of the way to them that a step goes
_CLEARANCE = 0.003  # of a warm start from the bounds
_Solve = Callable[[Floats], Floats]


def relax_by_newton(problem: Problem, start: Floats | None, tolerance: float) -> Relaxation:
    """Steps until the lower bound is within `tolerance` of the objective, as a share of it."""
    nodes, count = len(problem.rows), problem.count
    # The energy constraint as wealth . w >= 0, at a scale of 1. One that every set meets becomes 1 >= 0.
    wealth = problem.shares - problem.threshold / count
    binding = problem.cheapest(wealth) < 0
    unit = float(np.linalg.norm(wealth)) if binding else np.inf
    wealth = wealth / unit if binding else np.full(nodes, 1 / count)
    least, most = np.full(nodes, problem.least), np.full(nodes, problem.most)
    weights = least + (most - least) * (count - least.sum()) / (most - least).sum()
    if start is not None:
        weights = _near(start, count)
    spare = max(wealth @ weights, 0.3 if start is None else _CLEARANCE)
    margins = np.concatenate([weights - least, most - weights, [spare]])
    prices = np.empty(0)
    sides = np.ones((3, nodes))  # of each step's equations: the sum, the gradient and the wealth
    sides[2] = wealth
    best, best_objective, bound = weights, np.inf, 0.0
    for steps in range(_MOST_STEPS):
        weights = least + margins[:nodes]
        if abs(weights.sum() - count) > _MOST_DRIFT * count:
            break
        moments = problem.moments(weights)
        objective, gradient = moments.objective, moments.gradient()
        price = prices[-1] if len(prices) else 0.0
        bound = max(bound, problem.lower_bound(weights, objective, gradient, price * objective / unit))
        spare = wealth @ weights
        # A shortfall of energy passes for none if it is slight, and if what it buys is slight too.
        merit = objective if -spare * max(100, price) < tolerance else np.inf
        if merit <= best_objective:
            best, best_objective = weights, merit
        if best_objective - bound <= tolerance * objective:
            break
        sides[1] = gradient / objective
        if not len(prices):
            prices = (-sides[1] @ weights / nodes + 1e-30) / margins
            prices = 0.3 * prices if start is None else _CLEARANCE * prices + _prices_at(weights, sides)
        step = _step(moments, sides, margins, prices, spare - margins[-1], bold=steps < _BOLD_STEPS)
        if step is None:
            break
        margins, prices = step
    return Relaxation(np.minimum(best, most), bound)


def _near(start: Floats, count: int) -> Floats:
    """Weights that sum to `count`, near the start and clear of 0 and 1."""
    nodes, total = len(start), start.sum()
    fitted = start * count / total if total >= count else 1 - (1 - start) * (nodes - count) / (nodes - total)
    return np.asarray((1 - _CLEARANCE) * fitted + _CLEARANCE * count / nodes)


def _prices_at(weights: Floats, sides: Floats) -> Floats:
    """The prices that would make these weights the solution: the gradient less the constraints is 0 at fractions."""
    fractions, constraints = weights * (1 - weights), sides[::2]
    multipliers = np.linalg.lstsq(constraints.T * fractions[:, None], sides[1] * fractions)[0]
    left = sides[1] - multipliers @ constraints
    return np.asarray(np.maximum(np.concatenate([left, -left, multipliers[1:]]), 0))


def _step(
    moments: Moments, sides: Floats, margins: Floats, prices: Floats, residual: float, bold: bool
) -> tuple[Floats, Floats] | None:
    """The next margins and prices, or None when rounding errors leave no direction to go in."""
    nodes = sides.shape[1]
    stiffness = prices / margins
    solve = _factor(moments, stiffness[:nodes] + stiffness[nodes:-1] - _DAMPING * sides[1].dot(sides[0]) / nodes)
    if solve is None:
        return None
    # The three sides border the Hessian: the sum is fixed, the logarithm takes off the gradient's outer product, and
    # the energy constraint adds the wealth's.
    solved = solve(sides.T)
    corner = sides.dot(solved)
    corner[1, 1] -= 1
    corner[2, 2] += 1 / stiffness[-1]
    corner, pivots, failed = lapack.dgetrf(corner)
    if failed:
        return None

    def direction(pull: Floats, free: Floats) -> tuple[Floats, Floats]:
        """`pull` is where the prices would go if the margins stood still, and `free` solves for it without borders."""
        right = sides.dot(free)
        right[2] += residual - pull[-1] / stiffness[-1]
        multipliers = lapack.dgetrs(corner, pivots, right)[0]
        move = free - solved.dot(multipliers)
        moves = np.concatenate([move, -move, [(pull[-1] + multipliers[2]) / stiffness[-1]]])
        return moves, pull - prices - stiffness * moves

    moves, changes = direction(np.zeros(len(margins)), -solved[:, 1])
    reached = (margins + _reach(margins, moves) * moves) @ (prices + _reach(prices, changes) * changes)
    gap = margins.dot(prices)
    centring, share = max(float(reached / gap) ** 3, 1e-4 if bold else 0.3), _TO_BOUNDS if bold else 0.7
    pull = (centring * gap / len(margins) - bold * moves * changes) / margins
    moves, changes = direction(pull, solve(pull[:nodes] - pull[nodes:-1]) - solved[:, 1])
    margins = margins + _reach(margins, moves, share) * moves
    return (margins, prices + _reach(prices, changes, share) * changes) if margins.min() > 0 else None


def _reach(values: Floats, moves: Floats, share: float = 1.0) -> float:
    """The longest step, up to 1, that takes no more than the share off any value."""
    ratios = moves / values
    return 1 / max(1.0, -float(ratios[ratios.argmin()]) / share)


def _factor(moments: Moments, diagonal: Floats) -> _Solve | None:
    """Solves with the Hessian over the objective, plus a diagonal."""
    nodes, modes = moments.root.shape
    if modes * (modes + 1) > nodes:
        hessian = moments.root @ moments.root.T
        hessian *= moments.spread @ moments.spread.T
        hessian *= 2 / moments.objective
        hessian.ravel()[:: nodes + 1] += diagonal
        factor, failed = lapack.dpotrf(hessian.T, lower=True, overwrite_a=True, clean=False)
        return None if failed else lambda right: lapack.dpotrs(factor, right, lower=True)[0]

    # With few modes the Hessian is T T', a column of T for each pair of modes, and Woodbury's identity applies.
    strengths, turn = np.linalg.eigh(moments.mixing @ moments.mixing.T)
    turned, (first, second) = moments.root @ turn, np.triu_indices(modes)
    sizes = np.maximum(strengths[first] + strengths[second], 0) * np.where(first == second, 1, 2) / moments.objective
    scales = diagonal**-0.5
    thin = (turned * scales[:, None])[:, first]
    thin *= turned[:, second]
    thin *= np.sqrt(sizes)
    core, failed = lapack.dpotrf(thin.T @ thin + np.eye(len(sizes)))

    def solve(right: Floats) -> Floats:
        scaled = (right.T * scales).T
        answer = scaled - thin @ lapack.dpotrs(core, thin.T @ scaled)[0]
        # The subtraction cancels at nodes with fractional weights. One refinement brings the digits back.
        error = scaled - answer - thin @ (thin.T @ answer)
        answer += error - thin @ lapack.dpotrs(core, thin.T @ error)[0]
        return np.asarray((answer.T * scales).T)

    return None if failed else solve
