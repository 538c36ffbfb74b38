"""The page of a run: its verdict, and the causes that it gives. test_in_browser.py looks at what it draws."""

import html
import subprocess
import sys
from dataclasses import replace
from typing import get_args

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sparsemote import run
from sparsemote.report.fates import Fate
from sparsemote.report.faults import fault_words
from sparsemote.report.layout import spread_by_hops, strongest_links
from sparsemote.report.run_page import run_page
from sparsemote.report.verdict import verdict
from sparsemote.scenario.loading import load_scenario
from sparsemote.scenario.schema import Fault
from tests.support.browser import own_text
from tests.support.traces import packets

SMALL = {"network.nodes": 12, "network.radius_m": 50, "selection.count": 6, "rounds": 6}
DEATH = {"kind": "death", "nodes": ["3"], "from_round": 2}
REBOOT = {"kind": "reboot", "nodes": list(range(1, 13)), "round": 2}


@pytest.fixture(scope="module")
def healthy():
    return run("demo", changes=SMALL)


@pytest.fixture(scope="module")
def troubled():
    """Slots keep frames apart, so the collisions are planted."""
    results = run("demo", changes=SMALL | {"faults": [DEATH], "network.battery_j": 1000})
    return replace(results, frames=results.frames.assign(collisions=3 * (results.frames.index < 2)))


def test_a_healthy_network_needs_nothing_done(healthy):
    found = verdict(healthy)
    assert (found.grade, found.headline, found.troubles, found.remedies) == ("good", "The network works.", [], [])
    unread = (healthy.estimates - healthy.truth).to_numpy()[healthy.selected == 0]
    assert f"6 of 12 nodes read a round, the others are off by {np.mean(unread**2) ** 0.5:.3g} " in found.account


def test_with_a_tolerance_the_verdict_counts_the_nodes_that_reported():
    results = run("lora-thirty", changes={"network.nodes": 8, "selection.tolerance": 0.1, "rounds": 12})
    assert f"With {results.reported.sum(axis=1).mean():.1f} of 8 nodes read a round" in verdict(results).account


def test_faults_and_what_they_did_are_named(troubled):
    found = verdict(troubled)
    assert (found.grade, "1 of 12 nodes ended dead" in found.headline) == ("flawed", True)
    assert found.faults[0] == ("death", "no power at node '3', from round 2 on")
    assert f"2 of {len(packets(troubled.trace))} frames collided at some receiver." in found.troubles


@pytest.mark.parametrize(
    ("name", "changes", "headline", "remedy"),
    [
        ("demo", SMALL | {"channel.loss": 1, "rounds": 1}, "fails: the estimate is too far", "Get more frames through"),
        ("demo", SMALL | {"network.battery_j": 5}, "batteries ran out", "larger batteries"),
        ("demo", SMALL | {"faults": [REBOOT]}, "but some rounds gave no result", "without the faults"),
        ("paper-six", {"rounds": 1, "signal.rows": 2}, "fails: the estimate is too far", "signal.rows"),
        (
            "paper-six",
            {"rounds": 1, "faults": [{"kind": "death", "nodes": list("123456")}]},
            "no round gave",
            "Replace",
        ),
    ],
)
def test_a_failure_gets_its_own_remedy_and_a_page(name, changes, headline, remedy, tmp_path):
    found = verdict(run(name, changes=changes, out=tmp_path))
    assert headline in found.headline
    assert remedy in " ".join(found.remedies)
    page = html.unescape((tmp_path / "report.html").read_text("utf-8"))
    assert all(words in page for words in (found.headline, *found.remedies))


def test_arithmetic_that_disagrees_fails_the_network(healthy):
    found = verdict(replace(healthy, summary=healthy.summary | {"agreement": {"passed": False}}))
    assert (found.grade, "disagrees" in found.headline) == ("bad", True)


def test_every_kind_of_fault_has_words_of_its_own():
    needed = {"nodes": ["1"], "round": 2}
    faults = [
        {"kind": kind} | {key: needed[key] for key in needed if key in keys.model_fields}
        for keys in get_args(get_args(Fault)[0])
        for kind in get_args(keys.model_fields["kind"].annotation)
    ]
    words = {fault_words(fault.model_dump()) for fault in load_scenario("demo", {"faults": faults}).faults}
    assert len(words) == len(faults) > 10


def test_the_page_is_the_same_each_time_and_names_no_other_file(healthy, tmp_path):
    text = run_page(healthy, "demo")
    run("demo", changes=SMALL, out=tmp_path)
    assert (tmp_path / "report.html").read_text("utf-8").startswith(text)  # and then its digest
    own = own_text(tmp_path / "report.html").replace('<link rel="icon" href="data:,">', "")
    assert [word for word in ("://", "src=", "href=", "url(", "@import", "innerHTML") if word in own] == []


def test_a_page_does_not_wait_for_the_chart_library_to_be_imported():
    code = "import sys, sparsemote.report.page as p; p.render_page('base.html', '', 0); exit('bokeh' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_lost_reading_is_one_that_was_taken_and_that_the_sink_did_without():
    changes = SMALL | {"protocol.exchange": "direct", "channel.loss": 0.6, "protocol.deadline_s": 8}
    results = run("demo", changes=changes)
    lost = results.fates.isin([Fate.LOST, Fate.COLLIDED])
    assert lost.any(axis=None)
    assert (results.reported == (lost | (results.fates == Fate.READ))).all(axis=None)
    assert (results.rounds["complete"][lost.any(axis=1)] == 0).all()
    unheard = (results.selected == 1) & (results.reported == 0)
    assert (unheard == (results.fates == Fate.UNHEARD)).all(axis=None)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({"kind": "sink-loss", "from_round": 2, "until_round": 3}, Fate.SINK_OFF),
        ({"kind": "one-way", "nodes": ["3"], "from_round": 2, "until_round": 3}, Fate.PARTED),
        ({"kind": "reboot", "nodes": ["3"], "round": 2}, Fate.JOINING),
    ],
)
def test_a_fault_is_given_as_the_cause_in_its_own_round(fault, expected):
    changes = SMALL | {"protocol.exchange": "direct", "selection.count": 12, "channel.loss": 0, "rounds": 3}
    assert run("demo", changes=changes | {"faults": [fault]}).fates["3"].tolist() == [Fate.READ, Fate.READ, expected]


def test_without_a_sink_a_reading_must_reach_most_nodes():
    fates = run("paper-six", changes={"rounds": 1, "faults": [{"kind": "partition", "nodes": ["1"]}]}).fates
    assert fates.iloc[0].tolist() == [Fate.PARTED, *[Fate.READ] * 5]


def test_a_map_is_filled_only_between_true_places(healthy, tmp_path):
    healthy.truth.to_csv(tmp_path / "logs.csv")
    (tmp_path / "logged.toml").write_text('network.topology = "disc"\nsignal = {kind = "field", readings = "logs.csv"}')
    scattered = run(tmp_path / "logged.toml")
    assert scattered.positions is not None
    assert ["the colour fades" in run_page(results, "") for results in (healthy, scattered)] == [True, False]


def test_the_strongest_links_are_kept():
    delivery = np.array([[0, 1, 0.2], [0.5, 0, 0], [0, 1, 0]])
    assert strongest_links(delivery, 2) == ([(0, 1, 75), (1, 2, 50)], 3)


def test_a_layout_keeps_neighbours_close_and_stations_apart():
    graph = nx.grid_2d_graph(5, 6)
    graph.add_node("lone")
    links = nx.to_numpy_array(graph)
    places = spread_by_hops(links)
    distances = cdist(places, places)
    assert distances[links > 0].max() < 2
    assert distances[~np.eye(len(links), dtype=bool)].min() > 0.5
