"""A user's readings and nodes, as the world that `run` would make of them."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sparsemote.arrays import Flags, Floats
from sparsemote.data.nodes import read_nodes, spelled_as
from sparsemote.data.readings import cut_to_deployments, read_with_unit
from sparsemote.data.together import named_as, of_quantity, side_by_side, together
from sparsemote.emulator.setup import Setup
from sparsemote.emulator.signals import World, joined_world, replayed_world
from sparsemote.errors import InputError, some
from sparsemote.hardware.power import DAY_S
from sparsemote.live.fleet import check_sensor
from sparsemote.network.budget import Costs, foresee_costs
from sparsemote.network.deployment import lay_out
from sparsemote.network.models import signal_interval_s
from sparsemote.network.timing import PeriodError
from sparsemote.planning.handover import REFERENCE_BOARD, base_scenario, names_no_hardware, quantity_in
from sparsemote.planning.question import Question
from sparsemote.planning.replay import Truth
from sparsemote.planning.sources import ONE_A_LOGGER, Logs, Source, located
from sparsemote.scenario.plugins import Plugins, split_plugins
from sparsemote.scenario.quantities import UNNAMED
from sparsemote.scenario.schema import LONGEST_PERIOD_S, MOST_NODES, Scenario, SelectionKeys
from sparsemote.tracking.kalman.learner import rows_lacking
from sparsemote.tracking.kalman.screen import outlying, suspects, wild
from sparsemote.tracking.model import Model

_POLICY, _POLICIES = "selection.policy", ("sdp", "lifetime", "round-robin", "random")


@dataclass(frozen=True)
class Site:
    """With several quantities, readings are judged only in the site `of` each."""

    table: pd.DataFrame  # every row, the history's included
    nodes: pd.DataFrame  # a row for each column of the table, and maybe the sink's; it may have no columns
    base: Setup  # every node is read; or in a star, whose air may have no room for that, one
    notes: list[str]
    policy: str | None  # if the user has named one
    hardware_matters: bool  # it was named, or batteries pay for it

    @property
    def world(self) -> World:
        return self.base.world

    def of(self, part: Model) -> "Site":
        """One quantity, on nodes that measure and send them all."""
        if not self.base.model.parts:
            return self
        world = self.world.of(part)
        base = replace(self.base, model=part, history=world.history, world=world)
        return replace(self, table=of_quantity(self.table, part.place), base=base)

    @cached_property
    def suspect(self) -> Flags:
        """For each cell of the table."""
        return self._suspects(self.table.to_numpy())

    @cached_property
    def truth(self) -> Truth:
        """Of every row."""
        rows = self.table.to_numpy()
        return Truth(rows, wild(rows, self.suspect), self.world.model.turn)

    @cached_property
    def history(self) -> Truth:
        """Judged on its own, since a schedule must not depend on the rows that test it."""
        rows = self.world.history
        return Truth(rows, wild(rows, self.suspect_in_history), self.world.model.turn)

    @cached_property
    def suspect_in_history(self) -> Flags:
        return self._suspects(self.world.history)

    @cached_property
    def last_readings(self) -> Floats:
        """Each node's last sound one in the history, or NaN."""
        sound = np.vstack([np.full(len(self.ids), np.nan), np.where(self.history.wild, np.nan, self.history.readings)])
        return np.asarray(sound[-1 - np.argmin(np.isnan(sound[::-1]), axis=0), np.arange(len(self.ids))])

    @property
    def replayed(self) -> Truth:
        return self.truth[len(self.world.history) :]

    def _suspects(self, rows: Floats) -> Flags:
        """A vane may swing anywhere, so of angles only a number that is none is suspect."""
        return outlying(rows) if self.world.model.turn else suspects(rows)

    @property
    def has_batteries(self) -> bool:
        return self.base.network.battery_j is not None

    @property
    def period_s(self) -> float:
        """What a round counts as, or 0 if that is unknown. The hardware's drain holds only for the network's own."""
        setup = self.base
        if setup.scenario.protocol.period_s or (self.has_batteries and not setup.network.given_j):
            return setup.period_s
        return setup.interval_s

    def selecting(self, keys: SelectionKeys) -> Setup:
        setup = self.base
        return replace(setup, scenario=setup.scenario.model_copy(update={"selection": keys}))

    @property
    def cut_off(self) -> list[str]:
        """The nodes that have no path to the sink and back."""
        return self.base.network.cut_off(self.base.links)

    @cached_property
    def most_on_air(self) -> int:
        """The most nodes that a round has time for, within the duty cycle."""
        if not self.base.stations.star:
            return len(self.ids)
        return bisect_left(range(1, len(self.ids) + 1), True, key=lambda count: bool(self.crowding(count)))

    @cached_property
    def looking_costs(self) -> Costs:
        """Of nodes that look at their sensors in every round."""
        setup, scenario = self.base, self.base.scenario
        faults = scenario.channel.loss, scenario.sleep_drift_ppm
        return foresee_costs(setup.stations, setup.power, setup.count, *faults, watch=True)

    def crowding(self, count: int) -> str | None:
        """Why a round has no time for this many nodes."""
        try:
            assert self.selecting(SelectionKeys(policy="round-robin", count=count)).period_s
        except PeriodError as error:
            return error.need
        return None

    @property
    def ids(self) -> list[str]:
        return self.base.network.ids

    @property
    def positions(self) -> Floats | None:
        return self.nodes.loc[self.ids, ["x", "y"]].to_numpy() if "x" in self.nodes else None

    @property
    def too_short(self) -> bool:
        """Whether the log ends while the tracker still reads every node."""
        return rows_lacking(self.table.to_numpy()[:-1]) > 0

    def days(self, rounds: float | None) -> float | None:
        return rounds * self.period_s / DAY_S if rounds is not None and self.period_s else None


def load_site(
    logs: Mapping[str, Logs], nodes: Source | None, questions: Mapping[str, Question], changes: Mapping[str, object]
) -> Site:
    """`logs` and `questions` are by quantity."""
    question, notes = next(iter(questions.values())), list[str]()
    policy, plugins = _policy(question, changes)
    changes = {key: value for key, value in changes.items() if key != _POLICY}
    base_scenario(question, changes, dict.fromkeys(logs))  # to refuse a wrong option before the logs are read
    read = {name: read_with_unit(own.source, questions[name]) for name, own in logs.items()}
    units = {name: unit for name, (_, unit) in read.items()}
    scenario, tables = base_scenario(question, changes, units), {name: table for name, (table, _) in read.items()}
    listed = None if nodes is None else read_nodes(located(nodes), question.date_order)
    if listed is not None:
        tables = {name: named_as(table, list(listed.index)) for name, table in tables.items()}
    tables, details = _deployed(together(tables), listed, question, scenario.network.sink, notes)
    table, ids = side_by_side(tables), list(next(iter(tables.values())).columns)
    network = lay_out(scenario, ids, details if len(details.columns) else None)
    charged = network.battery_j is not None and not network.given_j  # by the hardware
    assumes_hardware = charged or bool(question.watch and not network.given_j)
    if assumes_hardware and names_no_hardware(question, changes):
        scenario = base_scenario(question, {**changes, "board.kind": REFERENCE_BOARD}, units)
    world = joined_world(
        {name: _world(alone, own, notes) for alone, (name, own) in zip(scenario.apart, tables.items(), strict=True)}
    )
    setup = Setup(scenario, network, world.model, world.history, signal_interval_s(scenario, table), plugins, world)
    named_hardware = bool(question.board or question.modem or question.sensor or _of_hardware(changes))
    if network.battery_j is None and (question.lifetime or question.days or policy == "lifetime"):
        raise InputError(
            "--lifetime and --days need batteries: pass --nodes a file with battery_j, or battery_mah and volts"
        )
    if question.days and not (setup.interval_s or scenario.protocol.period_s):
        raise InputError(
            "--days needs dates, but the readings' times are plain numbers; use --lifetime, or --set protocol.period_s"
        )
    if network.given_j and named_hardware:
        notes.append(
            "The nodes file has cost_j, which is charged in place of the hardware. Remove it to use the hardware's."
        )
    elif assumes_hardware and not (
        question.board or question.modem or changes.keys() & {"board.kind", "channel.modem"}
    ):
        parts = f"board {scenario.board_kind} with modem {scenario.modem_name}"
        if scenario.board_kind == REFERENCE_BOARD:
            parts = f"the reference hardware, {parts}"
        notes.append(f"No hardware was named, so the days are those of {parts}: pass --board, --modem and --sensor.")
    if charged and scenario.protocol.exchange != "star" and scenario.changed("protocol", exchange="star").deep_sleeps:
        notes.append("This board can sleep deeply, if every node reaches the sink: try --set protocol.exchange=star.")
    if question.fixed and charged:
        notes.append(
            "The days are those of nodes with radios. For loggers without, give cost_j and idle_j in the nodes file."
        )
    if scenario.channel.loss:
        notes.append("With loss, the drain is measured over the replayed rounds alone, and varies with --seed.")
    matters = named_hardware or charged or bool(question.watch)
    return Site(table, details.rename_axis("id"), _with_period(setup, matters, notes), notes, policy, matters)


def _of_hardware(changes: Mapping[str, object]) -> bool:
    return any(not (quantity_in(key) and key.endswith((".unit", ".domain"))) for key in changes)


def _deployed(
    tables: dict[str, pd.DataFrame], nodes: pd.DataFrame | None, question: Question, sink: str | None, notes: list[str]
) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """Each quantity's readings of the nodes that are to be planned for, and those nodes' rows of the nodes file."""
    named = next(iter(tables.values())).columns
    if unknown := [name for name in question.exclude if name not in named]:
        raise InputError(f"--exclude names {some(unknown)}, but the nodes are {some(list(named))}")
    ids = named.drop(question.exclude)
    tables, details = {name: table[ids] for name, table in tables.items()}, pd.DataFrame(index=ids)
    if nodes is not None:
        details = spelled_as(nodes, list(named))
        if absent := [name for name in ids if name not in details.index]:
            spare = [name for name in details.index if name not in (*named, sink)]
            instead = f", but has one for {some(spare)}; spell them alike, add the row" if spare else "; add it"
            raise InputError(f"the nodes file has no row for node {some(absent)}{instead}, or pass it to --exclude")
        if unused := [name for name in details.index if name not in (*named, sink)]:
            notes.append(f"Node {some(unused)} is in the nodes file but not in the readings, and is left out.")
        tables = {name: cut_to_deployments(table, details) for name, table in tables.items()}
        kept = ids.union(details.index.intersection([sink or ""]), sort=False)
        details = details.loc[kept].drop(columns=["start", "end"], errors="ignore")
    if not 2 <= len(ids) <= MOST_NODES:
        raise InputError(f"a plan needs 2 to {MOST_NODES} nodes, and the readings have {len(ids)}; {ONE_A_LOGGER}")
    return tables, details


def _world(scenario: Scenario, table: pd.DataFrame, notes: list[str]) -> World:
    """Of a scenario with one quantity."""
    if scenario.board.sensor:
        check_sensor(scenario, table)
    assert scenario.signal.kind == "field"
    world, [name] = replayed_world(scenario, scenario.signal, table, None), scenario.quantities or [None]
    of = f" of {name}" if name and name != UNNAMED else ""
    if np.isnan(world.readings).all():
        raise InputError(f"no reading{of} lies after the first {len(world.history)} rows: lower --train, or pass --end")
    if world.model.turn and not scenario.signal.domain:
        remedy = f"--set quantities.{name}.domain=unbounded" if of else "--domain unbounded"
        notes.append(
            f"The readings{of} go round a circle, so they are taken for directions in {world.model.domain}. "
            f"If they are not, pass {remedy}."
        )
    return world


def _policy(question: Question, changes: Mapping[str, object]) -> tuple[str | None, Plugins]:
    """The policy that the user has named, if any. One of their own goes by a built-in name, and is a plug-in."""
    if _POLICY not in changes:
        return None, Plugins()
    plain, plugins = split_plugins({_POLICY: changes[_POLICY]}, None)
    if (name := plain[_POLICY]) not in _POLICIES:
        raise InputError(f"plan takes a {_POLICY} of {', '.join(_POLICIES)} or your own as module:name, not {name!r}")
    if question.fixed or (name != "lifetime" and (question.lifetime or question.days)):
        raise InputError(f"--fixed, --lifetime and --days choose the policy themselves: remove them, or {_POLICY}")
    if question.watch and (name == "lifetime" or not question.select):
        raise InputError(f"with a tolerance or an alarm, {_POLICY} needs --select, and cannot be lifetime")
    return str(name), plugins


def _with_period(setup: Setup, hardware_matters: bool, notes: list[str]) -> Setup:
    """Rounds as far apart as the logs' rows, since the errors hold for those. What else they are goes in `notes`."""
    scenario, interval_s = setup.scenario, setup.interval_s
    if scenario.protocol.exchange == "star":
        if not (scenario.protocol.period_s or 0 < interval_s <= LONGEST_PERIOD_S):  # or it would vary with the count
            period_s = LONGEST_PERIOD_S if interval_s else setup.period_s
            setup = replace(setup, scenario=scenario.changed("protocol", period_s=period_s))
        setup = replace(setup, scenario=setup.scenario.changed("selection", policy="round-robin", count=1))
    if not scenario.protocol.period_s and 0 < interval_s <= LONGEST_PERIOD_S:
        timed = replace(setup, scenario=setup.scenario.changed("protocol", period_s=interval_s))
        try:
            if timed.period_s:
                return timed
        except PeriodError as error:
            if hardware_matters:
                raise InputError(
                    f"the logs have a row every {interval_s:g} s, but with modem {scenario.modem_name} {error.need}: "
                    "pass a longer --interval, or a faster modem"
                ) from None
    if hardware_matters and not (interval_s or scenario.protocol.period_s):
        notes.append(
            f"The logs have no dates, so the charge is for rounds that follow each other at once, every "
            f"{setup.period_s:g} s. Say how far apart the rows are with --set protocol.period_s."
        )
    if interval_s and setup.period_s != interval_s:
        notes.append(
            f"The network has a round every {setup.period_s:g} s, but the errors are for the logs' {interval_s:g} s."
        )
    return setup
