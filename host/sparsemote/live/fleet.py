"""A scenario as real boards and a live sink run it. It is built from the scenario and its logs alone."""

import hmac
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from sparsemote.data.together import of_quantity, side_by_side
from sparsemote.errors import InputError, some
from sparsemote.hardware.boards import IDEAL, Board
from sparsemote.hardware.modems import MODEMS
from sparsemote.hardware.sensors import ADC_STEP_V, SENSORS
from sparsemote.live.key_place import KeyPlace, key_place
from sparsemote.network.deployment import Deployment, read_network
from sparsemote.network.models import build_model, signal_interval_s, split_logs
from sparsemote.scenario.loading import scenario_name
from sparsemote.scenario.measures import check_output
from sparsemote.scenario.plugins import load_with_plugins
from sparsemote.scenario.quantities import Quantity
from sparsemote.scenario.schema import Scenario
from sparsemote.tracking.model import of_quantities
from sparsemote_node.settings import DIRECT

_AGREED = (
    "nodes", "signal", "rows", "samples", "exchange", "most_selected", "announced", "status_words", "frame_bytes",
    "period_ms", "start_ms", "deadline_ms", "slot_ms", "slots", "solver", "width", "matrix_seed",
)  # fmt: skip


@dataclass(frozen=True)
class Fleet:
    deployment: Deployment
    logs: pd.DataFrame | None  # all of the rows that the scenario names
    key_place: KeyPlace
    name: str  # the scenario's, for people
    emulated: bool = False  # then the deployment is the emulator's, and its history is all that the tracker is taught
    stand_ins: bool = False  # its boards are stand-ins, which keep real time

    @property
    def made_up(self) -> bool:
        """Whether every output should say that the nodes are not real."""
        return self.emulated or self.stand_ins

    @property
    def scenario(self) -> Scenario:
        return self.deployment.scenario

    @property
    def ids(self) -> list[str]:
        return self.deployment.network.ids

    @property
    def quantities(self) -> list[Quantity]:
        """Those that each node has a value of: none, unless the signal is a field."""
        return self.scenario.measured if self.deployment.model.is_field else []

    def air_key(self, key: bytes) -> bytes:
        """The key, bound to all that stations must agree on. So another scenario's frames are refused, not misread."""
        settings, model = self.deployment.shared, self.deployment.model
        names = self.scenario.quantities or ()
        step = [*names, *(part.step for part in model.parts)] if model.parts else model.step
        # A tree's deadline follows from the scenario's links, and stations that differ on it still work together.
        fields = [name for name in _AGREED if name != "deadline_ms" or settings.exchange != DIRECT]
        agreed = [self.ids, step, *(getattr(settings, name) for name in fields)]
        if self.deployment.stations.star:  # all else comes in the nodes' orders
            agreed = ["star", step]
        # A part's outputs may have the same step, and one must not pass for another.
        outputs = enumerate(each.measures for each in self.scenario.measured)
        agreed += [[row, measures] for row, measures in outputs if measures not in (None, "temperature")]
        return hmac.digest(key, json.dumps(agreed).encode(), "sha256")

    def on(self, board: Board) -> "Fleet":
        """As such a board runs it. Boards of different kinds agree on all that `air_key` binds."""
        return replace(
            self, deployment=replace(self.deployment, scenario=self.scenario.changed("board", kind=board.name))
        )


def load_fleet(
    scenario: str | Path, changes: Mapping[str, object] | None = None, key: str | Path | None = None
) -> Fleet:
    """`key` names the key's file, in place of the usual one."""
    written, plugins = load_with_plugins(scenario, changes or {})
    if plugins.sensor or plugins.channel:
        raise InputError("a sensor or channel given as module:name is for the emulator. For boards, see board.code.")
    if problems := only_emulated(written):
        raise InputError("\n".join(problems))
    keys = for_boards(written)
    network, logs = read_network(keys)
    history = side_by_side({each.name: pd.DataFrame(columns=network.ids, dtype=float) for each in keys.measured})
    if keys.signal.kind == "field" and logs is not None:
        history = split_logs(keys.signal, logs, keys.solver)[0]
    parts = [
        build_model(
            alone, len(network.ids), of_quantity(history, place), alone.resolution or ADC_STEP_V,
            None if logs is None else of_quantity(logs, place),
        )
        for place, alone in enumerate(keys.apart)
    ]  # fmt: skip
    model = replace(of_quantities(parts), own_solver=plugins.solver)
    deployment = Deployment(keys, network, model, history.to_numpy(), signal_interval_s(keys, logs), plugins)
    return Fleet(deployment, logs, key_place(scenario, key), scenario_name(scenario))


def for_boards(scenario: Scenario) -> Scenario:
    """Of the made-up signals only the shape is kept: nothing that was invented may teach a real network."""
    keys = scenario.changed("signal", resolution=scenario.signal.resolution or ADC_STEP_V)
    keys = keys.changed("channel", modem=scenario.modem_name)  # whatever board is then found, the sink expects this one
    if keys.board.kind == IDEAL:  # real boards, whatever their kind, need room to be late
        keys = keys.changed("board", kind=None)
    if keys.signal.kind == "synthetic":
        keys = keys.changed("signal", history=0)
    return keys.model_copy(update={"rounds": 1, "until_empty": False, "cold_start": False, "faults": []})


def only_emulated(scenario: Scenario) -> list[str]:
    """Why no board can run it."""
    modem, signal, problems = scenario.modem, scenario.signal, []
    if modem.control is None:
        names = ", ".join(name for name, preset in MODEMS.items() if preset.control)
        problems.append(f"no board can drive this modem: set channel.modem to one of {names}")
    if modem.control == "supply" and scenario.protocol.exchange != "star":
        problems.append('an NM3 takes seconds to start, so boards drive it only with protocol.exchange = "star"')
    if scenario.protocol.frame_bytes > modem.most_bytes:
        problems.append(f"this modem's packets hold {modem.most_bytes} bytes: lower protocol.frame_bytes")
    if not scenario.protocol.authenticate:
        problems.append("boards always authenticate, since joining rests on it: remove protocol.authenticate")
    if any(each.sensor == "code" and each.step is None for each in scenario.measured):
        problems.append("signal.resolution is missing: say what one step of the numbers from read(row) is worth")
    if (
        signal.kind == "synthetic"
        and scenario.solver != "tracker"
        and (scenario.solver == "prior" or signal.basis == "learned")
    ):
        problems.append(
            'boards cannot learn from a made-up history: give signal.readings with kind = "field", '
            'or set protocol.exchange = "direct" and let the sink learn'
        )
    return problems


def check_nodes(fleet: Fleet) -> None:
    """Raise InputError if a node of the nodes file would get no firmware, and the scenario does not say so."""
    if unlogged := fleet.deployment.network.unlogged:
        raise InputError(
            f"node {some(unlogged)} is in {fleet.scenario.network.positions} but not in the readings, so it would get "
            "no firmware. Give it a column in the readings, which may be empty, and in signal.columns if that is set. "
            "Or leave it out with network.exclude, or name it in network.sink if it is the sink"
        )


def check_sensor(scenario: Scenario, logs: pd.DataFrame | None) -> None:
    """Raise InputError if boards could only guess at their sensor, or if it cannot have given the logs."""
    for place, alone in enumerate(scenario.apart):
        _check_sensor(alone, None if logs is None else of_quantity(logs, place))


def _check_sensor(scenario: Scenario, logs: pd.DataFrame | None) -> None:
    name, step = scenario.board.sensor, scenario.resolution or ADC_STEP_V
    if name is None and scenario.signal.kind not in ("sparse", "series"):
        raise InputError(
            f"the scenario does not say what sensor the nodes have: set board.sensor to one of {', '.join(SENSORS)}, "
            "in the file or with --set for `build`, `flash` and `sink` alike"
        )
    check_output(scenario.measured[0], scenario.board.part)
    if name is None or logs is None or scenario.signal.kind != "field" or logs.isna().all(axis=None):
        return
    usual = np.nanquantile(logs.to_numpy(), [0.1, 0.9])  # a few wild cells are no reason to refuse
    least, most = (count * step for count in scenario.sensor.counts)
    if usual[0] < least or usual[1] > most:
        remedy = (
            "name the sensor that gave them"
            if scenario.sensor.step
            else "set signal.resolution to what one count is worth"
        )
        raise InputError(
            f"most of the logs lie between {usual[0]:.4g} and {usual[1]:.4g}, but sensor {name} gives {least:.4g} to "
            f"{most:.4g}: {remedy}"
        )
