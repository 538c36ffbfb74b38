"""The live page of a sink that holds a year, in Firefox: python -m tools.bench.live_page [NODES]

`sink --emulate --page` starts on a folder of `sink_year`, and the page is opened at once, while the sink still reads
its stored rounds for their extremes. The whole history is asked for when that is done.
"""

import json
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil

from sparsemote.locks import temporary_folder
from tests.support.browser import Browser, start_firefox
from tools.bench.figures import Row, record
from tools.bench.sink_year import changes_for, fill

_VISITS = 100
# Until the sink's state, the chosen node's history and every chart have been drawn.
_DRAWN = "refresh().then(drawn).then(() => requestAnimationFrame(() => arguments[0](performance.now() / 1000)))"


@contextmanager
def _sink(folder: Path, nodes: int) -> Iterator[tuple[psutil.Process, str]]:
    """With its page's address, once it has added a round."""
    options = [f"--set={key}={value}" for key, value in changes_for(nodes).items()]
    command = ["sink", "lora-thirty", "--emulate", "--page=0", f"--out={folder / 'sink'}", *options]
    with (
        (log := folder / "printed").open("w") as printed,
        subprocess.Popen([sys.executable, "-um", "sparsemote", *command], stdout=printed) as sink,
    ):
        try:
            while not (found := re.search(r"(http://\S+).*Emulated: ", log.read_text("utf-8"), re.S)):
                assert sink.poll() is None
                time.sleep(0.2)
            yield psutil.Process(sink.pid), found[1]
        finally:
            sink.send_signal(signal.SIGINT)


def _cpu_s() -> float:
    """Of the sink and the browser together."""
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def _get(url: str) -> bytes:
    with build_opener(ProxyHandler({})).open(url) as reply:
        return bytes(reply.read())


def measure(browser: Browser, nodes: int, days: int) -> Row:
    with temporary_folder() as folder:
        fill(folder / "sink", nodes, days)
        with _sink(folder, nodes) as (sink, url):
            began_s = _cpu_s()
            browser.driver.get(url)
            open_s, open_cpu_s = browser.driver.execute_async_script(_DRAWN), _cpu_s() - began_s
            assert len(browser.drawn("#map")["layers"]["fill"]["x"]) == 1
            while not json.loads(_get(f"{url}history"))["extremes"]:
                time.sleep(2)
            began_s = browser.run("document.querySelector('#spans :last-child').click(); return performance.now()")
            whole_s = browser.driver.execute_async_script(_DRAWN) - began_s / 1000
            assert "every high and low" in browser.text("#thinned")
            browser.check()
            browser.driver.get("about:blank")
            before_mb = sink.memory_info().rss / 1e6
            for visit in range(_VISITS):
                for path in ("", "now", f"history?node={visit % nodes}"):
                    _get(url + path)
            return {
                "days held": days,
                "opens in, s": open_s,
                "CPU s of sink and browser": open_cpu_s,
                "a node's whole history, s": whole_s,
                "sink's memory, MB": before_mb,
                f"after {_VISITS} visits": sink.memory_info().rss / 1e6,
            }


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    with start_firefox() as driver:
        firefox = Browser(driver)
        time.sleep(10)  # its own start goes on for a while
        rows = [measure(firefox, count, days) for days in (365, 30)]
    method = f"""Headless Firefox opens the page of {count} emulated nodes, just after the sink's start, until the map
        and a history are drawn. The folder holds copies of one day of 10-minute rounds. The
        first row's browser is cold, and other work shared the cores."""
    record("sink-year-page", "Speed", "The live page after a year", method, rows)
