import numpy as np
import pandas as pd
import pytest

import sparsemote
from sparsemote import InputError
from tests.support.fields import field

LOGS = pd.DataFrame(field("daily", np.random.default_rng(0), 100, 8), columns=[*"abcdefg", 7])


def test_it_follows_a_field_far_better_than_the_last_readings_do():
    tracker, held, errors, inside = sparsemote.Tracker().fit(LOGS[:60]), LOGS.iloc[59].copy(), [], []
    for _, row in LOGS[60:].iterrows():
        nodes = tracker.select(2, forbidden=["a"])
        assert len(nodes) == 2
        assert nodes == tracker.select(2, forbidden="a")
        tracker.observe(row[nodes])
        held[nodes], found = row[nodes], tracker.estimate()
        assert found["estimate"][nodes].tolist() == pytest.approx(row[nodes].tolist())
        errors.append([np.mean((values - row) ** 2) for values in (found["estimate"], held)])
        inside.append(((found["estimate"] - row).abs() <= 1.96 * found["std"]).mean())
    own, last = np.sqrt(np.mean(errors, axis=0))
    assert own < 0.5 * last
    assert np.mean(inside) > 0.9


def test_it_asks_for_all_until_it_has_learned_and_rests_a_node_that_gives_nothing():
    rows, asked = LOGS.to_numpy(), []
    tracker = sparsemote.Tracker().fit(rows[:22])
    for row in rows[22:]:
        asked.append(tracker.select(2, required=[1]))
        tracker.observe({node: None if node == 3 else row[node] for node in asked[-1]})
    assert [len(nodes) for nodes in asked[:4]] == [8, 8, 2, 2]
    assert all(1 in nodes for nodes in asked)
    assert sum(3 in nodes for nodes in asked) < 15


def test_a_refused_round_loses_nothing():
    first, second = (sparsemote.Tracker().fit(LOGS[:30]) for _ in range(2))
    for bad, message in [
        ({"z": 1}, "no node 'z'"),
        ({"a": "warm"}, "numbers"),
        ({"a": np.inf}, "larger"),
        ([1], "dict"),
    ]:
        with pytest.raises(InputError, match=message):
            first.observe(bad)
    for tracker in (first, second):
        tracker.observe({})
    pd.testing.assert_frame_equal(first.estimate(), second.estimate())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tracker: tracker.select(1), "call fit"),
        (lambda tracker: tracker.fit(LOGS[:5]).estimate(), "call observe"),
        (lambda tracker: tracker.fit(LOGS[:5]).select(9), "from 1 to 8"),
        (lambda tracker: tracker.fit(LOGS.assign(time="noon")), "'time' holds no numbers"),
        (lambda tracker: tracker.fit(LOGS[:0]), "no reading"),
        (lambda tracker: sparsemote.Tracker("round"), "domain must be"),
    ],
)
def test_a_wrong_call_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call(sparsemote.Tracker())


def test_dir_lists_the_functions():
    assert {"plan", "run", "sweep", "Tracker"} <= set(dir(sparsemote))
    assert all(callable(getattr(sparsemote, name)) for name in dir(sparsemote))


def test_a_plan_displays_itself_and_can_be_run(bare_plans, tmp_path):
    plan = sparsemote.plan(LOGS[:50].rename(columns={"a": "<b>a"}), select=2)
    shown = plan._repr_html_()
    assert ("2 of 8" in shown, "Which sites matter" in shown, "<b>" in shown) == (True, True, False)
    results = sparsemote.run(plan, out=tmp_path)
    np.testing.assert_array_equal(results.estimates, plan.estimates)
    np.testing.assert_array_equal(sparsemote.run(tmp_path).estimates, plan.estimates)
