"""A plan, and its figures in words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from sparsemote.arrays import Floats
from sparsemote.report.battery import battery_lines, days_in_words
from sparsemote.report.display import Displayed
from sparsemote.report.files import Content
from sparsemote.report.several import joined_lines
from sparsemote.report.wording import counted, in_unit
from sparsemote.tracking.model import DEVIATIONS_95

PLAN_TABLES = ("estimates", "std", "selected", "reported", "sites")
POINTS_TABLES = ("points", "points_std")
PLAN_FILES = ("nodes.csv", "scenario.toml", "summary.json", "report.html")  # beside the tables and the readings
SCHEDULE, TOLERANCE, SEND_ON_DELTA, LESS_OFTEN = "schedule", "tolerance", "send-on-delta", "every node, less often"
_SETTINGS = {
    SCHEDULE: "a schedule (--select {:g})",
    TOLERANCE: "a tolerance (--tolerance {:g})",
    SEND_ON_DELTA: "send-on-delta (a delta of {:g})",
    LESS_OFTEN: "every node, less often (1 round in {:g})",
}
_PROMISES = {
    "tolerance": "no estimate is off by more than {:g}",
    "alarm_below": "an alarm below {:g}",
    "alarm_above": "an alarm above {:g}",
}
_RIVALS = {
    "rmse_last_value": "the last value, in rotation, gives {:.3g}",
    "rmse_send_on_delta": "send-on-delta gives {:.3g}",
}
_HOW = {
    "sdp": "those that tell most of the rest",
    "round-robin": "in rotation",
    "random": "at random",
    "lifetime": "those that tell most of the rest and keep the promised lifetime",
    "fixed": "always the same",
}


@dataclass(frozen=True)
class Plan(Displayed):
    """The first five tables have a row a replayed round. docs/reference/results.md describes them and the summary."""

    estimates: pd.DataFrame = field(repr=False)
    std: pd.DataFrame = field(repr=False)
    selected: pd.DataFrame = field(repr=False)
    reported: pd.DataFrame = field(repr=False)
    truth: pd.DataFrame = field(repr=False)
    sites: pd.DataFrame = field(repr=False)
    curve: pd.DataFrame = field(repr=False)
    baselines: pd.DataFrame = field(repr=False)
    summary: dict[str, Any]
    positions: Floats | None = field(repr=False)
    scenario_files: dict[str, Content] = field(repr=False)
    points: pd.DataFrame | None = field(default=None, repr=False)  # as `estimates`, with a column a place
    points_std: pd.DataFrame | None = field(default=None, repr=False)
    places: pd.DataFrame | None = field(default=None, repr=False)  # their x and y, on the plane of `positions`
    suspect: pd.DataFrame = field(repr=False, kw_only=True)  # flags, laid out as `truth`
    plugins: dict[str, object] = field(default_factory=dict, repr=False, kw_only=True)  # the user's own parts, by key
    quantities: dict[str, "Plan"] = field(default_factory=dict, repr=False, kw_only=True)  # if there are several

    def duration(self, rounds: float) -> str:
        words, hours = f"{rounds:,.0f} round{'s' * (rounds != 1)}", rounds * (self.summary["period_s"] or 0) / 3600
        if hours >= 24:
            return f"{words} ({hours / 24:,.1f} days)"
        return f"{words} ({hours:.2g} h)" if hours else words

    def headlines(self) -> list[tuple[str, str]]:
        if self.quantities:
            return joined_lines({name: part.headlines() for name, part in self.quantities.items()})
        summary = self.summary
        lines = list(self._reading_lines())
        if summary["kept"]:
            lines.append(("Loggers to keep", ", ".join(summary["kept"])))
        if (error := summary["rmse_unread"]) is not None:
            rivals = [words.format(summary[key]) for key, words in _RIVALS.items() if summary[key] is not None]
            beside = f" ({'; '.join(rivals)})" if rivals else ""
            lines.append(("RMSE on unread nodes", in_unit(error, summary["unit"]) + beside))
            lines.append(("Worst error", in_unit(summary["worst_error"], summary["unit"])))
            if (screened := summary["rmse_unread_screened"]) is not None and screened < 0.99 * error:
                lines.append(
                    ("Without the wild readings", f"{screened:.3g}, and at worst {summary['worst_error_screened']:.3g}")
                )
            if (sound := summary["rmse_unread_sound"]) is not None and sound < 0.99 * error:
                lines.append(("Without the suspect nodes", f"{sound:.3g}"))
            if fewer := summary["rmse_one_fewer"]:
                lines.append(("With one node fewer", f"{fewer:.3g}"))
            lines.append(("Within the 95% error bars", f"{summary['coverage_95']:.1%}"))
        if (between := summary["map"]) and between["rmse"] is not None:
            rival = f"inverse-distance weighting gives {between['rmse_inverse_distance']:.3g}"
            held = f"{between['coverage_95']:.1%} within the 95% error bars"
            error = in_unit(between["rmse"], summary["unit"])
            lines.append(("RMSE at a node's place without it", f"{error} ({rival}); {held}"))
        if self.points_std is not None:
            bar = in_unit(DEVIATIONS_95 * self.points_std.median().median(), summary["unit"])
            where = f"{counted(self.points_std.shape[1], 'place')}, in the folder's points tables"
            lines.append(("Places without a node", f"{where}; the usual 95% error bar is {bar}"))
        lines += battery_lines(summary)
        if summary["battery_days"] is None:
            lines.append(("Battery life", "to get this plan's, pass --nodes a file with battery_mah and volts"))
        if summary["lifetime_bound"] is not None:
            bound = f"the sink's budget allows up to {self.duration(summary['lifetime_bound'])}"
            lines.append(("Promised", f"at least {self.duration(summary['lifetime_promised'])}; {bound}"))
        lines += self._way_lines()
        ending = ", until the batteries gave out" if summary["battery_ran_out"] else ""
        lines.append(
            ("Replayed", f"{self.duration(summary['rounds'])}{ending}, after {summary['training_rows']} to learn")
        )
        return lines

    def way_in_words(self, point: Mapping[str, Any]) -> str:
        return _SETTINGS[point["way"]].format(point["setting"])

    def _reading_lines(self) -> Iterator[tuple[str, str]]:
        summary, settings = self.summary, self.summary["settings"]
        promises = [words.format(settings[key]) for key, words in _PROMISES.items() if settings[key] is not None]
        if promises:
            yield "Guarantee", "; ".join(promises)
            yield "Reports a round", f"{summary['reports_a_round']:.3g} of {summary['nodes']}, on average"
        if not summary["policy"]:
            return
        name = "Nodes read a round" if settings["select"] else "Recommended nodes a round"
        if settings["target_error"]:
            name = f"Fewest nodes for an error of {settings['target_error']:g}"
        how = _HOW.get(summary["policy"]) if summary["read_a_round"] < summary["nodes"] else "all of them"
        if summary["policy"] not in _HOW:
            how = f"by {summary['policy']}, which read {summary['reports_a_round']:.3g} on average"
        yield name, f"{summary['read_a_round']} of {summary['nodes']}: {how}"

    def _way_lines(self) -> Iterator[tuple[str, str]]:
        if not (ways := self.summary["ways"]):
            return
        if best := ways["recommended"]:
            aim = f"an RMSE of {ways['rmse_all']:.3g} over all cells"
            if tolerance := self.summary["settings"]["tolerance"]:
                aim = f"a worst error of {tolerance:g}"
            cell = f" on {ways['assumed_mah']:,} mAh" if ways["assumed_mah"] else ""
            star = "" if self.summary["exchange"] == "star" else ", with --set protocol.exchange=star"
            lasts = f"lasts {days_in_words(best['battery_days'])}{cell}{star}"
            yield "Recommended way", f"for {aim}: {self.way_in_words(best)}, which {lasts}"
            if rival := ways["rival"]:
                lasts = f"lasts {days_in_words(rival['battery_days'])}"
                wins = ", so it wins on your data" if rival["battery_days"] > best["battery_days"] else ""
                yield "The best rival", f"{self.way_in_words(rival)} {lasts}{wins}"
        if (days := ways["guarantee_costs_days"]) is not None:
            point = ways["guarantee"]
            kept = f"within {point['setting']:g} lasts {days_in_words(point['battery_days'])}"
            cost = f"{days_in_words(abs(days))} {'less' if days > 0 else 'more'}"
            yield "A guarantee's cost", f"{kept}: {cost} than the same RMSE with no guarantee"
