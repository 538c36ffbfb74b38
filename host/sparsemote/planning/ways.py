"""Four ways to make batteries last, on the same hardware and rows: how long does each last at the same error?

Every point is a replay. Each way's setting is found by interpolation, and the points on the way there make its curve.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from sparsemote.arrays import Floats
from sparsemote.data.nodes import COULOMBS_A_MAH
from sparsemote.errors import InputError
from sparsemote.network.budget import Costs
from sparsemote.planning.baselines import less_often, send_on_delta
from sparsemote.planning.planner import CHANCE, Planner
from sparsemote.planning.question import DEFAULT_LIFETIME
from sparsemote.planning.replay import Replay
from sparsemote.planning.site import Site
from sparsemote.report.battery import steady_shares
from sparsemote.report.plan import LESS_OFTEN, SCHEDULE, SEND_ON_DELTA, TOLERANCE
from sparsemote.scenario.plugins import Plugins
from sparsemote.scenario.schema import SelectionKeys

_OURS, _RIVALS, _LOOKING = (SCHEDULE, TOLERANCE), (SEND_ON_DELTA, LESS_OFTEN), (TOLERANCE, SEND_ON_DELTA)
_USUAL_CELL_MAH = 2400
_TOLERANCES = np.geomspace(1, 16, 31)  # times the RMSE that is aimed at
_LEAST_TOLERANCE = 4  # sensor steps
_WAITS = np.geomspace(1, 32, 40)  # rounds
_LEAST_SLOPE = 0.25  # of the logarithm of an error against that of a setting: chance can make it seem less
_WORK = 40_000  # rounds times nodes, for each replay


@dataclass(frozen=True)
class Point:
    way: str
    setting: float  # the nodes a round, the tolerance, the delta, or the rounds from one reading to the next
    reports_a_round: float
    rmse_all: float
    worst_error: float
    mah_a_day: float
    battery_days: float
    fits_the_air: bool  # on average


def compare_ways(planner: Planner, keys: SelectionKeys, played: Replay) -> dict[str, Any] | None:
    """At the error that the user aims at, or else the plan's. None if the hardware can make no star."""
    question, site = planner.question, _as_star(planner.site)
    rounds = min(len(played), int(np.clip(_WORK / len(planner.site.ids), 60, 1200)))
    aim = question.target_error or played.first(rounds).rmse_all
    if not (site and aim > 0):
        return None
    ways = _Ways(planner.at(site), rounds)
    if planner.site.base.stations.star and not planner.site.base.plugins.policy:
        ways.known[repr(keys)] = played.first(rounds)
    least = _LEAST_TOLERANCE * site.world.model.step
    bounds = _rounded(_TOLERANCES * max(aim, least))
    count = planner.usual_count(keys, played)
    # Each search begins near where it should end: a reading within T of its forecast is off by about T / 2.
    settings: dict[str, tuple[Callable[[Any], Point], Sequence[float], float]] = {
        SCHEDULE: (ways.schedule, range(site.most_on_air, 0, -1), count),
        TOLERANCE: (ways.tolerance, sorted({*bounds, question.tolerance or bounds[0]}), question.tolerance or 2 * aim),
        SEND_ON_DELTA: (ways.on_delta, bounds, 2 * aim),
        LESS_OFTEN: (ways.less_often, _rounded(_WAITS), len(site.ids) / count),
    }
    points = [point for search in settings.values() for point in _search(*search, aim)]
    if question.tolerance:
        points += [ways.tolerance(question.tolerance), ways.on_delta(question.tolerance)]
    points = sorted(set(points), key=_by_way_and_setting)
    best = [found for way in settings if (found := _longest(points, [way], aim))]
    legal = [point for point in points if point.fits_the_air]
    fitting = [point for point in legal if point.way in _LOOKING or not planner.watch.watches]
    if question.tolerance:
        fitting = [point for point in fitting if point.setting == question.tolerance]
    recommended, rival = (_longest(fitting, side, np.inf if question.tolerance else aim) for side in (_OURS, _RIVALS))
    guarantee = _longest(fitting, [TOLERANCE], aim) or _longest(points, [TOLERANCE], aim)
    unguarded = _longest(legal, [SCHEDULE, LESS_OFTEN], aim)
    return {
        "rmse_all": aim,
        "rounds": rounds,
        "hardware": site.base.power.hardware,
        "assumed_mah": None if planner.site.has_batteries else _USUAL_CELL_MAH,
        "points": list(map(asdict, points)),
        "best": list(map(asdict, best)),
        "recommended": recommended and asdict(recommended),
        "rival": rival and asdict(rival),
        "guarantee": guarantee and asdict(guarantee),
        "guarantee_costs_days": guarantee and unguarded and unguarded.battery_days - guarantee.battery_days,
    }


class _Ways:
    def __init__(self, planner: Planner, rounds: int) -> None:
        self._planner, self._site, self._rounds = planner, planner.site, rounds
        self.known: dict[str, Replay] = {}  # by their keys

    def schedule(self, count: int) -> Point:
        share = self._planner.question.lifetime or DEFAULT_LIFETIME
        return self._of_keys(SCHEDULE, count, SelectionKeys(policy="lifetime", count=count, lifetime=share))

    def tolerance(self, tolerance: float) -> Point:
        return self._of_keys(TOLERANCE, tolerance, self._planner.watch.model_copy(update={"tolerance": tolerance}))

    def on_delta(self, delta: float) -> Point:
        played = send_on_delta(self._site, delta, self._rounds, self._planner.watch.heartbeat_rounds)
        return self._point(SEND_ON_DELTA, delta, played, self._site.looking_costs, played.sent.mean(axis=0))

    def less_often(self, wait: float) -> Point:
        played, shares = less_often(self._planner, wait, self._rounds), np.full(len(self._site.ids), 1 / wait)
        return self._point(LESS_OFTEN, wait, played, self._site.base.costs, shares)

    def _of_keys(self, way: str, setting: float, keys: SelectionKeys) -> Point:
        if repr(keys) not in self.known:
            self.known[repr(keys)] = self._planner.baseline(keys, self._rounds)
        played, setup = self.known[repr(keys)], self._site.selecting(keys)
        return self._point(way, setting, played, setup.costs, steady_shares(setup, played.sent, played.promised))

    def _point(self, way: str, setting: float, played: Replay, costs: Costs, shares: Floats) -> Point:
        drain = self._site.base.power.drain(costs.a_round(shares), self._site.base.period_s)
        figures = float(shares.sum()), played.rmse_all, np.nan_to_num(played.worst)
        return Point(
            way, setting, *figures, drain.mah_a_day, drain.battery_days or np.inf, figures[0] <= self._site.most_on_air
        )


def _search(play: Callable[[Any], Point], settings: Sequence[float], start: float, aim: float) -> list[Point]:
    """For the cheapest setting that meets the aim. They run from the dearest. Errors go nearly as their power."""
    scale, points = np.abs(np.log(np.divide(settings, settings[0]))), dict[int, Point]()
    meets, misses, place = -1, len(settings), int(np.abs(np.log(np.divide(settings, start))).argmin())
    with suppress(InputError):  # the sensor or the air allows no such setting
        while meets < place < misses:
            points[place] = play(settings[place])
            meets, misses = (meets, place) if points[place].rmse_all > aim else (place, misses)
            excess = {tried: np.log(point.rmse_all / aim + 1e-9) for tried, point in points.items()}
            near, *others = sorted(excess, key=lambda tried: abs(excess[tried]))
            slope = (excess[others[0]] - excess[near]) / (scale[others[0]] - scale[near]) if others else 1
            reach = scale[near] - excess[near] / max(slope, _LEAST_SLOPE)
            place = min(max(int(np.searchsorted(scale, reach + 1e-9)) - 1, meets, 0), misses - 1)
            if place == meets >= 0 and excess[meets] < -2 * CHANCE:  # too far below the aim to trust the power
                place = (meets + misses) // 2 if misses in points else meets + 1
        if (cheaper := (max(meets, 0) + len(settings)) // 2) > max(points):  # so that the curve shows where it leads
            points[cheaper] = play(settings[cheaper])
    return list(points.values())


def _rounded(settings: Floats) -> list[float]:
    return sorted({float(f"{setting:.2g}") for setting in settings})


def _longest(points: list[Point], ways: Sequence[str], aim: float) -> Point | None:
    meeting = [point for point in points if point.way in ways and point.rmse_all <= aim]
    return max(meeting, key=lambda point: point.battery_days, default=None)


def _by_way_and_setting(point: Point) -> tuple[str, float]:
    return point.way, point.setting


def _as_star(site: Site) -> Site | None:
    """The same hardware as a star, and with a usual cell if it has no batteries."""
    setup, network = site.base, site.base.network
    if setup.scenario.channel.model == "acoustic" and not setup.scenario.modem.reach_m:  # which times a star
        return None
    scenario = setup.scenario.changed("protocol", exchange="star", period_s=setup.period_s, authenticate=True)
    if network.battery_j is None:
        network = replace(network, battery_j=_USUAL_CELL_MAH * COULOMBS_A_MAH * setup.power.volts)
    scenario = scenario.changed("selection", policy="round-robin", count=1)
    star = replace(site, base=replace(setup, scenario=scenario, network=network, plugins=Plugins()))
    return None if star.crowding(1) or star.cut_off else star
