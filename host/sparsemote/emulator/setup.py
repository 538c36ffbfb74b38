"""A deployment, with the world that only the emulator knows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sparsemote.data.together import of_quantity
from sparsemote.emulator import signals
from sparsemote.emulator.faults import with_faulty_sensors
from sparsemote.emulator.series import series_world
from sparsemote.errors import InputError
from sparsemote.network.deployment import Deployment, read_network
from sparsemote.network.models import signal_interval_s
from sparsemote.network.topology import Network
from sparsemote.scenario.plugins import Plugins
from sparsemote.scenario.schema import MOST_ROUNDS, Scenario

_MOST_FRAMES = 20_000_000  # the trace is held in memory


@dataclass(frozen=True)
class Setup(Deployment):
    world: signals.World


def set_up(scenario: Scenario, plugins: Plugins | None = None) -> Setup:
    (network, logs), plugins = read_network(scenario), plugins or Plugins()
    setup = _for_rounds(scenario, network, logs, scenario.rounds, plugins)
    if scenario.until_empty and setup.lifetime_bound is None:
        raise InputError("until_empty needs batteries: set network.battery_j, or give them in the nodes file")
    if scenario.until_empty and scenario.rounds is None and logs is None:  # with room for costs below the forecast
        setup = _for_rounds(scenario, network, logs, min(2 * (setup.lifetime_bound or 0) + 1, MOST_ROUNDS), plugins)
    if (frames := setup.stations.frames * len(setup.world.truth)) > _MOST_FRAMES:
        raise InputError(
            f"the run would send about {frames:.2g} frames, and the most is {_MOST_FRAMES:.0g}: set rounds lower"
        )
    return setup


def _for_rounds(
    scenario: Scenario, network: Network, logs: pd.DataFrame | None, rounds: int | None, plugins: Plugins
) -> Setup:
    worlds = {
        quantity.name: _world(alone, network, None if logs is None else of_quantity(logs, place), rounds, place)
        for place, (quantity, alone) in enumerate(zip(scenario.measured, scenario.apart, strict=True))
    }
    world = _as_sensed(signals.joined_world(worlds), scenario, network.ids, plugins)
    return Setup(scenario, network, world.model, world.history, signal_interval_s(scenario, logs), plugins, world)


def _as_sensed(world: signals.World, scenario: Scenario, ids: list[str], plugins: Plugins) -> signals.World:
    """With the user's solver, and the readings as the user's sensor and the faulty ones give them."""
    readings, faulty = world.readings, any(fault.kind.endswith("-sensor") for fault in scenario.faults)
    if world.samples is not None and (faulty or plugins.sensor):
        raise InputError("every node sees the same series, so it takes no fault of a sensor and no sensor of your own")
    if plugins.sensor:
        names = [name for name in ids for _ in range(world.model.rows_a_node)]
        readings = np.array(
            [
                [
                    None if np.isnan(value) else plugins.sensor(name, round_, value)
                    for name, value in zip(names, row, strict=True)
                ]
                for round_, row in enumerate(readings.tolist())
            ],
            float,
        )
    readings = with_faulty_sensors(scenario.faults, ids, readings) if faulty else readings
    return replace(world, readings=readings, model=replace(world.model, own_solver=plugins.solver))


def _world(
    scenario: Scenario, network: Network, logs: pd.DataFrame | None, rounds: int | None, place: int
) -> signals.World:
    signal, ids = scenario.signal, network.ids
    if signal.kind == "sparse":
        return signals.sparse_world(scenario, signal, len(ids), rounds)
    if signal.kind == "series":
        return series_world(scenario, signal, logs, len(ids), rounds)
    if signal.kind == "sparse-field":
        return signals.sparse_field_world(scenario, signal, ids, rounds)
    if signal.kind == "synthetic":
        return signals.synthetic_world(scenario, signal, ids, network.positions, rounds, place)
    assert logs is not None
    return signals.replayed_world(scenario, signal, logs, rounds)
