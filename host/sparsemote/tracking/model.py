"""How readings relate to the signal: what the sink and the nodes agree on before the first round."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsemote.arrays import Flags, Floats, Indices
from sparsemote.reference.bases import Prior
from sparsemote.reference.fast import solve_fast
from sparsemote.reference.posterior import Posterior, solve_prior, unseen_deviation
from sparsemote.reference.variational import solve_variational
from sparsemote.scenario.schema import FULL_TURNS, Domain
from sparsemote_node.settings import tells_apart
from sparsemote_node.solver.arithmetic import MOST_COLUMNS
from sparsemote_node.solver.sampler import log_flattery

DEVIATIONS_95 = 1.96  # a normal distribution's 95% interval, each way


class Standing(IntEnum):
    """What the sink knows of a node that watches. With any but the first two, the guarantee has lapsed."""

    REPORTED = 0
    QUIET = 1  # so its reading lies in its band
    UNCONFIRMED = 2  # it may have been left without a band
    NO_READING = 3  # it lives, but its sensor gives nothing
    OVERDUE = 4  # it has missed its heartbeat, or has never been heard


@dataclass(frozen=True)
class Estimate:
    values: Floats  # the signal; NaN if there was nothing to estimate it from
    std: Floats
    converged: bool
    standings: Indices | None = None  # a `Standing` for each node, if they watch

    @property
    def lapsed(self) -> Flags | None:
        return None if self.standings is None else self.standings > Standing.QUIET.value


@dataclass(frozen=True)
class Model:
    """A field, of which node i reads row i; or, with a matrix seed, a sparse signal that nodes see projections of.

    A field of several quantities has a model for each, and its rows are each node's quantities in turn.
    """

    nodes: int
    matrix: Floats  # the field's basis, or every node's rows in turn
    offsets: Floats  # a row
    step: float  # what one count of a sensor is worth
    solver: str  # as protocol.solver
    prior: Prior | None = None  # known if there was a history
    matrix_seed: int | None = None
    bounded: bool = False  # the nodes solve too, so `fast` does no more work than they do
    series_basis: Floats | None = None  # if the signal is a series: the matrix is seeded signs times this
    own_solver: Callable[[Floats, Floats], Posterior] | None = None  # the user's, in place of `solver`
    domain: Domain | None = None  # as signal.domain, or as the logs show it
    parts: tuple["Model", ...] = ()  # of several quantities. They then have the step and the domain.
    place: int = 0  # of its quantity, in a node's report

    @property
    def quantities(self) -> tuple["Model", ...]:
        return self.parts or (self,)

    @cached_property
    def steps(self) -> Floats:
        """What one count is worth, for each row."""
        return np.resize([float(part.step) for part in self.quantities], len(self.matrix))

    def readings(self, rows: Indices, steps: Indices) -> Floats:
        """What these rows' counts are worth."""
        return np.multiply(steps, self.steps[rows], dtype=np.float64)

    def columns(self, part: "Model") -> slice:
        """Where that quantity's values lie among all."""
        return slice(part.place, None, len(self.parts)) if self.parts else slice(None)

    @property
    def turn(self) -> float | None:
        """The full turn, if the readings are angles."""
        return FULL_TURNS.get(self.domain)

    @property
    def is_field(self) -> bool:
        return self.matrix_seed is None

    @property
    def is_sparse(self) -> bool:
        """The signal is the coefficients themselves."""
        return not self.is_field and self.series_basis is None

    @property
    def rows_a_node(self) -> int:
        return len(self.matrix) // self.nodes

    @property
    def samples(self) -> int:
        if self.series_basis is not None:
            return len(self.series_basis)
        return len(self.matrix) if self.is_field else int(self.matrix.shape[1])

    @property
    def signal_step(self) -> float:
        """What one count of a node's result is worth. Nodes take a seeded matrix's entries to be +-1."""
        return self.step / abs(float(self.matrix[0, 0])) if self.is_sparse else self.step

    def solve(self, rows: Indices, readings: Floats) -> Posterior:
        matrix, measurements = self.matrix[rows], readings - self.offsets[rows]
        if self.own_solver:
            return self.own_solver(matrix, measurements)
        if self.solver == "prior" and self.prior:
            return solve_prior(matrix, measurements, self.prior.variances, self.prior.noise_variance)
        if self.solver == "variational":
            return solve_variational(matrix, measurements)
        return solve_fast(matrix, measurements, MOST_COLUMNS, self.bounded)

    def estimate(self, rows: Indices, readings: Floats) -> Estimate:
        """The signal in floating point, from the readings of these rows."""
        if not self.can_estimate(len(rows)):
            return self.nothing()
        posterior = self.solve(rows, readings)
        estimate = self.signal(posterior)
        if self.solver == "fast" and not (self.own_solver or self.is_sparse):
            widening = 2 ** (log_flattery(len(rows), len(posterior.active)) / 2**17)
            estimate = replace(estimate, std=widening * estimate.std)
        if self.is_sparse and not tells_apart(len(rows), self.samples):
            estimate = replace(estimate, converged=False)
        return self.with_unseen(estimate, posterior.noise_deviation, len(rows))

    def with_unseen(self, estimate: Estimate, noise_deviation: float, readings: int) -> Estimate:
        """In place of a deviation of 0, put that of what could go unseen: in the noise, or in a sensor's rounding."""
        unseen = max(noise_deviation, self.step / 12**0.5)
        if self.is_sparse:
            unseen = unseen_deviation(unseen, self.samples) / (abs(float(self.matrix[0, 0])) * readings**0.5)
        return replace(estimate, std=np.where(estimate.std == 0, unseen, estimate.std))

    def signal(self, posterior: Posterior) -> Estimate:
        if self.series_basis is not None:  # a projection sums the noise of every sample
            per_sample = replace(posterior, noise_deviation=posterior.noise_deviation / self.samples**0.5)
            return Estimate(*per_sample.readings(self.series_basis), posterior.converged)
        if self.is_sparse:
            return Estimate(*posterior.coefficients(), posterior.converged)
        change, std = posterior.readings(self.matrix)
        return Estimate(self.offsets + change, std, posterior.converged)

    def can_estimate(self, readings: int) -> bool:
        """A prior speaks even with no readings. `fast` needs two, for one coefficient and the noise."""
        return self.solver == "prior" or readings > 1

    def nothing(self) -> Estimate:
        return Estimate(np.full(self.samples, np.nan), np.full(self.samples, np.nan), converged=False)


def of_quantities(parts: Sequence[Model]) -> Model:
    if len(parts) == 1:
        return parts[0]
    nodes, rows = parts[0].nodes, parts[0].nodes * len(parts)
    placed = tuple(replace(part, place=place) for place, part in enumerate(parts))
    return Model(nodes, np.empty((rows, 0)), np.zeros(rows), np.nan, parts[0].solver, parts=placed)


def by_node(each: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """From an array for each quantity, whose last axis is the nodes, to one that has each node's quantities in turn."""
    return np.stack(each, axis=-1).reshape(*each[0].shape[:-1], each[0].shape[-1] * len(each))
