"""How many nodes to read, and the curves that show what other choices would give."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial

from sparsemote.errors import InputError
from sparsemote.planning.planner import CHANCE, Planner
from sparsemote.planning.replay import Replay
from sparsemote.scenario.schema import SelectionKeys

_SHARES = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8)  # of the nodes: the whole curve
_FEW_SHARES = (0.05, 0.1, 0.2, 0.5)  # beside a count that was given
_PROMISES = (0.5, 0.75, 0.9, 1.0)
_InFull = Callable[[int], tuple[SelectionKeys, Replay]]  # from a count to its schedule and its whole replay


@dataclass(frozen=True)
class Choice:
    keys: SelectionKeys
    replay: Replay
    rounds: int  # the first of the replay, over which the curves and the baselines are taken
    curve: pd.DataFrame  # by count
    promises: pd.DataFrame  # by share of the lifetime bound, at the chosen count; empty without batteries
    rmse_one_fewer: float | None  # if the count was found for a target


def choose(planner: Planner) -> Choice:
    question, nodes = planner.question, len(planner.site.ids)

    replays: dict[str, Replay] = {}

    def played(keys: SelectionKeys, rounds: int | None = None) -> Replay:
        rounds = rounds if rounds and rounds < len(planner.site.world.readings) else None
        if (name := repr((keys, rounds))) not in replays:
            replays[name] = planner.replay(keys, rounds)
        return replays[name]

    @cache
    def in_full(count: int) -> tuple[SelectionKeys, Replay]:
        keys = planner.schedule(count)
        return keys, played(keys)

    if question.select and question.select > nodes:
        raise InputError(f"--select is {question.select}, but there are only {nodes} nodes")
    if question.select and question.select > (most := planner.site.most_on_air):
        raise InputError(
            f"the rounds are {planner.site.base.period_s:g} s apart, but {planner.site.crowding(question.select)}: "
            f"--select at most {most}, pass a longer --interval, or use a faster radio"
        )
    most = planner.most_affordable()
    count, one_fewer = question.select, None
    if question.watch:
        return _with_watch(planner, in_full, most)
    if planner.site.too_short:
        count = count or most
    elif target := question.target_error:
        count = _fewest(planner, in_full, range(1, most + 1), target)
        one_fewer = in_full(count - 1)[1].rmse if count > 1 else None
    counts = {int(np.clip(round(share * nodes), 1, most)) for share in (_FEW_SHARES if count else _SHARES)}
    counts = {tried for tried in counts if tried < nodes} or {1}
    if count:
        rounds = min(planner.side_rounds, len(in_full(count)[1]))
        schedules = [planner.schedule(tried, validate=False) for tried in counts - {count}]
        points = [(keys, planner.replay(keys, rounds)) for keys in schedules]
    else:
        schedules = [planner.schedule(tried, validate=False) for tried in sorted(counts)]
        points = [(keys, played(keys, planner.search_rounds)) for keys in schedules]
        count = _knee(sorted(counts), [point.rmse for _, point in points], nodes, planner.site.world.model.step)
        rounds = min(planner.search_rounds, len(in_full(count)[1]))
        points = [point for point in points if point[0].count != count]
    keys, replay = in_full(count)
    points.append((keys, replay.first(rounds)))
    promised = [keys.model_copy(update={"lifetime": share}) for share in _PROMISES if keys.policy == "lifetime"]
    others = [(other, planner.replay(other, rounds)) for other in promised if other != keys]
    promises = [*others, (keys, replay.first(rounds))] if promised else []
    tables = _table(planner, points, "count"), _table(planner, promises, "lifetime")
    return Choice(keys, replay, rounds, *tables, one_fewer)


def _with_watch(planner: Planner, in_full: _InFull, most: int) -> Choice:
    """Nodes that watch need no schedule. They get one if a count is given, or if a target needs it."""
    count, target = planner.question.select or 0, planner.question.target_error
    keys, replay = in_full(_fewest(planner, in_full, range(most + 1), target) if target else count)
    rounds, no_curve = min(planner.side_rounds, len(replay)), _table(planner, [], "count")
    return Choice(keys, replay, rounds, no_curve, _table(planner, [], "lifetime"), None)


def _fewest(planner: Planner, in_full: _InFull, counts: range, target: float) -> int:
    found = bisect_left(counts, True, key=lambda tried: not in_full(tried)[1].rmse > target)
    if found < len(counts):
        return counts[found]
    best = f"{counts[-1]} nodes a round, which give {in_full(counts[-1])[1].rmse:.3g}, not {target:g}"
    if counts[-1] == planner.site.most_on_air:
        raise InputError(f"the air has room for {best}: raise --target-error, or use a faster radio")
    raise InputError(f"the batteries allow {best}: raise --target-error or lower --days")


def _knee(counts: list[int], errors: list[float], nodes: int, step: float) -> int:
    """Past it, a further share of the nodes takes off less than 2/3 of that share of the worst error.

    Chance moves each error by a few percent, and the least of so flat a sum by many nodes. So the errors are taken to
    fall as a power of the count, but for so much of each departure from that as chance does not explain.
    """
    known = ~np.isnan(errors)
    if known.sum() < 2:
        return counts[int(known.argmax())]
    x, y = np.log(counts)[known], np.log(np.maximum(errors, step))[known]
    departures = y - Polynomial.fit(x, y, 1)(x)
    tried = np.arange(counts[0], counts[-1] + 1)
    curve = np.exp(np.interp(np.log(tried), x, y - np.clip(departures, -3 * CHANCE, 3 * CHANCE)))
    return int(tried[np.argmin(2 / 3 * tried / nodes + curve / curve.max())])


def _table(planner: Planner, points: list[tuple[SelectionKeys, Replay]], key: str) -> pd.DataFrame:
    rows = [
        (getattr(keys, key), played.rmse, played.coverage, planner.promise(keys, played)) for keys, played in points
    ]
    return (
        pd.DataFrame(rows, columns=[key, "rmse_unread", "coverage_95", "lifetime_rounds"]).set_index(key).sort_index()
    )
