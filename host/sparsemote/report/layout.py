"""Where a run's map draws each station, and which links."""

import numpy as np

from sparsemote.arrays import Floats
from sparsemote.report.results import Results

_MOST_SWEEPS = 200
_MOST_PAIRS = 40_000_000  # in all sweeps together


def station_places(results: Results) -> Floats:
    """Results hold no place for the sink, so among placed nodes it is drawn amid those that it reaches best."""
    places, delivery = results.positions, results.delivery
    if places is None:
        ring = results.summary["settings"]["network"]["topology"] == "harary"
        return _circle(len(delivery)) if ring else spread_by_hops(delivery)
    if len(delivery) == len(places):
        return places
    return np.vstack([places, np.average(places, axis=0, weights=delivery[-1, :-1] ** 4 + 1e-12)])


def spread_by_hops(delivery: Floats) -> Floats:
    """Places whose distances follow the hops between stations: stress majorization, from a circle."""
    from scipy.sparse.csgraph import shortest_path  # few runs need these, and they are slow to import
    from scipy.spatial.distance import cdist

    hops, places = shortest_path(delivery > 0, directed=False, unweighted=True), _circle(len(delivery))
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    for _ in range(min(_MOST_SWEEPS, _MOST_PAIRS // hops.size)):
        pulls = hops / np.maximum(cdist(places, places), 1e-9)
        places = (pulls.sum(axis=1)[:, None] * places - pulls @ places) / len(places)
    return places.round(4)


def strongest_links(delivery: Floats, most: int) -> tuple[list[tuple[int, int, int]], int]:
    """Up to `most` links as both ends and the percentage that arrives, a mean of both ways; and how many there are.

    Links that are as strong as each other are thinned evenly.
    """
    chances = (delivery + delivery.T) / 2
    ends, others = np.nonzero(np.triu(chances, 1))
    percents = np.ceil(100 * chances[ends, others]).astype(int)
    ranks = np.random.default_rng(0).random(len(ends)) - percents
    kept = np.sort(np.argpartition(ranks, most)[:most]) if len(ends) > most else slice(None)
    return list(zip(ends[kept].tolist(), others[kept].tolist(), percents[kept].tolist(), strict=True)), len(ends)


def _circle(stations: int) -> Floats:
    angles = 2 * np.pi * np.arange(stations) / stations
    return np.column_stack([np.sin(angles), np.cos(angles)]).round(4)
