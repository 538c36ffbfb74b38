import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsemote import InputError, reproduce
from sparsemote.papers.selection.claims import judge
from sparsemote.papers.selection.figures import measure
from sparsemote.papers.selection.settings import Settings, read_settings
from sparsemote.papers.selection.trial import Trial, draw_budget
from tests.support.networks import SMALL_SELECTION


def test_figures_data_and_page(tmp_path):
    calls = []
    result = reproduce("selection", seeds=1, changes=SMALL_SELECTION, progress=lambda *call: calls.append(call))
    result.write(tmp_path)
    rounds, left, nodes, efficiency = (pd.read_csv(tmp_path / f"figure-{n}.csv", index_col=0) for n in (2, 3, 4, 5))
    assert rounds.le(rounds["bound"], axis=0).all(axis=None)
    assert (rounds["lifetime policy"] >= 0.9 * rounds["bound"]).all()
    assert (rounds["round-robin"] < rounds["fullest battery first"]).all()
    assert nodes.sum().to_numpy() == pytest.approx(left.loc[6].to_numpy())
    assert efficiency.to_numpy() == pytest.approx((rounds / (16 * 80 - left)).to_numpy())
    assert result.data["figure-1"]["bound: known support"].max() < 0.02
    assert (tmp_path / "report.html").read_text("utf-8").count("data-picture=") == 5
    assert len(json.loads((tmp_path / "summary.json").read_text())["claims"]) == 12
    assert calls[-1] == (len(calls), len(calls))


def test_verdicts_follow_the_measurements():
    settings = read_settings(SMALL_SELECTION | {"energy.battery_j": 600, "energy.idle_j": 50})
    trial = Trial(settings, 0)
    measures = measure(settings, [life for count in settings.counts for life in trial.lives(count)])
    for gains, verdict in [((6, 6), "held"), ((6, 2), "depends on the reading"), ((2, 2), "did not hold")]:
        rounds = measures.rounds.copy()
        rounds[["paper", "paper with separate alphas"]] = np.outer(rounds["random"], gains)
        claims = judge(settings, replace(measures, rounds=rounds))
        assert [claim.verdict for claim in claims if "5.6" in claim.paper] == [verdict]


def test_a_node_at_the_rim_sends_at_641_watts():
    budget = draw_budget(read_settings({"network.nodes": 8, "network.sink_gap_m": 500}), 0)[1]
    assert budget.cost_j == pytest.approx(641 * 0.01, rel=1e-3)


@pytest.mark.parametrize(
    ("seeds", "changes", "message"),
    [
        (0, {}, "seeds"),
        (1, {"network.node": 20}, "did you mean network.nodes"),
        (1, {"selection.count": 64}, "less than network.nodes"),
        (1, {"signal.nonzeros": 65}, "from 1 to 64"),
        (1, {"energy.battery_j": 1e9}, "20000 at most"),
        (1, {"network.radius_m": 1e5}, "farthest node"),
        (1, {"network.radius_m": 100}, "nodes fit"),
    ],
)
def test_bad_requests(seeds, changes, message):
    with pytest.raises(InputError, match=message):
        reproduce("selection", seeds=seeds, changes=changes)


KEYS = [field.alias or name for name, field in Settings.model_fields.items()]


@given(st.sampled_from(KEYS) | st.text(), st.integers() | st.floats() | st.text() | st.booleans())
def test_a_change_is_taken_or_refused_by_name(key, value):
    try:
        outcome = read_settings({key: value}).model_dump(by_alias=True)[key] == value
    except InputError as error:
        outcome = key in str(error)
    assert outcome
