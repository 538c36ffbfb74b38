"""`plan`: learn from the first rows of a user's readings, and replay the rest through the sink."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sparsemote.emulator.backends import InProcessPort
from sparsemote.emulator.run import sample_run, start_emulator
from sparsemote.emulator.setup import Setup
from sparsemote.errors import InputError
from sparsemote.fixed.kernels import compile_kernels
from sparsemote.hardware.power import DAY_S
from sparsemote.planning import findings
from sparsemote.planning.baselines import as_many_on_delta, baselines, last_value
from sparsemote.planning.choice import Choice
from sparsemote.planning.handover import quantity_in, run_command, scenario_files
from sparsemote.planning.planner import Planner
from sparsemote.planning.points import load_places, with_map
from sparsemote.planning.question import BY_QUANTITY, Question, ask
from sparsemote.planning.replay import Replay
from sparsemote.planning.several import choose_together
from sparsemote.planning.site import load_site
from sparsemote.planning.sources import Source, Sources, name_logs
from sparsemote.planning.ways import compare_ways
from sparsemote.report.battery import battery_figures, days_in_words
from sparsemote.report.files import Content, plain
from sparsemote.report.folders import Out, claim
from sparsemote.report.metrics import coverage_95, rmse, worst
from sparsemote.report.plan import PLAN_FILES, PLAN_TABLES, POINTS_TABLES, Plan
from sparsemote.report.plan_page import plan_files
from sparsemote.report.results import RESULTS_FORMAT
from sparsemote.report.several import file_names, joined
from sparsemote.scenario.quantities import ForEach
from sparsemote.threads import one_thread


@one_thread()
def plan(
    readings: Sources,
    *,
    nodes: Source | None = None,
    points: Source | None = None,
    select: int | None = None,
    target_error: ForEach | None = None,
    tolerance: ForEach | None = None,
    alarm_below: ForEach | None = None,
    alarm_above: ForEach | None = None,
    train: float = 0.6,
    lifetime: float | None = None,
    days: float | None = None,
    fixed: bool = False,
    exclude: Sequence[str] = (),
    board: str | None = None,
    modem: str | None = None,
    sensor: str | None = None,
    changes: Mapping[str, object] | None = None,
    domain: str | None = None,
    seed: int = 0,
    out: Out | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
    **reading: object,
) -> Plan:
    """Plan a deployment from a file, a folder of loggers' files or a DataFrame, and write to `out` if it is given.

    It reads `select` nodes a round, or the fewest whose RMSE is within `target_error`, or else what it recommends.
    With a `tolerance`, `alarm_below` or `alarm_above`, a node also reports when it must to keep that guarantee.
    With batteries in `nodes` it promises `days`, or the share `lifetime` of the most that any schedule lasts. `fixed`
    reads the same nodes in every round. `board`, `modem` and `sensor` name the hardware, and `changes` sets other keys
    of the scenario that it writes, or the policy. `domain` overrules what it infers of the quantity: "unbounded",
    "non-negative", "degrees" or "radians". `reading` takes the options that say how to read the file: `time_column`,
    `node_column`, `value_column`, `columns`, `where`, `sheet`, `missing`, `interval`, `hold`, `date_order`, `zone`,
    `start` and `end`. `points` is laid out as `nodes` is, and names places without a node to estimate.

    For several quantities, `readings` is a list of files or a dict by name, or `value_column` is a list. The target,
    the tolerance and the alarms are then one number for all, or a dict by name.
    """
    options = dict(
        select=select, target_error=target_error, train=train, lifetime=lifetime, days=days, fixed=fixed,
        exclude=exclude, board=board, modem=modem, sensor=sensor, domain=domain, seed=seed, tolerance=tolerance,
        alarm_below=alarm_below, alarm_above=alarm_above, **reading,
    )  # fmt: skip
    changes = changes or {}
    mentioned = [name for key in BY_QUANTITY if isinstance(given := options[key], Mapping) for name in given]
    logs = name_logs(readings, reading.get("value_column"), [*mentioned, *filter(None, map(quantity_in, changes))])
    questions = ask({name: own.value_column for name, own in logs.items()}, options)
    paths = list(dict.fromkeys(own.source for own in logs.values() if isinstance(own.source, Path)))
    sources = [*paths, *(Path(source) for source in (nodes, points) if isinstance(source, str | Path))]
    places, tables = load_places(points, nodes), PLAN_TABLES if points is None else PLAN_TABLES + POINTS_TABLES
    names = (*file_names((*tables, "readings"), logs), *PLAN_FILES)
    with claim(out, "plan", names, overwrite, sources) as folder:
        site = load_site(logs, nodes, questions, changes)
        parts = zip(site.base.model.quantities, questions.values(), strict=True)
        planners = [Planner(site.of(part), question, progress) for part, question in parts]
        choices = choose_together(site, planners)
        setup, played = site.selecting(choices[0].keys), choices[0].replay
        if not len(played):
            raise InputError("the batteries cannot pay for the first round: check their size and the costs")
        battery, handover = (
            _battery(setup, played, site.hardware_matters),
            scenario_files(setup, len(played), site.table, site.nodes),
        )
        each = [
            with_map(_result(planner, choice, battery, handover), planner.site, places)
            for planner, choice in zip(planners, choices, strict=True)
        ]
        result = joined(each, (*tables, "truth"))
        result = replace(result, plugins={key: changes[key] for key in setup.plugins.names})
        if folder:
            title = f"Plan for {', '.join(path.name for path in paths)}" if paths else "Plan"
            folder.write(plan_files(result, title), folder.tables())
    return result


def _result(planner: Planner, choice: Choice, battery: dict[str, Any], handover: dict[str, Content]) -> Plan:
    """Of one quantity."""
    site, question, keys, played = planner.site, planner.question, choice.keys, choice.replay
    count, taught, rounds = keys.count or 0, len(site.world.history), len(played)
    setup, measured = site.selecting(keys), site.base.scenario.measured
    (faults, events), compared = findings.faults_and_events(site), baselines(planner, keys, played, choice.rounds)
    errors, suspect = played.all_errors, site.suspect & np.isin(site.ids, [fault["node"] for fault in faults])
    promised = planner.promise(keys, played)
    if promised and battery["battery_days"] and not setup.costs.exact:  # the emulator may know better than the budget
        promised = min(promised, int(battery["battery_days"] * DAY_S / setup.period_s))
    if keys.watches and question.days and battery["battery_days"] < question.days:
        raise InputError(
            f"with this guarantee the batteries last {days_in_words(battery['battery_days'])}, not {question.days:g}, "
            f"on {battery['hardware']}: widen it, read fewer nodes, or sample less often with --interval"
        )
    weighs_ways = site.hardware_matters and not (
        question.fixed or setup.network.given_j or site.too_short or measured[1:]
    )
    summary: dict[str, Any] = {
        "format": RESULTS_FORMAT,
        "sparsemote": version("sparsemote"),
        "seed": question.seed,
        "rounds": rounds,
        "training_rows": taught,
        "period_s": site.period_s or None,
        "nodes": len(site.ids),
        "quantity": measured[setup.model.place].name,
        "unit": measured[setup.model.place].unit,
        "read_a_round": setup.count,
        "reports_a_round": played.reported.sum(axis=1).mean(),
        "exchange": setup.scenario.protocol.exchange,
        "policy": _policy_name(question, setup),
        "kept": keys.required if question.fixed else None,
        "rmse_unread": rmse(errors),
        "rmse_unread_screened": played.rmse,
        "rmse_unread_sound": rmse(errors[:, ~suspect[taught:].any(axis=0)]),
        "rmse_unread_bound": played.rmse_bound,
        "rmse_all": played.rmse_all,
        "worst_error": worst(errors),
        "worst_error_screened": played.worst,
        "rmse_one_fewer": choice.rmse_one_fewer,
        "rmse_last_value": rmse(last_value(site, planner.usual_count(keys, played), rounds).all_errors),
        "rmse_send_on_delta": rmse(as_many_on_delta(site, int(played.sent.sum()), rounds).all_errors),
        "coverage_95": coverage_95(errors, played.std),
        "lifetime_rounds": rounds if site.has_batteries else None,
        "lifetime_bound": None if keys.watches else planner.bound(count),
        "lifetime_promised": promised,
        "lifetime_promised_days": site.days(promised),
        "battery_ran_out": rounds < len(site.world.readings),
        **battery,
        "compared_rounds": choice.rounds,
        "baselines": compared.reset_index().to_dict("records"),
        "curve": choice.curve.reset_index().to_dict("records"),
        "promises": choice.promises.reset_index().to_dict("records"),
        "ways": compare_ways(planner, keys, played) if weighs_ways else None,
        "full_turn": site.world.model.turn,
        "faults": faults,
        "events": events,
        "warnings": [*findings.about_readings(site, faults, events), *findings.about_plan(planner, choice, compared)],
        "run_command": run_command(setup.plugins.names),
        "settings": question.model_dump(mode="json"),
    }
    truth = site.world.truth.iloc[:rounds]
    sites = pd.DataFrame(
        {
            "share_read": played.sent.mean(axis=0),
            "rmse_unread": list(map(rmse, errors.T)),
            "share_missing": np.isnan(played.truth.readings).mean(axis=0),
            "suspect_readings": suspect.sum(axis=0),
        },
        pd.Index(site.ids, name="id"),
    )
    estimates, std, selected, reported = (
        pd.DataFrame(values, truth.index, truth.columns)
        for values in (played.estimates, played.std, played.selected.astype(int), played.reported.astype(int))
    )
    return Plan(
        estimates, std, selected, reported, truth, sites, choice.curve, compared, plain(summary), site.positions,
        handover, suspect=pd.DataFrame(suspect[taught:][:rounds], truth.index, truth.columns),
    )  # fmt: skip


def _policy_name(question: Question, setup: Setup) -> str | None:
    keys = setup.scenario.selection
    if keys.unscheduled:
        return None
    return "fixed" if question.fixed else setup.plugins.names.get("selection.policy", keys.policy)


def _battery(setup: Setup, played: Replay, matters: bool) -> dict[str, Any]:
    """Where the charge `matters` and the budget is only a forecast, because of loss or relays, it is emulated."""
    if setup.costs.exact or not matters:
        return battery_figures(setup, played.sent, played.promised)
    compile_kernels()
    return sample_run(setup, start_emulator(setup, list(map(InProcessPort, setup.network.ids))), len(played))
