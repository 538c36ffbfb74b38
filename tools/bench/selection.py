"""Times and errors of node selection, on fresh seeds: python -m tools.bench.selection [SEED]"""

import resource
from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from sparsemote.arrays import Floats, Indices
from sparsemote.emulator.signals import sparse_field
from sparsemote.papers.selection.settings import Settings
from sparsemote.papers.selection.trial import draw_budget
from sparsemote.reference.acoustics import scatter
from sparsemote.reference.bases import fourier_basis
from sparsemote.selection.build import make_policy, promised_rounds
from sparsemote.selection.lifetime import Budget
from sparsemote.selection.policies import Belief, Outlook, Policy, SdpPolicy
from sparsemote.selection.select import Selection, Solver, select_nodes
from sparsemote.tracking.model import Model
from sparsemote.tracking.pooled import Pooled
from tools.bench.figures import Row, record
from tools.bench.measure import fresh_seed, timed

NOISE_VARIANCE = 0.01


class Case:
    """Precisions over six orders of magnitude, and a threshold that the average set misses by a quarter."""

    def __init__(self, rng: np.random.Generator, nodes: int, modes: int, count: int) -> None:
        self.basis, self.precisions = np.linalg.qr(rng.normal(size=(nodes, modes)))[0], 10 ** rng.uniform(-3, 3, modes)
        energy = rng.uniform(1, 10, nodes)
        self.shares, self.count = energy / energy.sum(), count
        self.threshold = min(1.25 * count / nodes, 0.97 * float(np.sort(self.shares)[-count:].sum()))

    def solve(self, solver: Solver = "newton") -> Selection:
        model = self.basis, self.precisions, NOISE_VARIANCE, self.count
        return select_nodes(*model, energy=self.shares, threshold=self.threshold, solver=solver)

    def objective(self, weights: Floats) -> float:
        information = self.basis.T * weights @ self.basis / NOISE_VARIANCE + np.diag(self.precisions)
        return float(np.linalg.inv(information).trace())

    def of_set(self, nodes: Indices) -> float:
        """Infinite if the set breaks the constraint."""
        if self.shares[nodes].sum() < self.threshold - 2e-12:
            return np.inf
        return self.objective(np.isin(np.arange(len(self.basis)), nodes).astype(float))

    def gap(self, selection: Selection) -> float:
        return 1 - selection.lower_bound / self.objective(selection.weights)


def sizes(rng: np.random.Generator) -> None:
    Case(rng, 16, 16, 6).solve()
    for nodes, modes, count in (4096, 16, 100), (1024, 1024, 400):
        case = Case(rng, nodes, modes, count)
        selection, seconds = timed(case.solve)
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{nodes} nodes, {modes} modes: {seconds:.2f} s, gap {case.gap(selection):.0e}, process {peak_mb:.0f} MB")


def against_cvxpy(rng: np.random.Generator) -> None:
    Case(rng, 16, 16, 6).solve("cvxpy")
    rows = []
    for case in [Case(rng, 64, 64, 25) for _ in range(10)]:
        (ours, our_s), (theirs, their_s) = timed(case.solve, 10), timed(partial(case.solve, "cvxpy"))
        apart = abs(case.objective(theirs.weights) / case.objective(ours.weights) - 1)
        rows.append([1000 * our_s, 1000 * their_s, their_s / our_s, apart, case.gap(ours)])
    our_ms, their_ms, ratio, _, _ = np.median(rows, axis=0)
    print(f"25 of 64: newton {our_ms:.2f} ms, cvxpy {their_ms:.0f} ms, {ratio:.0f}x (least {np.min(rows, 0)[2]:.0f}x)")
    print("  at worst the relaxed objectives are {:.0e} apart and the gap is {:.0e}".format(*np.max(rows, axis=0)[3:]))


def rounding(rng: np.random.Generator) -> Iterator[Row]:
    for nodes, count, brute_force in (64, 25, False), (16, 4, True):
        rows = []
        for case in [Case(rng, nodes, int(modes), count) for modes in rng.integers(2, nodes + 1, 100)]:
            selection = case.solve()
            sets = combinations(range(nodes), count) if brute_force else ()
            best = min((case.of_set(np.array(nodes)) for nodes in sets), default=np.nan)
            rows.append([case.of_set(selection.nodes), case.of_set(np.argsort(-selection.weights)[:count]), best])
        ours, top, least = np.array(rows).T
        yield {
            "nodes": f"{count} of {nodes}",
            "breaks the constraint": f"{np.isinf(ours).sum()} ({np.isinf(top).sum()})",
            "worse than theirs": int(np.sum(ours > top * (1 + 1e-9))),
            "median over the optimum": np.median(ours / least),
            "worst": np.max(ours / least),
        }


def smooth(places: Floats) -> Belief:
    variances, basis = np.linalg.eigh(np.exp(-0.5 * (cdist(places, places) / 250) ** 2))
    return Belief(basis, np.maximum(variances, 1e-9), NOISE_VARIANCE)


def expected_error(belief: Belief, nodes: Indices) -> float:
    covariance = belief.basis * belief.variances @ belief.basis.T
    among = covariance[np.ix_(nodes, nodes)] + NOISE_VARIANCE * np.eye(len(nodes))
    return float(
        np.sqrt(1 - np.vdot(covariance[nodes], np.linalg.solve(among, covariance[nodes])) / covariance.trace())
    )


def live(policy: Policy, budget: Budget, belief: Belief) -> list[float]:
    """The error of each round that all nodes pay for."""
    energy_j, errors = budget.battery_j, list[float]()
    while True:
        nodes = policy.select(Outlook(belief, np.ones(len(energy_j), bool), energy_j), 25)
        energy_j = energy_j - budget.idle_j
        energy_j[nodes] -= budget.cost_j[nodes]
        if energy_j.min() < 0:
            return errors
        errors.append(expected_error(belief, nodes))


def lifetimes(rng: np.random.Generator) -> None:
    layouts = [draw_budget(Settings(), int(seed)) for seed in rng.integers(2**32, size=10)]
    randoms = [live(make_policy("random", rng=rng, count=25), budget, smooth(places)) for places, budget in layouts]
    for share in 0.5, 0.9, 1.0:
        rows = []
        for (places, budget), random in zip(layouts, randoms, strict=True):
            policy = make_policy("lifetime", rng=rng, budget=budget, count=25, lifetime=share)
            errors = live(policy, budget, smooth(places))
            promise = promised_rounds(budget, 25, share)
            rows.append(
                [len(errors) >= promise, len(errors) / len(random), np.mean(errors[:promise]) / np.mean(random)]
            )
        promises, longer, error = np.array(rows).T
        print(f"lifetime at {share}: kept on {promises.sum():.0f} of 10 layouts; against random it lasts", end=" ")
        print(f"{longer.mean():.2f}x (least {longer.min():.2f}), error {error.mean():.2f}x (most {error.max():.2f})")


def full_rank_rounds(rng: np.random.Generator) -> None:
    for nodes, count in (50, 10), (500, 100):
        belief, each = smooth(scatter(rng, nodes, 62 * nodes**0.5, 0, 40)), np.ones(nodes)
        budget, outlook = (
            Budget(600 * each, rng.uniform(0.2, 6, nodes), 0 * each),
            Outlook(belief, each > 0, 600 * each),
        )
        relaxed, seconds = timed(partial(select_nodes, belief.basis, 1 / belief.variances, NOISE_VARIANCE, count))
        print(f"{count} of {nodes}, a full-rank belief: select_nodes {1000 * seconds:.2f} ms", end="")
        for name in "sdp", "lifetime":
            policy = make_policy(name, rng=rng, budget=budget, count=count)
            ratio = expected_error(belief, policy.select(outlook, count)) / expected_error(belief, relaxed.nodes)
            seconds = timed(partial(policy.select, outlook, count), 20)[1]
            print(f"; {name} {1000 * seconds:.2f} ms, error {ratio:.3f}x", end="")
        print()


def changing_field(rng: np.random.Generator) -> None:
    basis, errors = fourier_basis(64), np.empty((100, 36))
    for row in errors:
        tracker, policy = Pooled(Model(64, basis, np.zeros(64), 1e-4, "fast")), SdpPolicy()
        for round_, field in enumerate(sparse_field(rng, basis, 6, len(row), change_round=20)):
            nodes = policy.select(Outlook(tracker.predict(), np.ones(64, bool), None), 12)
            estimate = tracker.observe(nodes, field[nodes] + rng.normal(0, 0.01, 12))
            row[round_] = np.linalg.norm(estimate.values - field) / np.linalg.norm(field)
    before, after = errors[:, 19], errors[:, 35]
    print(f"12 of 64, half of 6 non-zeros move: error {np.median(before):.4f} before, {np.median(after):.4f}", end=" ")
    print(f"15 rounds after; both under 0.02 in {np.sum(np.maximum(before, after) < 0.02)} of 100")


if __name__ == "__main__":
    first_seed = fresh_seed()
    generator = np.random.default_rng(first_seed)
    method = """How often the set that `select_nodes` chooses breaks the energy constraint in 100 problems, and how
        near its variance is to the best set's. The paper simply takes the largest weights, and its count is in
        brackets."""
    record("accuracy-select", "Accuracy", "The selected set", method, rounding(generator), seed=first_seed)
    for part in sizes, against_cvxpy, lifetimes, full_rank_rounds, changing_field:
        part(generator)
