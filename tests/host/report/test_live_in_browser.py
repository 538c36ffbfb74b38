"""The live page in Firefox, beside a sink that waits while the test looks at it."""

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver.support.wait import WebDriverWait

from sparsemote import live_sink
from sparsemote.live.outputs.page import history
from sparsemote.live.outputs.page.output import Page
from tests.support.browser import DESKTOP, PHONE
from tests.support.live_field import read_back

IDS = ["<img src=x onerror=alert(1)>", "</script><b>dead", "{{ 7 * 7 }} & \"weak'", "d", "e"]
ROUNDS = 30
SCENARIO = """
version = 1
network = {positions = "nodes.csv"}
signal = {kind = "synthetic", history = 48}
protocol = {exchange = "star", period_s = 600}
selection = {policy = "round-robin", count = 2, heartbeat = 4, alarm_above = {humidity = 1}}
quantities = {temperature = {unit = "<i>C"}, humidity = {unit = "%"}}
faults = [{kind = "death", nodes = ["</script><b>dead"], from_round = 2}]
"""


def refresh(browser):
    """The page does this by itself every two seconds."""
    browser.driver.execute_async_script("refresh().then(arguments[0])")


def drawn_series(browser):
    refresh(browser)
    return browser.drawn("#series")["layers"]


def look(browser, folder):
    assert browser.text("#status h2") == "5 alarms, 1 node is late, 1 battery is low"
    assert f"Late: node {IDS[1]} " in browser.text("#status")
    assert f"Low battery: node {IDS[2]}" in browser.text("#status")
    assert f"Node {IDS[1]} is late" in browser.text("#news")
    for place, name in enumerate(["temperature", "humidity"]):
        estimates, std, readings = (
            read_back(folder / f"{table}-{name}.csv") for table in ("estimates", "std", "readings")
        )
        browser.click(f"#quantities button:nth-child({place + 1})")
        layers, rows = browser.drawn("#map")["layers"], browser.rows("#nodes")
        assert layers["nodes"]["value"] == pytest.approx(estimates.iloc[-1].tolist())
        assert [layers[mark]["station"] for mark in ("late", "low", "alarm")] == [[1], [2], [0, 1, 2, 3, 4] * place]
        assert len(layers["fill"]["x"]) == 1
        assert [row[0] for row in rows] == IDS
        assert [float(row[1].split()[0]) for row in rows] == pytest.approx(estimates.iloc[-1].tolist(), rel=0.03)
        assert float(rows[1][1].split()[2]) == pytest.approx(1.96 * std.iloc[-1, 1], rel=0.06)

    browser.mouse("#map", 100, 100, "click")
    series, own = drawn_series(browser), estimates["e"]
    assert browser.run("return document.querySelector('#node').selectedOptions[0].text") == "e"
    times = (np.array(series["estimate"]["x"]) + browser.run("return 60e3 * new Date().getTimezoneOffset()")).astype(
        int
    )
    assert series["estimate"]["y"] == pytest.approx(own[times].tolist())
    assert [min(series["estimate"]["y"]), max(series["estimate"]["y"])] == pytest.approx([own.min(), own.max()])
    assert f"This shows {len(times)} of {len(own)} rounds" in browser.text("#thinned")

    since, until = (int(own.index[at] + series["estimate"]["x"][0] - times[0]) for at in (10, 20))
    browser.mouse("#series", since, own.mean(), "drag", (until, own.mean()))
    series = drawn_series(browser)
    assert set(own.iloc[10:21]) <= {float(f"{value:.10g}") for value in series["estimate"]["y"]}
    assert set(readings["e"].iloc[10:21].dropna()) <= {float(f"{value:.10g}") for value in series["readings"]["y"]}
    browser.click("#status li:last-child button")
    assert "low battery" in browser.text("#about")
    assert browser.run("return document.querySelectorAll('img, main b b, #status b, #quantities i').length") == 0
    browser.check()


def test_the_page_shows_the_tables_figures_follows_the_sink_and_says_when_it_has_gone(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(history, "MOST_WHOLE", 16)
    monkeypatch.setattr(history, "_SPANS", 4)
    nodes = {"id": IDS, "x": [0, 200, 0, 200, 100], "y": [0, 0, 200, 200, 100], "battery_j": 100, "cost_j": 1e-3}
    pd.DataFrame(nodes | {"idle_j": [0, 0, 95 / ROUNDS, 0, 0]}).to_csv(tmp_path / "nodes.csv", index=False)
    (tmp_path / "site.toml").write_text(SCENARIO)
    page, folder = Page(0), tmp_path / "out"

    def watch(overview, news):
        if news.startswith("Emulating"):
            browser.open(page.url, PHONE)
            refresh(browser)
            browser.click("#series .plot")
            assert browser.text("#status h2") == "Waiting for the first round"
        if not news and overview.number == ROUNDS:
            WebDriverWait(browser.driver, 120, 0.05).until(lambda _: f"Round {ROUNDS}," in browser.text("#pulse"))
            assert "emulated" in browser.text("#pulse")
            look(browser, folder)
            browser.open(page.url, DESKTOP)
            refresh(browser)
            look(browser, folder)

    live_sink(tmp_path / "site.toml", out=folder, emulate=True, rounds=ROUNDS, watch=watch, outputs=[page])
    refresh(browser)
    assert browser.text("#status h2").startswith("The sink does not answer")
    browser.check()
