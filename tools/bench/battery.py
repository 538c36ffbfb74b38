"""Days on a battery, by the power model: python -m tools.bench.battery [READINGS [NODE_TO_LEAVE_OUT ...]]

With a file of readings, it compares the four ways of saving charge on them.
"""

import sys
from collections import Counter

import sparsemote
from sparsemote.hardware.power import uses_in_words
from tools.bench.figures import Row, credits_of, record

TARGET_ERROR = 0.2
CASES: dict[str, tuple[str, dict[str, object]]] = {
    "`lora-thirty`: 2,400 mAh, 6 of 30 read every ten minutes": ("lora-thirty", {}),
    "the same, losing 10% of packets": ("lora-thirty", {"channel.loss": 0.1}),
    "`sea-twelve`: 2,000 mAh, 3 of 12 read every hour": ("sea-twelve", {}),
    "`field-five`: Picos on 2,500 mAh at 3.6 V": ("field-five", {"network.battery_j": 2500 * 3.6 * 3.6}),
}


def bundled() -> None:
    summaries = [sparsemote.run(name, changes=changes).summary for name, changes in CASES.values()]
    rows: list[Row] = [
        {
            "network": case,
            "days": summary["battery_days"],
            "days if all are read": summary["battery_days_reading_all"],
            "mAh a day": summary["mah_a_day"],
            "most of it on": uses_in_words(dict(Counter(summary["mah_a_day_by_use"]).most_common(2))),
        }
        for case, summary in zip(CASES, summaries, strict=True)
    ]
    days, reading_all = summaries[0]["battery_days"], summaries[0]["battery_days_reading_all"]
    method = """These are emulated runs of bundled scenarios, for the node that empties first. The currents are the
        power model's, and none was measured."""
    headline = f"""**Batteries.** Thirty LoRa nodes on 2,400 mAh, of which six report every ten minutes, last
        {days:,.0f} days by the power model. Reading all thirty gives {reading_all:,.0f}."""
    record("battery-days", "Batteries", "Days on a battery", method, rows, headline=headline)


def ways(path: str, exclude: list[str]) -> None:
    plan = sparsemote.plan(path, exclude=exclude, board="heltec-wsl3", sensor="sht4x", target_error=TARGET_ERROR)
    rows: list[Row] = [
        {
            "way": point["way"] + ("" if point["fits_the_air"] else " (over the duty cycle)"),
            "reports a round": point["reports_a_round"],
            "worst error": point["worst_error"],
            "days": point["battery_days"],
        }
        for point in plan.summary["ways"]["best"]
    ]
    method = f"""`plan` finds each way's longest-lasting setting with an RMSE of {TARGET_ERROR} over all readings, for
        Heltec boards on 2,400 mAh. The settings are searched on the rows that score them."""
    record("battery-ways", "Batteries", "Four ways to save charge", method, rows, credits=credits_of([path]))


if __name__ == "__main__":
    if sys.argv[1:]:
        ways(sys.argv[1], sys.argv[2:])
    else:
        bundled()
