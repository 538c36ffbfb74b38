"""`plan`: learn from the first rows of a user's readings, and replay the rest through the sink."""

from collections.abc import Callable, Mapping, Sequence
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
from sparsemote.planning.choice import Choice, choose
from sparsemote.planning.handover import run_command, scenario_files
from sparsemote.planning.planner import Planner
from sparsemote.planning.question import Question, ask
from sparsemote.planning.replay import Replay
from sparsemote.planning.site import Source, load_site
from sparsemote.planning.ways import compare_ways
from sparsemote.report.battery import battery_figures, days_in_words
from sparsemote.report.files import plain
from sparsemote.report.folders import Out, claim
from sparsemote.report.metrics import coverage_95, rmse, worst
from sparsemote.report.plan import PLAN_FILES, Plan
from sparsemote.report.results import RESULTS_FORMAT


def plan(
    readings: Source,
    *,
    nodes: Source | None = None,
    select: int | None = None,
    target_error: float | None = None,
    tolerance: float | None = None,
    alarm_below: float | None = None,
    alarm_above: float | None = None,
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
    `start` and `end`.
    """
    question = ask(
        select=select, target_error=target_error, train=train, lifetime=lifetime, days=days, fixed=fixed,
        exclude=exclude, board=board, modem=modem, sensor=sensor, domain=domain, seed=seed, tolerance=tolerance,
        alarm_below=alarm_below, alarm_above=alarm_above, **reading,
    )  # fmt: skip
    sources = [Path(source) for source in (readings, nodes) if isinstance(source, str | Path)]
    with claim(out, "plan", PLAN_FILES, overwrite, sources) as folder:
        planner = Planner(load_site(readings, nodes, question, changes or {}), question, progress)
        result = _result(planner, choose(planner))
        if folder:
            from sparsemote.report.plan_page import plan_files  # only a page waits for matplotlib

            title = "Plan" if isinstance(readings, pd.DataFrame) else f"Plan for {Path(readings).name}"
            folder.write(plan_files(result, title))
    return result


def _result(planner: Planner, choice: Choice) -> Plan:
    site, question, keys, played = planner.site, planner.question, choice.keys, choice.replay
    count, taught, rounds = keys.count or 0, len(site.world.history), len(played)
    if not rounds:
        raise InputError("the batteries cannot pay for the first round: check their size and the costs")
    setup = site.selecting(keys)
    (faults, events), compared = findings.faults_and_events(site), baselines(planner, keys, played, choice.rounds)
    errors, suspect = played.all_errors, site.suspect & np.isin(site.ids, [fault["node"] for fault in faults])
    battery, promised = _battery(setup, played), planner.promise(keys, played)
    if promised and battery["battery_days"] and not setup.costs.exact:  # the emulator may know better than the budget
        promised = min(promised, int(battery["battery_days"] * DAY_S / setup.period_s))
    if keys.watches and question.days and battery["battery_days"] < question.days:
        raise InputError(
            f"with this guarantee the batteries last {days_in_words(battery['battery_days'])}, not {question.days:g}, "
            f"on {battery['hardware']}: widen it, read fewer nodes, or sample less often with --interval"
        )
    weighs_ways = site.hardware_matters and not (question.fixed or setup.network.given_j or site.too_short)
    summary: dict[str, Any] = {
        "format": RESULTS_FORMAT,
        "sparsemote": version("sparsemote"),
        "seed": question.seed,
        "rounds": rounds,
        "training_rows": taught,
        "period_s": site.period_s or None,
        "nodes": len(site.ids),
        "quantity": setup.scenario.measured[0].name,
        "unit": setup.scenario.measured[0].unit,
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
        "ways": compare_ways(planner, played) if weighs_ways else None,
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
    handover = scenario_files(
        setup.scenario.changed("signal", domain=site.world.model.domain),
        rounds,
        site.table,
        site.nodes,
        setup.plugins.names,
    )
    return Plan(
        estimates, std, selected, reported, truth, sites, choice.curve, compared, plain(summary), site.positions,
        handover,
    )  # fmt: skip


def _policy_name(question: Question, setup: Setup) -> str | None:
    keys = setup.scenario.selection
    if keys.unscheduled:
        return None
    return "fixed" if question.fixed else setup.plugins.names.get("selection.policy", keys.policy)


def _battery(setup: Setup, played: Replay) -> dict[str, Any]:
    """Where the budget is only a forecast, because of loss or relays, the network is emulated."""
    if setup.costs.exact:
        return battery_figures(setup, played.sent, played.promised)
    compile_kernels()
    return sample_run(setup, start_emulator(setup, list(map(InProcessPort, setup.network.ids))), len(played))
