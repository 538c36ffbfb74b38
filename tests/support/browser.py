"""A real Firefox for the tests of pages. Pages come from a file or from loopback, and it looks up no name."""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from selenium.webdriver import Firefox

DESKTOP, PHONE = 1200, 375
HOME = Path(sys.prefix, "firefox")  # where tools/dev.py installs it
_PREFERENCES: dict[str, str | int] = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "dom.push.connection.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    # These only save time.
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "ui.prefersReducedMotion": 1,
}
# It runs before a page's own scripts, so nothing is missed and nothing has to be waited for.
_LISTEN = """() => {
    window.complaints = [];
    addEventListener("error", event => complaints.push(`${event.message} at ${event.error?.stack}`));
    addEventListener("unhandledrejection", event => complaints.push(`${event.reason} at ${event.reason?.stack}`));
    addEventListener("securitypolicyviolation", event => complaints.push(`blocked: ${event.blockedURI}`));
    for (const level of ["error", "warn"]) console[level] = (...words) => complaints.push(words.join(" "));
}"""
_SETTLE = """
const done = arguments[0], frame = () => new Promise(requestAnimationFrame);
frame().then(() => window.drawn?.()).then(frame).then(frame).then(() => done(), error => done(`${error}`));
"""


def own_text(page: Path) -> str:
    """A page's file without the chart library, which holds many words and tags."""
    return re.sub('<script id="library">.*?</script>', "", page.read_text("utf-8"), count=1, flags=re.DOTALL)


class Browser:
    """Each action returns once the page has drawn its result. Elements are named by CSS selectors."""

    def __init__(self, driver: "Firefox") -> None:
        self.driver = driver
        driver.script.pin(_LISTEN)

    def open(self, page: Path | str, width: int = DESKTOP, height: int = 900) -> None:
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, {"width": width, "height": height})
        self._point(lambda pointer: pointer.move_to_location(0, 0))  # or it would rest on some chart of this page
        self.driver.get(page.as_uri() if isinstance(page, Path) else page)
        self.settle()

    def settle(self) -> None:
        assert self.driver.execute_async_script(_SETTLE) is None

    def run(self, script: str, *arguments: Any) -> Any:
        return self.driver.execute_script(script, *arguments)

    def find(self, selector: str) -> Any:
        element = self.driver.find_element("css selector", selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        self.settle()
        return element

    def text(self, selector: str) -> Any:
        return self.run("return document.querySelector(arguments[0]).innerText", selector)

    def rows(self, selector: str) -> Any:
        """The cells' text in the body of the table that is, or is within, this element."""
        script = "return [...document.querySelectorAll(arguments[0])].map(row => [...row.cells].map(c => c.innerText))"
        return self.run(script, f"{selector} tbody tr")

    def click(self, selector: str) -> None:
        self.find(selector).click()
        self.settle()

    def press(self, selector: str, keys: str) -> None:
        self.find(selector).send_keys(keys)
        self.settle()

    def choose(self, selector: str, words: str) -> None:
        options = self.find(selector).find_elements("tag name", "option")
        next(option for option in options if option.get_property("textContent") == words).click()
        self.settle()

    def drawn(self, selector: str) -> Any:
        """What the chart library holds for this chart or map: the ranges `x` and `y`, and each layer's columns."""
        return self.run("return arguments[0].chart.contents()", self.find(selector))

    def mouse(
        self, selector: str, x: float, y: float, action: str = "move", to: tuple[float, float] | None = None
    ) -> None:
        """At a chart's own `x` and `y`: "move", "click", "double_click", or "drag" `to` another pair."""
        element = self.find(selector)
        start, end = (
            [round(part) for part in self.run("return arguments[0].chart.onScreen(...arguments[1])", element, place)]
            for place in ((x, y), to or (x, y))
        )

        def act(pointer: Any) -> None:
            pointer.move_to_location(*start)
            if action == "drag":
                pointer.pointer_down().move_to_location((start[0] + end[0]) // 2, (start[1] + end[1]) // 2)
                pointer.move_to_location(*end).pointer_up()
            elif action != "move":
                getattr(pointer, action)()

        self._point(act)
        self.settle()

    def _point(self, act: Callable[[Any], object]) -> None:
        from selenium.webdriver import ActionChains

        chain = ActionChains(self.driver, duration=0)
        act(chain.w3c_actions.pointer_action)
        chain.perform()

    def check(self) -> None:
        """Fail if the console had an error or a warning, or the page scrolls sideways."""
        assert self.run("return complaints") == []
        assert self.run("const root = document.documentElement; return root.scrollWidth - root.clientWidth") == 0

    def screenshot(self, path: Path) -> None:
        self.driver.get_full_page_screenshot_as_file(str(path))


def start_firefox() -> "Firefox":
    """Given both programs, selenium looks for none and downloads nothing."""
    if not (HOME / "bin" / "geckodriver").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Firefox: run python3 tools/dev.py setup")
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = str(HOME / "bin" / "FirefoxApp" / "firefox"), True
    options.add_argument("-headless")
    for name, value in _PREFERENCES.items():
        options.set_preference(name, value)
    environment = os.environ | {"LD_LIBRARY_PATH": str(HOME / "lib"), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    service = webdriver.FirefoxService(str(HOME / "bin" / "geckodriver"), env=environment)
    return webdriver.Firefox(options, service)
