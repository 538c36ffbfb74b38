"""The true signal of each round and what every node would read of it. Only the emulator and the report see this."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sparsemote.arrays import Floats, Indices
from sparsemote.data.together import of_quantity, side_by_side
from sparsemote.errors import InputError
from sparsemote.fixed.numbers import step_for, to_steps
from sparsemote.network.models import build_model, signal_generator, split_logs
from sparsemote.scenario.schema import MOST_ROUNDS, ReadingsKeys, Scenario, SparseFieldKeys, SparseKeys, SyntheticKeys
from sparsemote.scenario.seeds import Stream, generator
from sparsemote.tracking.kalman.learner import LEAST_ROWS
from sparsemote.tracking.kalman.screen import FAR, outlying
from sparsemote.tracking.model import Model, by_node, of_quantities

DEFAULT_ROUNDS = 10
MOST_CELLS = 20_000_000  # rounds times samples, or times readings
LARGEST_READING = 1e100
_STEPS_A_CHANGE = 32
_MOST_HALVINGS = 4  # a reading may still be twice the history's largest
_WILD_WIDTHS = 32  # a value this far out would not fit a sensor that was ranged for the rest
_LEAST_GRAINS = 128  # the peak counts as this many of the logs' finest differences at least
_WAVES = 40
_LEVELS = {"humidity": (60, -2.5), "pressure": (1013, 0.5)}  # in % and hPa, and the change for each degree


@dataclass(frozen=True)
class World:
    model: Model
    truth: pd.DataFrame  # a row a round
    readings: Floats  # [round, row of the model's matrix]; NaN where the sensor gives nothing
    history: Floats  # the readings before the first round; for the tracker, as far apart as the rounds
    samples: Indices | None = None  # of a series: [round, sample] in sensor steps, from which nodes make their readings

    def of(self, part: Model) -> "World":
        """One of its quantities."""
        own = self.model.columns(part)
        return World(
            part, of_quantity(self.truth, part.place), self.readings[:, own], self.history[:, own], self.samples
        )

    def sensed(self) -> Iterator[Indices]:
        """Each round's readings in sensor steps, a row for each node."""
        return (to_steps(row, self.model.steps).reshape(self.model.nodes, -1) for row in self.readings)

    def inputs(self) -> Iterator[Indices]:
        """Each round's sensor outputs: [node, sample, row]. Only a series has more than one sample in a round."""
        if self.samples is None:
            return (sensed[:, None, :] for sensed in self.sensed())
        return (np.broadcast_to(series[:, None], (self.model.nodes, len(series), 1)) for series in self.samples)


def joined_world(worlds: dict[str, World]) -> World:
    """From each quantity's, by name."""
    each = list(worlds.values())
    if len(each) == 1:
        return each[0]
    check_size(len(each[0].truth), len(each) * each[0].model.nodes)
    return World(
        of_quantities([world.model for world in each]),
        side_by_side({name: world.truth for name, world in worlds.items()}),
        by_node([world.readings for world in each]),
        by_node([world.history for world in each]),
    )


def sparse_world(scenario: Scenario, keys: SparseKeys, nodes: int, rounds: int | None) -> World:
    """A fresh sparse vector in each round, seen through the model's random projections."""
    rows, rounds, rng = nodes * keys.rows, rounds or DEFAULT_ROUNDS, signal_generator(scenario.seed)[1]
    step = scenario.resolution or step_for(keys.amplitude * np.sqrt(max(keys.nonzeros, 1) / rows) + keys.noise)
    model = build_model(scenario, nodes, pd.DataFrame(), step)
    check_size(rounds, max(keys.samples, rows))
    truth, readings = np.zeros((rounds, keys.samples)), np.empty((rounds, rows))
    for signal, reading in zip(truth, readings, strict=True):
        signal[rng.choice(keys.samples, keys.nonzeros, replace=False)] = rng.normal(0, keys.amplitude, keys.nonzeros)
        reading[:] = model.matrix @ signal + rng.normal(0, keys.noise, rows)
    return World(model, pd.DataFrame(truth).rename_axis("round"), readings, np.empty((0, nodes)))


def replayed_world(scenario: Scenario, keys: ReadingsKeys, logs: pd.DataFrame, rounds: int | None) -> World:
    """The first rows teach the model, and the rounds replay those after them."""
    history, truth = split_logs(keys, logs, scenario.solver)
    if rounds and rounds > len(truth):
        raise InputError(f"rounds is {rounds}, but {keys.readings} has {len(truth)} after training; lower or remove it")
    truth = truth.iloc[:rounds]
    check_size(len(truth), logs.shape[1])
    return _field_world(scenario, history, truth, logs)


def synthetic_world(
    scenario: Scenario, keys: SyntheticKeys, ids: list[str], positions: Floats | None, rounds: int | None, place: int
) -> World:
    """Hourly temperatures: a daily cycle that differs from place to place, and smooth weather that drifts.

    Each further quantity, by its `place` in a report, has weather of its own. Humidity and pressure have their levels.
    """
    rounds, rng, [quantity] = rounds or DEFAULT_ROUNDS, generator(scenario.seed, Stream.SIGNAL), scenario.measured
    rng = rng.spawn(place)[-1] if place else rng
    level, swing = _LEVELS.get(quantity.measures or quantity.name, (18, 1))
    check_size(keys.history + rounds, len(ids))
    if positions is None:
        angles = 2 * np.pi * np.arange(len(ids)) / len(ids)
        positions = np.column_stack([np.cos(angles), np.sin(angles)])
    places = (positions - positions.mean(axis=0)) / (np.ptp(positions, axis=0).max() or 1)
    waves = np.cos(places @ rng.normal(0, 2.5, (2, _WAVES)) + rng.uniform(0, 2 * np.pi, _WAVES)) * np.sqrt(2 / _WAVES)
    climate, sun, weather = rng.normal(size=(3, _WAVES))
    hours = []
    for hour in range(keys.history + rounds):
        weather = 0.9 * weather + np.sqrt(1 - 0.9**2) * rng.normal(size=_WAVES)
        day = np.sin(2 * np.pi * hour / 24) * (3 + waves @ sun)
        hours.append(
            level + swing * waves @ (climate + 1.5 * weather) + swing * day + rng.normal(0, keys.noise, len(ids))
        )
    table = pd.DataFrame(hours, columns=ids)
    truth = table.iloc[keys.history :].reset_index(drop=True).rename_axis("round")
    return _field_world(scenario, table.iloc[: keys.history], truth)


def sparse_field(
    rng: np.random.Generator, basis: Floats, nonzeros: int, rounds: int, change_round: int | None = None
) -> Floats:
    """A row for each round, of variance 1 at the average node.

    The coefficients are fresh each round and their support lasts. At row `change_round`, half of it moves.
    """
    nodes, modes = basis.shape
    if not 1 <= nonzeros <= modes:
        raise InputError(f"signal.nonzeros must be from 1 to {modes}, the columns of the basis, not {nonzeros}")
    order = rng.permutation(modes)
    moved = min((nonzeros + 1) // 2, modes - nonzeros)
    first, second = basis[:, order[:nonzeros]], basis[:, order[moved : moved + nonzeros]]
    coefficients = rng.normal(0, np.sqrt(nodes / np.square(first).sum()), (rounds, nonzeros))
    change = rounds if change_round is None else change_round
    return np.vstack([coefficients[:change] @ first.T, coefficients[change:] @ second.T])


def sparse_field_world(scenario: Scenario, keys: SparseFieldKeys, ids: list[str], rounds: int | None) -> World:
    """The selection paper's model (eqs. 1-4): the truth is free of noise, and readings are not."""
    nodes, rounds, rng = len(ids), rounds or DEFAULT_ROUNDS, generator(scenario.seed, Stream.SIGNAL)
    check_size(rounds, nodes)
    model = build_model(scenario, nodes, pd.DataFrame(), scenario.resolution or step_for(4 + keys.noise))
    field = sparse_field(rng, model.matrix, keys.nonzeros, rounds, keys.change_round)
    truth = pd.DataFrame(field, columns=ids).rename_axis("round")
    return World(model, truth, field + rng.normal(0, keys.noise, field.shape), np.empty((0, nodes)))


def _field_world(
    scenario: Scenario, history: pd.DataFrame, truth: pd.DataFrame, logs: pd.DataFrame | None = None
) -> World:
    past, readings = history.to_numpy(), truth.to_numpy()
    rows = np.vstack([past, readings])
    if (largest := np.nan_to_num(np.abs(rows)).max()) > LARGEST_READING:
        raise InputError(f"a reading is {largest:g}, and the most is 1e100: leave a missing reading's cell empty")
    step = scenario.resolution or sensor_step(rows, len(past), scenario.solver)
    return World(build_model(scenario, truth.shape[1], history, step, logs), truth, readings, past)


def sensor_step(rows: Floats, taught: int, solver: str) -> float:
    """A sensor's range is set before it is deployed, from the history. Only one too short or all zeros needs more."""
    seen = rows[: max(taught, LEAST_ROWS)]
    if not (peak := _peak(seen, _WILD_WIDTHS)):
        seen, peak = rows, _peak(rows, _WILD_WIDTHS) or float(np.nan_to_num(np.abs(rows)).max())
    step = step_for(max(peak, 1e-100))
    if solver != "tracker":
        return step
    sound = np.where(outlying(seen), np.nan, seen)
    usual = _finer(step_for(_peak(seen, FAR) or max(peak, 1e-100)), sound)
    # A dry month or a dark night shows little of what the sensor can read, but it shows how coarse the sensor is.
    grains = np.diff(np.unique(sound[~np.isnan(sound)]))
    return max(usual, step / 2**_MOST_HALVINGS, step_for(grains.min() * _LEAST_GRAINS) if len(grains) else 0)


def _peak(rows: Floats, widths: float) -> float:
    return float(np.abs(rows[~np.isnan(rows) & ~outlying(rows, widths)]).max(initial=0))


def _finer(step: float, history: Floats) -> float:
    """Where the field moves little beside its level, as a pressure in pascals does."""
    changes = np.abs(np.diff(history, axis=0))
    usual = np.median(changes[changes > 0]) if (changes > 0).any() else np.inf
    halvings = np.clip(np.log2(step) - np.log2(usual / _STEPS_A_CHANGE), 0, _MOST_HALVINGS)
    return max(step / 2 ** int(halvings), 1e-100)


def check_size(rounds: int, samples: int) -> None:
    if rounds > MOST_ROUNDS or rounds * samples > MOST_CELLS:
        limits = f"{MOST_ROUNDS} rounds and {MOST_CELLS} values"
        raise InputError(f"{rounds} rounds of {samples} values are more than a run holds ({limits}): set rounds lower")
