"""The page as an output of the sink. Its script asks `/now` every few seconds, and `/history` for a node.

The radio's thread only queues events. All else is done on other threads, and only when a reader asks for it.
"""

import json
import math
import secrets
import threading
from collections import deque
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from sparsemote.errors import InputError
from sparsemote.live.events import Event, Source
from sparsemote.live.outputs.page.fill import Fills, true_positions
from sparsemote.live.outputs.page.history import History
from sparsemote.live.outputs.page.server import BadQueryError, Reply, Server, parse_address
from sparsemote.live.overview import Overview, Values
from sparsemote.live.timekeeper import system_now
from sparsemote.report.files import plain
from sparsemote.report.page import packed, render_page
from sparsemote.tracking.model import Standing

_MOST_NEWS = 50
_OVERDUE = 3  # periods since the last round began


class Page:
    """See `Output`. `address` is `[HOST:]PORT`."""

    def __init__(self, address: str | int) -> None:
        self._address = parse_address(str(address))
        self._start = secrets.token_hex(4)  # by which an open page knows that the sink has been restarted
        self._news: deque[tuple[float | None, str]] = deque(maxlen=_MOST_NEWS)
        self._answered = -1, ""  # the last `now` and its version
        self._taking, self._making, self._reading = threading.Lock(), threading.Lock(), threading.Lock()
        self._wanted, self._closed = threading.Event(), False

    def open(self, source: Source) -> None:
        fleet = self._fleet = source.fleet
        self._archive, self._overview, self._version = source.archive, source.overview, 0
        self._fills = Fills(fleet, source.archive)
        self.history = History(source.archive, max(len(fleet.ids) * len(fleet.quantities), 1))
        routes = {"/": lambda query: self._page, "/now": self._now, "/history": self._history}
        self._server = Server(*self._address, routes)
        self._reader = threading.Thread(target=self._read_rounds, daemon=True)
        self._reader.start()
        self.url = self._server.url
        who = "" if self._server.address.is_loopback else ", with no password, for anyone who can reach this computer"
        source.say(f"The live page is at {self.url}{who}")

    def take(self, event: Event) -> None:
        with self._taking:
            if event.kind in ("alarm", "late", "low", "joined"):  # other news may name files and ports
                now_ms = _ms(event.overview.time) if self._fleet.emulated else system_now().unix_ms
                self._news.appendleft((now_ms, event.text))
            self._overview, self._version = event.overview, self._version + 1
        self._wanted.set()

    def close(self, hurried: bool) -> None:
        self._closed = True
        self._wanted.set()
        self._server.close()
        self._reader.join()

    def _read_rounds(self) -> None:
        with suppress(InputError):  # the recorder meets the same trouble, and reports it
            while self._fleet.quantities and not self._closed:
                if not self.history.advance():
                    self._wanted.wait()
                    self._wanted.clear()

    @cached_property
    def _page(self) -> Reply:
        fleet, positions = self._fleet, true_positions(self._fleet)
        quantities = [
            {"name": each.name, "unit": each.unit, "limits": [each.alarm_below, each.alarm_above]}
            for each in fleet.quantities
        ]
        data = {
            "start": self._start,
            "names": fleet.ids,
            "places": None if positions is None else positions.tolist(),
            "quantities": quantities,
            "period": 1000 * fleet.deployment.period_s,
            "hardware": self._overview.hardware,
        }
        text = render_page("live.html", fleet.name, None, data, emulated=fleet.made_up, placed=positions is not None)
        return Reply("text/html", text.encode(errors="replace"))

    def _now(self, query: dict[str, str]) -> Reply:
        """Without `now` if the reader has `seen` this version."""
        with self._making:
            with self._taking:
                overview, version, news = self._overview, self._version, list(self._news)
            if query.get("seen") != str(version) and self._answered[0] != version:
                self._answered = version, json.dumps(plain(self._state(overview) | {"news": news}))
            now = "null" if query.get("seen") == str(version) else self._answered[1]
        age_s = (system_now().unix_ms - (_ms(overview.time) or math.inf)) / 1000
        overdue = not self._fleet.emulated and age_s > _OVERDUE * self._fleet.deployment.period_s + 10
        text = f'{{"start":"{self._start}","version":{version},"overdue":{json.dumps(overdue)},"now":{now}}}'
        return Reply("application/json", text.encode())

    def _state(self, overview: Overview) -> dict[str, Any]:
        ids, statuses = overview.ids, [overview.statuses.get(node) for node in overview.ids]
        return {
            "number": overview.number,
            "first": self.history.round(1).time_ms if overview.number else None,
            "time": _ms(overview.time),
            "late": _places(ids, overview.late),
            "low": _places(ids, overview.low),
            "heard": [_ms(overview.last_heard.get(node)) for node in ids],
            "volts": [status and status.battery_v for status in statuses],
            "signal": [status and status.signal_dbm for status in statuses],
            "days": packed([overview.days_left.get(node, math.nan) for node in ids]),
            "quantities": [self._values(*each) for each in enumerate(overview.quantities.values())],
        }

    def _values(self, place: int, values: Values) -> dict[str, Any]:
        ids = self._fleet.ids
        estimates, std = np.array([values.estimates.get(node, (math.nan, math.nan)) for node in ids], float).T
        return {
            "estimates": packed(estimates, "f8"),
            "std": packed(std, "f8"),
            "readings": packed([values.readings.get(node, math.nan) for node in ids], "f8"),
            "alarms": packed([values.alarms.get(node, math.nan) for node in ids], "f8"),
            "lapsed": _places(ids, [node for node, standing in values.standings.items() if standing > Standing.QUIET]),
            "fill": self._fills.of(place, estimates, std),
        }

    def _history(self, query: dict[str, str]) -> Reply:
        """Of a `node` and a `quantity`, each by its place, and perhaps only `from` and `to` Unix milliseconds."""
        fleet, archive = self._fleet, self._archive
        node, place = _place(query, "node", len(fleet.ids)), _place(query, "quantity", len(fleet.quantities))
        since_ms, until_ms = sorted([_number(query, "from", -math.inf), _number(query, "to", math.inf)])
        cell, name = node * len(fleet.quantities) + place, fleet.quantities[place].name
        rows, before = [], (0, math.inf)
        with self._reading:  # one at a time, so that readers cannot crowd the radio out
            # A round more at each end, so that the line runs to the chart's edges.
            after, until = max(archive.before(since_ms) - 1, 0), min(archive.before(until_ms) + 1, archive.count)
            stretch = self.history.stretch(cell, after, until)
            for number in stretch.numbers.tolist():
                round_ = self.history.round(number)
                if round_.time_ms - before[1] > 1500 * fleet.deployment.period_s * (number - before[0] + 1):
                    rows.append(((round_.time_ms + before[1]) / 2, math.nan, math.nan, 0, 0))  # the sink was away
                is_read, alarm = not math.isnan(round_.readings[cell]), fleet.ids[node] in round_.alarms.get(name, ())
                rows.append((round_.time_ms, round_.estimates[cell], round_.std[cell], is_read, alarm))
                before = number, round_.time_ms
        columns = zip(("x", "estimate", "std", "read", "alarm"), np.reshape(rows, (-1, 5)).T, strict=True)
        answer = {"shown": len(stretch.numbers), "of": stretch.of, "extremes": stretch.keeps_extremes}
        text = json.dumps(answer | {column: packed(values, "f8") for column, values in columns})
        return Reply("application/json", text.encode())


def _ms(time: datetime | None) -> float | None:
    return None if time is None else round(1000 * time.timestamp())


def _places(ids: list[str], some: list[str]) -> list[int]:
    chosen = set(some)
    return [place for place, node in enumerate(ids) if node in chosen]


def _number(query: dict[str, str], key: str, default: float) -> float:
    with suppress(ValueError):
        if not math.isnan(value := float(query.get(key, default))):
            return value
    raise BadQueryError(f"{key} must be a number")


def _place(query: dict[str, str], key: str, count: int) -> int:
    if not ((value := _number(query, key, 0.0)).is_integer() and 0 <= value < count):
        raise BadQueryError(f"{key} must be a whole number below {count}")
    return int(value)
