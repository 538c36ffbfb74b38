"""The pages in Firefox, as a reader uses them. What they draw and say is compared with the CSV files beside them."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import ActionChains, Keys

import sparsemote
from sparsemote.report import field, run_page
from sparsemote.report.drawing import Axis, Curve, Picture
from sparsemote.report.files import write_files
from sparsemote.report.reproduction import Reproduction, claim
from sparsemote.report.sweep import Sweep
from sparsemote.report.sweep_page import sweep_files
from tests.support.browser import DESKTOP, PHONE
from tests.support.fields import field as made_up
from tests.support.traces import packets
from tests.support.troubled import BEHIND, FAR, MUTE, NAMES, PARTED, RELAY, STUCK, UNITS, nodes_table, troubled_run

both_widths = pytest.mark.parametrize("width", [DESKTOP, PHONE])
TITLE = "</title><script>window.hacked=1</script>"
EARLIER = "#rounds [aria-label='Earlier round']"
TOUCH_ACTION = """
const {x, y, width, height} = arguments[0].getBoundingClientRect();
const within = root => root.elementFromPoint(x + width / 2, y + height / 2);
let touched = within(document);
while (touched.shadowRoot && within(touched.shadowRoot) !== touched) touched = within(touched.shadowRoot);
return getComputedStyle(touched).touchAction;
"""
FILL_AT = """
const {image: [pixels], x, y, dw, dh} = document.getElementById("map").chart.contents().layers.fill;
const [east, north] = arguments, high = Math.round(Math.sqrt(pixels.length * dh / dw)), wide = pixels.length / high;
const at = Math.floor((north - y) / dh * high) * wide + Math.floor((east - x) / dw * wide);
return [...new Uint8Array(Uint32Array.of(pixels[at]).buffer)];
"""


def table(folder, name):
    """With the names as they were before they were made safe for a spreadsheet."""
    return pd.read_csv(folder / f"{name}.csv", index_col=0).rename(columns=lambda name: name.removeprefix("'"))


def layer(browser, chart, name):
    return {key: np.array(values) for key, values in browser.drawn(chart)["layers"][name].items()}


def assert_drawn(drawn, written):
    np.testing.assert_allclose(np.array(drawn, float), written, rtol=1e-6)


def figure_after(word, text):
    return float(re.search(rf"{word}\s+(-?[\d.]+)", text)[1])


def assert_sound(browser):
    browser.check()
    assert browser.run("return [window.hacked, document.scripts.length, document.images.length]") == [None, 3, 0]


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """Slots keep frames apart, so two collisions are planted in the last round."""
    folder = tmp_path_factory.mktemp("run")
    results = troubled_run(folder)
    frames = results.frames.assign(collisions=3 * results.frames.index.isin(results.frames.index[[-4, -1]]))
    parts = {name: replace(part, frames=frames) for name, part in results.quantities.items()}
    results = replace(results, frames=frames, quantities=parts)
    (folder / "out" / "report.html").write_text(run_page.run_page(results, TITLE), "utf-8")
    return results, folder / "out"


@both_widths
def test_a_run(browser, troubled, width):
    results, folder = troubled
    estimates, truth = table(folder, "estimates-temperature"), table(folder, "truth-temperature")
    browser.open(folder / "report.html", width)
    assert (browser.run("return innerWidth"), browser.text("h1")) == (width, TITLE)
    assert "2 of 8 nodes ended cut off" in browser.text(".verdict h2")

    # Who was cut off, and why
    rows = {name: cells for name, *cells in browser.rows("#nodes")}
    assert rows[FAR] == ["0", "10", "0", "10", "0", "0", "no link leads there and back (10)"]
    assert rows[BEHIND][-1] == "every path led through a dead node (5)"
    assert (rows[PARTED][-1], rows[RELAY][-1]) == ("a fault broke the links (2)", "a fault cut the power (5)")
    assert rows[STUCK][0] == str(table(folder, "reported")[STUCK].sum())
    assert [NAMES[node] for node in layer(browser, "#map", "cut off")["station"]] == [BEHIND, FAR]
    assert layer(browser, "#troubles", "dead")["x"].tolist() == [4.5]

    # The map: nothing hides anything, it zooms, and the keys reach a node
    nodes = layer(browser, "#map", "nodes")
    assert_drawn(nodes["value"], estimates.iloc[9])
    assert_drawn(layer(browser, "#truth-map", "nodes")["value"], truth.iloc[9])
    whole, plot_px = np.diff(browser.drawn("#map")["x"])[0], browser.find("#map .plot").size["width"]
    gaps = [np.hypot(*np.subtract(*pair)) for pair in combinations(zip(nodes["x"], nodes["y"], strict=True), 2)]
    assert min(gaps) * plot_px / whole > nodes["size"][0]
    browser.press("#map .plot", "+")
    assert np.diff(browser.drawn("#map")["x"])[0] == pytest.approx(whole / 2)
    browser.choose("#node", RELAY)
    browser.press("#map .plot", Keys.ESCAPE + Keys.DOWN)
    assert browser.text("#tip").startswith(f"{BEHIND}, cut off")
    assert figure_after("Truth", browser.text("#figures")) == pytest.approx(truth[BEHIND].iloc[9], rel=1e-5)
    assert_drawn(layer(browser, "#series", "estimate")["y"], estimates[BEHIND])

    # A tip follows the round
    browser.run("document.querySelector('#rounds input').focus()")
    browser.mouse("#map", *nodes_table().loc[MUTE])
    ActionChains(browser.driver).send_keys(Keys.LEFT).perform()
    assert browser.text("#rounds output").startswith("Round 8")
    assert figure_after("truth", browser.text("#tip")) == pytest.approx(truth[MUTE].iloc[8], rel=1e-5)

    # A click picks a round, but a double click only undoes the zoom
    whole = browser.drawn("#errors")["x"]
    browser.mouse("#errors", 1, 0.1, "drag", (6, 0.1))
    assert browser.drawn("#errors")["x"] == pytest.approx([1, 6], abs=0.1)
    browser.mouse("#errors", 3, 0.1, "double_click")
    assert (browser.drawn("#errors")["x"], browser.text("#rounds output")[:7]) == (whole, "Round 8")
    browser.mouse("#errors", 9, 0.1, "click")
    assert browser.text("#rounds output").startswith("Round 9")

    # The radio and the batteries
    sent = [time_us / 1e6 for _, time_us, _ in packets((folder / "trace.pcapng").read_bytes())]
    began = results.rounds["start_ms"].iloc[9] / 1000
    collided = layer(browser, "#timeline", "collided")["x"] + began
    assert collided == pytest.approx([sent[-4], sent[-1]])
    assert f"{sum(time >= began for time in sent)}, of which 2 collided" in browser.text("#frames")
    browser.click("#collision")
    start, end = np.add(browser.drawn("#timeline")["x"], began)
    assert start < sent[-4] < end < sent[-1]
    assert_drawn(layer(browser, "#batteries", "least")["y"], results.battery_j.min(axis=1))

    # The other quantity
    browser.click("#quantities button:last-child")
    assert browser.text("#quantities [aria-pressed=true]") == f"humidity ({UNITS['humidity']})"
    assert_drawn(layer(browser, "#map", "nodes")["value"], table(folder, "estimates-humidity").iloc[9])
    assert_sound(browser)


def test_a_thinned_run_says_so_and_keeps_the_worst(browser, troubled, monkeypatch, tmp_path):
    monkeypatch.setattr(field, "MOST_ROUNDS", 3)
    monkeypatch.setattr(field, "MOST_SERIES_CELLS", 20)
    for name, most in {"MOST_FRAMES": 6, "MOST_LINKS": 5, "MOST_POINTS": 2}.items():
        monkeypatch.setattr(run_page, name, most)
    results = troubled[0].quantities["humidity"]
    estimates = results.estimates.copy()
    estimates.iloc[6] = results.truth.iloc[6] + 1000
    write_files(tmp_path, run_page.run_files(replace(results, estimates=estimates), "run"))
    browser.open(tmp_path / "report.html", PHONE)
    words = " ".join(browser.text("body").split())
    for notice in ("3 of the 10 rounds", "links, 5 are drawn", "worst of 5 rounds", "in each 4", "only the first 2"):
        assert notice in words
    series = layer(browser, "#series", "estimate")
    assert (len(series["x"]), series["x"][1]) == (3, 6)
    assert_drawn(series["y"], table(tmp_path, "estimates")[FAR].iloc[series["x"]])
    assert layer(browser, "#errors", "error")["y"][1] == pytest.approx(1000)
    browser.click(EARLIER)
    assert_drawn(layer(browser, "#map", "nodes")["value"], table(tmp_path, "estimates").iloc[6])
    assert_sound(browser)


def test_a_failed_run_in_a_notebook(browser, tmp_path):
    results = sparsemote.run("paper-six", changes={"rounds": 1, "signal.rows": 2}, out=tmp_path / "out")
    (tmp_path / "cell.html").write_text(f"<!doctype html><meta charset=utf-8>{results._repr_html_()}", "utf-8")
    browser.open(tmp_path / "cell.html")
    assert ["Rounds", "1"] in browser.rows("table")
    browser.driver.switch_to.frame(0)
    assert browser.text(".verdict.bad h2").startswith("The network fails: the estimate is too far")
    truth, drawn = table(tmp_path / "out", "truth").iloc[0], layer(browser, "#signal", "truth")["y"]
    assert_drawn(drawn[truth != 0], truth[truth != 0])
    assert_sound(browser)


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """200 of the rows are replayed, and one of those has a wild reading."""
    folder, times = tmp_path_factory.mktemp("plan"), pd.date_range("2024-05-01", periods=250, freq="h", name="time")
    logs = pd.DataFrame(made_up("daily", np.random.default_rng(0), 250, 8).round(2), times, NAMES)
    logs.loc[times[230], PARTED] = 85
    sparsemote.plan(logs, nodes=nodes_table(), select=2, train=0.2, out=folder)
    return logs.iloc[50:], folder


@both_widths
def test_a_plan(browser, planned, width):
    logs, folder = planned
    estimates, std, reported = (table(folder, name) for name in ("estimates", "std", "reported"))
    sites = pd.read_csv(folder / "sites.csv").set_axis(NAMES)
    browser.open(folder / "report.html", width)

    # The table sorts, and shows a node's whole series with its suspect reading
    assert [row[0] for row in browser.rows("#sites-0")] == list(sites["rmse_unread"].sort_values().index[::-1])
    browser.click("#sites-0 th:nth-child(2) button")
    assert [row[1] for row in browser.rows("#sites-0")] == [
        f"{float(f'{100 * share:.2g}'):g}%" for share in sorted(sites["share_read"])[::-1]
    ]
    browser.click(f"#sites-0 [data-key='{NAMES.index(PARTED)}'] button")
    drawn = browser.drawn("#series")["layers"]
    assert list(pd.to_datetime(drawn["estimate"]["x"], unit="ms")) == list(logs.index)
    assert_drawn(drawn["estimate"]["y"], estimates[PARTED])
    assert_drawn(drawn["truth"]["y"], logs[PARTED])
    assert_drawn(drawn["band"]["y"][:200], (estimates - 1.96 * std)[PARTED])
    assert_drawn(drawn["readings"]["y"], logs[PARTED][reported[PARTED].to_numpy() == 1])
    assert drawn["suspect"] == {"x": [drawn["estimate"]["x"][180]], "y": [85]}
    assert layer(browser, "#map", "suspect")["station"].tolist() == [NAMES.index(PARTED)]

    # The keys walk along the series, and the map shows who was read in that round
    browser.press("#series .plot", Keys.HOME + Keys.RIGHT + Keys.ENTER)
    assert browser.text("#tip").startswith("2024-05-03 03:00\n")
    assert layer(browser, "#map", "read")["station"].tolist() == np.flatnonzero(reported.iloc[1]).tolist()
    assert_drawn(layer(browser, "#map", "nodes")["value"], estimates.iloc[1])

    # The field is filled with about a node's colour round it, and fades far from all
    *near, opacity = browser.run(FILL_AT, *map(int, nodes_table().loc[BEHIND]))
    colour = re.findall(r"\d+", layer(browser, "#map", "nodes")["colour"][NAMES.index(BEHIND)])
    assert near == pytest.approx(list(map(int, colour)), abs=25)
    assert opacity > 150 > 20 > browser.run(FILL_AT, 150, -90)[3]

    # Which sites matter
    browser.choose("#layer", "Share of rounds read")
    assert_drawn(layer(browser, "#map", "nodes")["value"], 100 * sites["share_read"])
    assert "The set of nodes changes from round to round. A round read 2 of the 8" in browser.text("#turnover")
    boxes = layer(browser, "#schedule", "read")
    assert (boxes["right"] - boxes["x"]).sum() == 3_600_000 * reported.to_numpy().sum()

    # Each picture is drawn at the page's own width, so its words keep their size
    widths = browser.run("return [...document.querySelectorAll('.plot')].map(plot => plot.clientWidth)")
    assert len(widths) == 5
    for chart in "#map", "#series":  # and a finger on it can scroll the page
        assert "pan-y" in browser.run(TOUCH_ACTION, browser.find(f"{chart} .plot"))
    assert 0.4 * width < min(widths) <= max(widths) < width
    assert_sound(browser)


@both_widths
def test_a_sweep(browser, tmp_path, width):
    """At 40% loss the energy and the period are four times as large, and the error is the same."""
    times, noise = np.repeat([1, 2, 4], 3), np.tile([-1, 0, 1], 3)
    runs = pd.DataFrame(
        {
            "channel.loss": np.repeat([0, 0.2, 0.4], 3), "network.sink": STUCK, "seed": noise + 2, "status": "ok",
            "unit": "°C", "rmse_unread": 0.5 + noise / 10, "bytes_a_node_a_round": 470 + 50 * noise,
            "joules_a_node_a_round_sending": 0.5 * times, "joules_a_node_a_round_awake": 1.0 * times,
            "period_s": 30.0 * times, "release": "1", "error": None,
        }
    )  # fmt: skip
    write_files(tmp_path, sweep_files(Sweep(runs, ["channel.loss", "network.sink"], {}, 0, None), TITLE))
    browser.open(tmp_path / "report.html", width)
    assert [line for line in browser.text(".verdict").splitlines() if line] == [
        f"With sink {STUCK}, as the frame loss goes from 0% to 40%, the RMSE on unread nodes shows no clear change.",
        "The energy a node a round rises from 1.5 J to 6 J (4 times).",
        "The period of a round rises from 30 s to 120 s (4 times).",
    ]
    written = pd.read_csv(tmp_path / "runs.csv").groupby("channel.loss").mean(numeric_only=True)
    assert_drawn(layer(browser, "#picture-1", "curve0")["y"], written.filter(like="joules").sum(axis=1))
    assert_drawn(layer(browser, "#picture-2", "curve0")["y"], written["period_s"])
    browser.mouse("#picture-2", 20, 60)
    assert "Frame loss (%): 20\nPeriod of a round (s): 60" in browser.text("#tip")
    browser.click("#means th:last-child button")
    first = [cell.replace("\N{NO-BREAK SPACE}", " ") for cell in browser.rows("#means")[0]]
    assert first == ["40%", STUCK, "0.5 ± 0.25", "470 ± 120", "6", "120"]
    assert_sound(browser)


def test_a_reproduction(browser, tmp_path):
    curves = [Curve("ours", [1, 2, 3], [1, 1e-3, 0]), Curve("theirs", [1, 2, 3], [100, 10, 1], dash="dashed")]
    picture = Picture("Figure 1", "", Axis("iteration", "whole"), Axis("error", "log"), curves)
    Reproduction(TITLE, [], [claim("It falls.", "It fell.", True)], {}, [picture], {}).write(tmp_path)
    browser.open(tmp_path / "report.html", PHONE)
    assert browser.rows("table") == [["It falls.", "It fell.", "held"]]
    browser.click("#picture-1 .legend button:last-child")
    low, high = browser.drawn("#picture-1")["y"]
    assert 1e-4 < low < 1e-3 < 1 < high < 10
    assert_sound(browser)


def test_long_names_that_differ_only_at_their_ends_are_told_apart(browser, tmp_path):
    names = [f"Block {block} / row {row}" for block in "AB" for row in (12, 21)]
    logs = pd.DataFrame(made_up("daily", np.random.default_rng(0), 80, 4), columns=names)
    nodes = pd.DataFrame({"id": names, "x": [0, 0, 100, 100], "y": [0, 100, 0, 100]})
    sparsemote.plan(logs, nodes=nodes, select=2, out=tmp_path)
    browser.open(tmp_path / "report.html", PHONE)
    assert set(layer(browser, "#map", "names")["text"]) == {name.replace(" / ", "…") for name in names}
    assert browser.run(
        "return [...document.querySelectorAll('tbody button')].every(b => b.scrollWidth <= b.clientWidth)"
    )
