"""What a run came to, in plain words. docs/guides/emulating.md gives the thresholds."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparsemote.hardware.power import USES
from sparsemote.report.fates import CUT_OFF, FATES, MISSED, tally
from sparsemote.report.faults import fault_words, nodes_named
from sparsemote.report.metrics import misses, rmse
from sparsemote.report.results import Results
from sparsemote.report.wording import counted, listed

Grade = Literal["good", "flawed", "bad"]

_CLOSE, _USELESS = 1 / 3, 2 / 3  # the error, over that of a blind guess
_NEARLY_ALL = 0.95
_FAIR_COVERAGE = 0.8
_MOST_BRIEFS = 3


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    headline: str
    account: str  # how wrong and how complete
    troubles: list[str]
    remedies: list[str]
    faults: list[tuple[str, str]]  # the kind, and what it did


@dataclass(frozen=True)
class _Flaw:
    grade: Grade
    brief: str  # for the headline
    remedy: str
    trouble: str = ""  # if the summary's warnings do not tell of it


def verdict(results: Results) -> Verdict:
    summary = results.summary
    estimated = int(results.estimates.notna().any(axis=1).sum())
    share, accuracy = _accuracy(results)
    flaws = [*_of_results(results, estimated, share), *_of_network(results)]
    grade: Grade = "bad" if any(flaw.grade == "bad" for flaw in flaws) else "flawed" if flaws else "good"
    briefs = [flaw.brief for flaw in sorted(flaws, key=lambda flaw: flaw.grade != "bad")][:_MOST_BRIEFS]
    faults = summary["settings"]["faults"]
    headline = {
        "good": "The network works, despite its faults." if faults else "The network works.",
        "flawed": f"The network works, but {listed(briefs)}.",
        "bad": f"The network fails: {listed(briefs)}.",
    }[grade]
    account = (
        f"{accuracy} There was an estimate in {estimated:,} of {summary['rounds']:,} rounds, and "
        f"{summary['nodes_complete']:.1%} of the results had all of their round's readings."
    )
    troubles = summary["warnings"] + [flaw.trouble for flaw in flaws if flaw.trouble] + _missed(results)
    if collided := int((results.frames["collisions"] > 0).sum()):
        troubles.append(f"{collided:,} of {len(results.frames):,} frames collided at some receiver.")
    return Verdict(
        grade,
        headline,
        account.strip(),
        troubles,
        list(dict.fromkeys(flaw.remedy for flaw in flaws)),
        [(fault["kind"], fault_words(fault)) for fault in faults],
    )


def _missed(results: Results) -> list[str]:
    """Who was cut off or lost readings, the worst first, for each cause."""
    counts, lines = tally(results.fates), []
    for fate, (kind, cause) in FATES.items():
        if kind in (CUT_OFF, MISSED) and counts[fate].any():
            own = counts[fate][counts[fate] > 0].sort_values(ascending=False, kind="stable")
            rounds = "up to " * (own.nunique() > 1) + counted(own.max(), "round")
            what = f"{'was' if len(own) == 1 else 'were'} cut off for {rounds}"
            if kind == MISSED:
                what = f"lost {counted(own.sum(), 'reading')}"
            lines.append(f"N{nodes_named(list(own.index))[1:]} {what}: {cause}.")
    return lines


def _accuracy(results: Results) -> tuple[float, str]:
    """The error as a share of a blind guess's, or 0 if there is nothing to judge; and both in words."""
    summary, truth = results.summary, results.truth
    overall = rmse(misses(results.estimates, truth, summary.get("full_turn")))
    if np.isnan(overall):
        return 0, ""
    if (error := summary["rmse_unread"]) is not None:
        words = f"With {results.read_in_words} nodes read a round, the others are off by"
    else:
        error, words = overall, "The estimate is off by"
    words += (
        f" {error:.3g} {summary['unit']} (RMS)." if summary["unit"] else f" {error:.3g} (RMS, in the signal's unit)."
    )
    blind, guess = summary["rmse_training_mean"], "Guessing the history's mean"
    if blind is None:
        blind, guess = rmse(truth.sub(truth.mean(axis=1), axis=0)), "Guessing each round's mean"
    return (error / blind, f"{words} {guess} is off by {blind:.3g}.") if blind > 0 else (0, words)


def _of_results(results: Results, estimated: int, share: float) -> list[_Flaw]:
    summary, flaws = results.summary, []
    more = "Read more nodes (selection.count)." if results.is_field else "Take more projections (signal.rows)."
    if results.is_field and summary["read_a_round"] == summary["nodes"]:
        more = "Every node is read already: check the sensors, and try more signal.modes or another signal.basis."
    if estimated < summary["rounds"] / 2:
        brief = "most rounds gave no result" if estimated else "no round gave a result"
        flaws.append(_Flaw("bad", brief, _delivery_remedy(results)))
    elif estimated < _NEARLY_ALL * summary["rounds"]:
        flaws.append(_Flaw("flawed", "some rounds gave no result", _delivery_remedy(results)))
    if not results.passed:
        remedy = "Do not deploy these settings. Try another signal.resolution, and report the scenario as a bug."
        flaws.append(_Flaw("bad", "the nodes' arithmetic disagrees with the float reference", remedy))
    if share > _CLOSE:
        grade: Grade = "bad" if share > _USELESS else "flawed"
        brief = "the estimate is too far from the truth" if grade == "bad" else "the estimate is rough"
        remedy = more
        trouble = f"The error is {share:.0%} of that of a blind guess."
        if rmse(results.reference - results.truth) < rmse(results.estimates - results.truth) / 2:
            trouble += " Lost readings are the cause: with all of them it is less than half as large."
            remedy = _delivery_remedy(results)
        elif any(fault["kind"] == "stuck-sensor" for fault in summary["settings"]["faults"]):
            remedy = "A stuck sensor may mislead the estimate: list it in network.exclude and compare."
        flaws.append(_Flaw(grade, brief, remedy, trouble))
    if estimated and results.rounds["converged"].sum() < _NEARLY_ALL * results.rounds["results"].sum():
        learned = summary["rmse_training_mean"] is not None
        remedy = "Check the sensors, then learn the prior from a later or longer history." if learned else more
        flaws.append(_Flaw("flawed", "some results are in doubt", remedy))
    if summary["coverage_95"] is not None and summary["coverage_95"] < _FAIR_COVERAGE:
        trouble = f"The 95% error bars held the truth only {summary['coverage_95']:.0%} of the time."
        remedy = "Go by the measured error, not by the error bars."
        flaws.append(_Flaw("flawed", "the error bars are too narrow", remedy, trouble))
    if summary["saturated_readings"]:
        flaws.append(_Flaw("flawed", "some readings were out of range", "Set a coarser signal.resolution."))
    return flaws


def _of_network(results: Results) -> list[_Flaw]:
    summary, flaws = results.summary, []
    if cut := sum(FATES[fate][0] == CUT_OFF for fate in results.fates.iloc[-1]):
        remedy = "Give the nodes that are cut off another path: add a node between, move the sink, or reach farther."
        flaws.append(_Flaw("flawed", f"{cut:,} of {summary['nodes']:,} nodes ended cut off", remedy))
    if summary["nodes_complete"] < _NEARLY_ALL:
        flaws.append(_Flaw("flawed", "readings went missing", _delivery_remedy(results)))
    if summary["battery_ran_out"] and not summary["settings"]["until_empty"]:
        joules = summary["joules_a_node_a_round"]
        remedy = 'Fit larger batteries, read fewer nodes, or use selection.policy = "lifetime".'
        trouble = (
            f"The batteries paid for {summary['lifetime_rounds']:,} of {summary['rounds']:,} rounds. "
            f"The most went on {USES[max(joules, key=joules.get)]}."
        )
        flaws.append(_Flaw("flawed", "batteries ran out", remedy, trouble))
    off = ~results.alive.iloc[-1].to_numpy()
    if results.battery_j is not None:
        off &= results.battery_j.iloc[-1].to_numpy() > 0
    if off.any():
        remedy = "Replace the dead nodes, or list them in network.exclude."
        flaws.append(_Flaw("flawed", f"{off.sum():,} of {len(off):,} nodes ended dead", remedy))
    return flaws


def _delivery_remedy(results: Results) -> str:
    settings = results.summary["settings"]
    remedy = (
        "Get more frames through: look for lone nodes on the map, shorten the links, lower the loss, or give repairs "
        "more time than protocol.deadline_s = {deadline_s:g}."
    ).format_map(results.summary)
    if settings["protocol"]["exchange"] == "direct":
        remedy += ' With "direct", a lost relay cuts off the nodes behind it; "flood" goes round it.'
    if results.summary["collisions"]:
        remedy += " Frames collide when clocks are out of step: use better clocks, or a shorter protocol.period_s."
    return f"Run it without the faults to see what they cost. {remedy}" if settings["faults"] else remedy
