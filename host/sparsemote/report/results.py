"""The results of a run, and its figures in words."""

import math
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from sparsemote.arrays import Floats
from sparsemote.report.battery import battery_lines
from sparsemote.report.display import Displayed
from sparsemote.report.several import joined_lines
from sparsemote.report.wording import in_unit, number

RESULTS_FORMAT = 1
RUN_TABLES = ("estimates", "std", "reference", "truth", "selected", "reported", "lapsed")
RUN_FILES = ("trace.pcapng", "summary.json", "report.html")  # beside the tables


@dataclass(frozen=True)
class Results(Displayed):
    """Each table has a row a round. docs/reference/results.md describes them and the summary."""

    estimates: pd.DataFrame = field(repr=False)
    std: pd.DataFrame = field(repr=False)
    reference: pd.DataFrame = field(repr=False)
    truth: pd.DataFrame = field(repr=False)
    selected: pd.DataFrame = field(repr=False)
    rounds: pd.DataFrame = field(repr=False)
    summary: dict[str, Any]
    trace: bytes = field(repr=False)  # a pcapng file
    frames: pd.DataFrame = field(repr=False)  # a row a transmission. Stations are the nodes in turn, then the sink.
    alive: pd.DataFrame = field(repr=False)  # at each round's end
    battery_j: pd.DataFrame | None = field(repr=False)
    positions: Floats | None = field(repr=False)
    delivery: Floats = field(repr=False)  # [sender, receiver]: a link's chance
    reported: pd.DataFrame = field(repr=False)
    lapsed: pd.DataFrame | None = field(repr=False)  # if the nodes watch
    fates: pd.DataFrame = field(repr=False)  # a `Fate` of report/fates.py: whether a reading arrived, or why not
    sited: bool = field(repr=False)  # whether the field was read at `positions`, which may have been drawn at random
    quantities: dict[str, "Results"] = field(default_factory=dict, repr=False, kw_only=True)  # if there are several

    @property
    def passed(self) -> bool:
        """Whether the nodes' results agree with the float reference."""
        return bool(self.summary["agreement"]["passed"])

    @property
    def is_field(self) -> bool:
        """Whether the tables have a column a node, rather than a column a sample."""
        return self.summary["settings"]["signal"]["kind"] not in ("sparse", "series")

    @property
    def read_in_words(self) -> str:
        """How many nodes a round reads. Nodes that watch decide that themselves, so for them it is the mean."""
        summary = self.summary
        read = f"{summary['read_a_round']:,}" if self.lapsed is None else f"{summary['reports_a_round']:,.1f}"
        return f"{read} of {summary['nodes']:,}"

    def headlines(self) -> list[tuple[str, str]]:
        if self.quantities:
            return joined_lines({name: part.headlines() for name, part in self.quantities.items()})
        summary, agreement = self.summary, self.summary["agreement"]
        guarantee = summary["guarantee"]
        lines = [
            ("Rounds", f"{summary['rounds']}"),
            ("Nodes read a round", self.read_in_words),
        ]
        if summary["rmse_unread"] is not None:
            baseline = summary["rmse_training_mean"]
            beside = "" if baseline is None else f" (the training mean gives {baseline:.3g})"
            lines.append(("RMSE on unread nodes", in_unit(summary["rmse_unread"], summary["unit"]) + beside))
            lines.append(("Worst error", in_unit(summary["worst_error"], summary["unit"])))
        elif summary["median_error"] is not None:
            lines.append(("Relative error, median", f"{summary['median_error']:.3g}"))
        if guarantee:
            kept = math.floor(1e4 * guarantee["kept"]) / 1e4
            lines.append(("Guarantee", f"kept in {kept:.2%} of the cells; {guarantee['lapsed']:.2%} are marked lapsed"))
        if summary["coverage_95"] is not None:
            lines.append(("Within the 95% error bars", f"{summary['coverage_95']:.1%}"))
        lines.append(("Results from all readings", f"{summary['nodes_complete']:.1%}"))
        if agreement["results_compared"]:
            word = "agree" if agreement["passed"] else "DISAGREE"
            spread = f"median {agreement['median']:.1e}, largest {agreement['largest']:.1e}"
            lines.append(("Fixed against float", f"{word}: {spread}"))
        lines.append(("Bytes sent a node a round", number(summary["bytes_a_node_a_round"])))
        if summary["joins"]:
            lines.append(("Joins", f"{summary['joins']}, the longest {summary['longest_join_s']:.0f} s after its boot"))
        lines += battery_lines(summary)
        if summary["lifetime_bound"] is not None:
            lasted = f"{'' if summary['battery_ran_out'] else 'at least '}{summary['lifetime_rounds']} round"
            lasted += "s" * (summary["lifetime_rounds"] != 1)
            lines.append(("Batteries lasted", f"{lasted} (the bound is {summary['lifetime_bound']})"))
        if summary["least_free_heap_bytes"] is not None:
            lines.append(("Least free heap", f"{summary['least_free_heap_bytes']} bytes"))
        return lines
