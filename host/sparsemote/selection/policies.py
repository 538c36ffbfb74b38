"""The rules by which a sink chooses each round's nodes, and the two searches that lower the field's variance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from sparsemote.arrays import Flags, Floats, Indices
from sparsemote.selection.covariance import Covariance, Modal, scaled, square_root
from sparsemote.selection.problem import largest
from sparsemote.selection.search import force, grow_by_modes, search
from sparsemote.selection.select import Selection, Solver, select_nodes

NO_NODES: Indices = np.empty(0, np.intp)
_LEAST_NOISE = 1e-7  # of the field's whole variance
# The greedy pass subtracts terms as large as the square of their ratio. With less noise, rounding would choose the
# nodes, and a plan would depend on the number of BLAS threads.
_LEAST_SEARCH_NOISE = 1e-5
_MOST_SWAPS = 24
_TOLERANCE = 1e-2


class Belief:
    """The coming round's field, less its mean, is the basis times independent coefficients. Readings add noise."""

    def __init__(self, basis: Floats, variances: Floats, noise_variance: float, due: Indices = NO_NODES) -> None:
        self.basis = basis  # a row for each node
        self.variances = variances  # of the coefficients
        self.noise_variance = noise_variance
        self.due = due  # to be read if they can be, most urgent first
        self.by_covariance = False  # it was made by `of`

    @classmethod
    def of(cls, covariance: Covariance, noise_variance: float, due: Indices = NO_NODES) -> "Belief":
        """From the nodes' covariance. The built-in policies need no more, so a basis is found only on demand."""
        belief = cls.__new__(cls)
        belief.covariance, belief.noise_variance, belief.due, belief.by_covariance = (
            covariance,
            noise_variance,
            due,
            True,
        )
        return belief

    @cached_property
    def basis(self) -> Floats:
        return square_root(self.covariance)

    @cached_property
    def variances(self) -> Floats:
        return np.ones(self.basis.shape[1])

    @cached_property
    def covariance(self) -> Covariance:
        root = self.basis * np.sqrt(self.variances)
        return root @ root.T

    def without(self, nodes: Flags) -> "Belief":
        """These nodes are not due, and teach nothing."""
        due = self.due[~nodes[self.due]]
        if self.by_covariance:
            return Belief.of(scaled(self.covariance, np.where(nodes, 0.0, 1.0)), self.noise_variance, due)
        basis = self.basis * np.repeat(~nodes, len(self.basis) // len(nodes))[:, None]
        return Belief(basis, self.variances, self.noise_variance, due)


@dataclass(frozen=True)
class Outlook:
    """What the sink knows before a round."""

    belief: Belief
    able: Flags  # the nodes that may be asked
    energy_j: Floats | None  # before anything is paid for this round; None without batteries
    round: int = 0  # counted from 0
    cost_j: Floats | None = None  # the extra of a report; None without batteries
    idle_j: Floats | None = None  # of any round
    positions: Floats | None = None  # a row of x and y for each node, if they are known


class Policy(Protocol):
    def select(self, outlook: Outlook, count: int) -> Indices:
        """`count` different nodes, all of them able. There are at least that many.

        A user's own policy may return more or fewer.
        """


class RandomPolicy:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def select(self, outlook: Outlook, count: int) -> Indices:
        return self._rng.choice(np.flatnonzero(outlook.able), count, replace=False)


class RoundRobinPolicy:
    """The nodes in their given order, going on from where the last round stopped."""

    def __init__(self) -> None:
        self._next = 0

    def select(self, outlook: Outlook, count: int) -> Indices:
        able = outlook.able.nonzero()[0]
        chosen = able.take(able.searchsorted(self._next) + np.arange(min(count, len(able))), mode="wrap")
        self._next = int(chosen[-1]) + 1
        return chosen


class FullestPolicy:
    """The nodes with the most joules left, whatever they tell. It is a baseline."""

    def select(self, outlook: Outlook, count: int) -> Indices:
        assert outlook.energy_j is not None
        return largest(np.where(outlook.able, outlook.energy_j, -np.inf), count)


class SdpPolicy:
    """Problem (22): the least variance, from nodes that hold the share `threshold` of the able nodes' energy.

    As batteries even out, a threshold that could be met may no longer be. Then the richest nodes report.
    """

    def __init__(self, threshold: float | None = None, solver: Solver = "newton", required: Indices = NO_NODES) -> None:
        self._threshold = threshold
        self.solver = solver
        self._required = required
        self._weights: Floats | None = None

    def select(self, outlook: Outlook, count: int) -> Indices:
        belief, able = outlook.belief, outlook.able
        asked = request(able, count, *self.energy_shares(outlook.energy_j, able, count), self._required, belief.due)
        # With a mode for each node the relaxation spreads its weight thinly, and is a slower start than a greedy pass
        # and no better.
        if self.solver == "newton" and (belief.by_covariance or len(belief.variances) >= len(able)):
            return by_search(belief, asked, np.zeros(len(able)))
        selection = by_relaxation(belief, asked, self.solver, self._weights)
        self._weights = selection.weights
        return selection.nodes

    def energy_shares(self, energy_j: Floats | None, able: Flags, count: int) -> tuple[Floats, float]:
        """Each node's share of the able nodes' energy, and what the shares of a round's nodes must add up to."""
        if energy_j is None or energy_j[able].max() <= 0:
            return able / np.count_nonzero(able), 0.0
        energy = able * np.maximum(energy_j, 0)
        return energy / energy.sum(), count / able.sum() if self._threshold is None else self._threshold


class Requiring:
    """The required nodes, while they are able, and the rest by a policy that knows nothing of them."""

    def __init__(self, policy: Policy, required: Indices) -> None:
        self._policy = policy
        self._required = required

    def select(self, outlook: Outlook, count: int) -> Indices:
        if not len(self._required):
            return self._policy.select(outlook, count)
        first = self._required[outlook.able[self._required]][:count]
        if len(first) == count:
            return first
        others = outlook.able.copy()
        others[first] = False
        return np.concatenate([first, self._policy.select(replace(outlook, able=others), count - len(first))])


class Request(NamedTuple):
    """So many `places` for the `order`ed nodes. The `forced` ones have one, and the shares must reach the threshold."""

    order: Indices  # the nodes that may be chosen, by descending share. The fields below count along it.
    shares: Floats
    threshold: float
    forced: Indices
    places: int


def request(allowed: Flags, count: int, shares: Floats, threshold: float, required: Indices, due: Indices) -> Request:
    """The threshold gives way to the required nodes, and the due nodes to the threshold."""
    order = allowed.nonzero()[0]
    order = order[(-shares[order]).argsort(kind="stable")]
    shares = shares[order]
    forced, threshold = force(order, len(allowed), shares, float(threshold), count, required, due)
    return Request(order, shares, threshold, forced, count)


def by_search(belief: Belief, asked: Request, prices: Floats) -> Indices:
    """A greedy pass, then exchanges. A node's price counts against the logarithm of the variance."""
    if belief.by_covariance:
        return by_covariance(belief.covariance, belief.noise_variance, asked, prices)
    if len(asked.forced) == asked.places:
        return asked.order[asked.forced]
    field = _in_noise_units(belief, _LEAST_SEARCH_NOISE)
    root = field[asked.order]
    p = root @ root.T
    square = len(root) == len(field) <= 2 * field.shape[1]  # then Q is P squared, and that is the cheaper way to it
    q = p @ p.T if square else root @ (field.T @ field) @ root.T
    return _search(p, q, float(np.vdot(field, field)) or 1.0, asked, prices)


def by_covariance(covariance: Covariance, noise_variance: float, asked: Request, prices: Floats) -> Indices:
    """The same search, from the covariance of a tracker's errors.

    In a large field it makes no exchanges. And since other readings would soon have told of the modes, while a node's
    own error stays until it is read, that counts for as many rounds as a rotation has.
    """
    if len(asked.forced) == asked.places or len(asked.order) == asked.places:
        return asked.order[asked.forced] if len(asked.forced) == asked.places else asked.order
    variance, order = float(covariance.trace()), asked.order
    unit = max(noise_variance, _LEAST_SEARCH_NOISE * variance)
    if isinstance(covariance, Modal):
        modes = covariance.modes / unit**0.5
        gram = modes.T @ modes * (asked.places / len(modes))
        columns, own = np.ascontiguousarray(modes[order].T), covariance.own[order] / unit
        return order[grow_by_modes(columns, gram, own, variance / unit or 1.0, prices[order], *asked[1:])]
    rows = covariance.take(order, 0) / unit
    return _search(rows.take(order, 1), rows @ rows.T, variance / unit or 1.0, asked, prices)


def _search(p: Floats, q: Floats, variance: float, asked: Request, prices: Floats) -> Indices:
    return asked.order[search(p, q, variance, prices[asked.order], *asked[1:], _MOST_SWAPS)]


def by_relaxation(belief: Belief, asked: Request, solver: Solver, start: Floats | None) -> Selection:
    """Problem (22)."""
    field, variances = principal_components(belief)
    energy = np.zeros(len(field))
    energy[asked.order] = asked.shares
    return select_nodes(
        field / np.sqrt(variances),
        1 / variances,
        1.0,
        asked.places,
        energy=energy,
        threshold=asked.threshold,
        solver=solver,
        required=asked.order[asked.forced],
        forbidden=np.delete(np.arange(len(field)), asked.order),
        start=start,
        tolerance=_TOLERANCE,
    )


def principal_components(belief: Belief) -> tuple[Floats, Floats]:
    """And their variances, in units of the noise. Their error is the field's, whatever the belief's basis."""
    field = _in_noise_units(belief, _LEAST_NOISE)
    variances, turn = np.linalg.eigh(field.T @ field)
    return field @ turn, np.maximum(variances, 1e-12)


def _in_noise_units(belief: Belief, least_noise: float) -> Floats:
    field = belief.basis * np.sqrt(belief.variances)
    field /= np.sqrt(max(belief.noise_variance, least_noise * float(np.vdot(field, field))) or 1.0)
    return field
