"""What the host works out for the consensus filter: which links to use, their weights, and how long it may take."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path

from sparsemote.arrays import Flags, Floats
from sparsemote.errors import InputError
from sparsemote.reference.mixing import fastest_weights, metropolis_weights, mixing_rate
from sparsemote.scenario.schema import ProtocolKeys
from sparsemote_node.exchange.consensus.neighbours import MOST_PEERS

MOST_HOPS = 250  # the stop rule counts in a byte
_MOST_SDP_NODES = 100
_THINNED_PEERS = 6
_GOOD_LINK = 0.2  # every neighbour holds up every step, so a link that fails a round trip more often only connects


@dataclass(frozen=True)
class Filter:
    peers: Flags
    weights: Floats
    hops: int
    steps: int  # that the stop rule is expected to take
    worst_chance: float  # of a frame on a link in use


def plan_filter(delivery: Floats, loss: float, keys: ProtocolKeys) -> Filter:
    peers = _choose_peers(delivery * delivery.T)
    if keys.weights == "fastest" and len(peers) > _MOST_SDP_NODES:
        raise InputError(f'protocol.weights = "fastest" takes up to {_MOST_SDP_NODES} nodes, not {len(peers)}')
    groups = connected_components(peers)[1]
    weights, rate = np.zeros(peers.shape), 1e-3
    for group in (np.ix_(groups == label, groups == label) for label in np.unique(groups)):
        weights[group] = (fastest_weights if keys.weights == "fastest" else metropolis_weights)(peers[group])
        rate = max(rate, mixing_rate(weights[group]))
    distances = shortest_path(peers, unweighted=True)
    hops = max(1, int(distances[np.isfinite(distances)].max()))
    if hops > MOST_HOPS:
        raise InputError(f"the consensus filter spans up to {MOST_HOPS} hops, and this network is {hops} wide")
    steps = keys.steps or math.ceil(math.log(keys.tolerance / hops / 8) / math.log(rate)) + 2 * hops + 2
    return Filter(peers, weights, hops, steps, max(float(delivery[peers].min(initial=1)) * (1 - loss), 0.05))


def _choose_peers(round_trips: Floats) -> Flags:
    """The best links that connect the network, and then other good ones, with a bound on each node's neighbours."""
    from scipy.cluster.hierarchy import DisjointSet  # here, so that other exchanges start without it

    most = MOST_PEERS if (round_trips > 0).sum(axis=1).max() <= MOST_PEERS else _THINNED_PEERS
    first, second = np.nonzero(np.triu(round_trips))
    # Ties are broken at random, since the nodes' own order would make a chain of cliques, which mixes slowly.
    order = np.lexsort((np.random.default_rng(0).random(len(first)), -round_trips[first, second]))
    links = list(zip(first[order].tolist(), second[order].tolist(), strict=True))
    peers, degrees = np.zeros(round_trips.shape, bool), [0] * len(round_trips)
    joined = DisjointSet(range(len(peers)))
    for connecting, limit in ((True, most), (True, MOST_PEERS), (False, most)):
        for a, b in links:
            free = max(degrees[a], degrees[b]) < limit and not peers[a, b]
            if free and (joined.merge(a, b) if connecting else round_trips[a, b] >= _GOOD_LINK):
                peers[a, b] = peers[b, a] = True
                degrees[a] += 1
                degrees[b] += 1
    return peers
