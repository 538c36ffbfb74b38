"""The model that nodes and sink share, from a scenario's keys and the user's logs. No true signal is known here."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sparsemote.errors import InputError, some
from sparsemote.fixed.numbers import seeded_signs
from sparsemote.reference.bases import dct_basis, fourier_basis, learn_prior
from sparsemote.scenario.schema import ReadingsKeys, Scenario, SeriesKeys, SparseFieldKeys, SparseKeys
from sparsemote.scenario.seeds import Stream, generator
from sparsemote.tracking.angles import find_angles
from sparsemote.tracking.kalman.screen import suspects, wild
from sparsemote.tracking.model import Model
from sparsemote_node.solver.problem import MOST_ROWS

MADE_UP_SAMPLE_S = 300  # of a series that has no logs
_MADE_UP_ROUND_S = 3600  # of a field that has none
_DEFAULT_MODES = 16
_MOST_FAST_MODES = 256
_BASES = {"dct": dct_basis, "fourier": fourier_basis}


def signal_generator(seed: int) -> tuple[int, np.random.Generator]:
    """The seed of the random projections, which is the signal's first draw, and the generator after it."""
    rng = generator(seed, Stream.SIGNAL)
    return int(rng.integers(1 << 30)), rng


def build_model(
    scenario: Scenario, nodes: int, history: pd.DataFrame, step: float, logs: pd.DataFrame | None = None
) -> Model:
    """`history` has a field's rows to learn from, and `step` is what one count of a sensor is worth.

    All of the `logs` are searched for signs of angles: the tracker and whoever scores it must agree on that.
    """
    model = _model(scenario, nodes, history, step, logs)
    return replace(model, bounded=scenario.protocol.exchange in ("flood", "consensus"))


def _model(scenario: Scenario, nodes: int, history: pd.DataFrame, step: float, logs: pd.DataFrame | None) -> Model:
    keys, solver = scenario.signal, scenario.solver
    if isinstance(keys, SparseKeys | SeriesKeys):
        return _projections(keys, nodes, step, solver, signal_generator(scenario.seed)[0])
    if isinstance(keys, SparseFieldKeys):
        return Model(nodes, _BASES[keys.basis](nodes)[:, :_MOST_FAST_MODES], np.zeros(nodes), step, solver)
    domain = keys.domain or (None if logs is None else find_angles(logs.to_numpy()))
    if solver == "tracker":
        return Model(nodes, np.eye(nodes), np.zeros(nodes), step, solver, domain=domain)
    if domain not in (None, "unbounded"):
        raise InputError(
            f"the readings are {'' if domain == 'non-negative' else 'directions in '}{domain}, which only the tracker "
            'allows for: set protocol.exchange = "direct" and protocol.solver = "tracker", or take them as plain '
            'numbers with signal.domain = "unbounded"'
        )
    basis = None if keys.basis == "learned" else _BASES[keys.basis](nodes)
    if basis is not None and solver != "prior":
        # The field is sparse in the basis as it stands. Taking off a mean that is not would spoil that.
        return Model(nodes, basis[:, : keys.modes or _MOST_FAST_MODES], np.zeros(nodes), step, solver)
    if len(history) < 2:
        raise InputError(
            "a learned basis and the prior solver need two rows of history at least: raise signal.train, "
            'or set signal.basis = "dct" and protocol.solver = "fast"'
        )
    rows = history.to_numpy()
    history = history.mask(wild(rows, suspects(rows)))
    if silent := list(history.columns[history.isna().all()]):
        raise InputError(f"node {some(silent)} has no reading to learn from: raise signal.train or use network.exclude")
    prior = learn_prior(history.to_numpy(), keys.modes or _DEFAULT_MODES, step**2, basis)
    return Model(nodes, prior.basis, np.rint(prior.mean / step) * step, step, solver, prior)


def _projections(keys: SparseKeys | SeriesKeys, nodes: int, step: float, solver: str, seed: int) -> Model:
    """The consensus paper's model (eq. 9), with entries of one size and random signs in place of Gaussian ones."""
    if (rows := nodes * keys.rows) > MOST_ROWS:
        raise InputError(f"signal.rows gives {rows} projections in all, and the most is {MOST_ROWS}")
    signs = seeded_signs(seed, rows, keys.samples)
    if isinstance(keys, SparseKeys):
        return Model(nodes, signs / np.sqrt(rows), np.zeros(rows), step, solver, matrix_seed=seed)
    basis = dct_basis(keys.samples)[:, : keys.modes]
    return Model(nodes, signs @ basis, np.zeros(rows), step, solver, matrix_seed=seed, series_basis=basis)


def split_logs(keys: ReadingsKeys, logs: pd.DataFrame, solver: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that teach the model, and a row for each round after them. The tracker learns from rounds."""
    taught = int(keys.train * len(logs) + 1e-9)
    history = logs.iloc[taught % keys.every : taught : keys.every] if solver == "tracker" else logs.iloc[:taught]
    return history, logs.iloc[taught :: keys.every]


def signal_interval_s(scenario: Scenario, logs: pd.DataFrame | None) -> float:
    """How far apart the signal's own rounds are, or 0 if that is unknown."""
    keys = scenario.signal
    if isinstance(keys, SeriesKeys):
        return keys.samples * (MADE_UP_SAMPLE_S if logs is None else interval_of(logs))
    if isinstance(keys, ReadingsKeys) and logs is not None:
        return keys.every * interval_of(logs)
    return 0 if isinstance(keys, SparseKeys) else _MADE_UP_ROUND_S


def interval_of(table: pd.DataFrame) -> float:
    """The usual seconds between rows, or 0 if they have no times."""
    if not isinstance(table.index, pd.DatetimeIndex) or len(table) < 2:
        return 0.0
    return float(pd.Series(table.index).diff().median().total_seconds())
