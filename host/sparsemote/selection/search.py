"""Local search over sets of nodes, compiled.

Both searches lower log(objective) + prices . w, and keep shares . w >= threshold. They work on P and Q of `Moments`.
Reading node j, with p and q the columns j of P and Q and c = 1 / (1 + P_jj), takes c Q_jj off the objective and gives

    P - c p p'    and    Q - p u' - u p',  where u = c q - c**2 Q_jj p / 2.

Giving a reading back is the same with c = 1 / (P_jj - 1).
"""

import math

import numba
import numpy as np

from sparsemote.arrays import Flags, Floats, Indices
from sparsemote.jit import cached, kernel
from sparsemote.selection.problem import SLACK

_LEAST_GAIN = 1e-9
_compiled = cached(numba.njit, error_model="numpy")


def search(
    p: Floats,
    q: Floats,
    objective: float,
    prices: Floats,
    shares: Floats,
    threshold: float,
    forced: Indices,
    count: int,
    swaps: int,
) -> Flags:
    """A greedy pass, and then at most so many `swaps`. The shares descend. It changes P and Q."""
    chosen, rows, objective, shortfall = _grow(p, q, objective, prices, shares, threshold, forced, count)
    if swaps:
        cps, ps, us = rows
        p -= cps.T @ ps
        q -= (mixed := ps.T @ us) + mixed.T
        kept = np.zeros(len(chosen), bool)
        kept[forced] = True
        exchange(p, q, objective, prices, shares, min(shortfall, 0.0), chosen, kept, swaps)
    return chosen


@_compiled
def force(
    order: Indices, nodes: int, shares: Floats, threshold: float, count: int, required: Indices, due: Indices
) -> tuple[Indices, float]:
    """The places in `order` of the nodes that must be taken, and the threshold that is within reach with them."""
    places, taken, forced = np.empty(nodes, np.intp), np.empty(len(order), np.bool_), np.empty(count, np.intp)
    for node in range(nodes):
        places[node] = -1
    for place in range(len(order)):
        places[order[place]], taken[place] = place, False
    filled, held = 0, 0.0
    for node in required:
        place = places[node]
        if filled < count and place >= 0 and not taken[place]:
            taken[place], forced[filled], filled, held = True, place, filled + 1, held + shares[place]
    most, left = held, count - filled
    for place in range(len(order)):
        if left and not taken[place]:
            most, left = most + shares[place], left - 1
    threshold = min(threshold, most) - SLACK
    for node in due:
        place = places[node]
        free = filled < count and place >= 0 and not taken[place]
        if free and shares[place] >= least_share(shares, taken, threshold - held, count - filled):
            taken[place], forced[filled], filled, held = True, place, filled + 1, held + shares[place]
    return forced[:filled], threshold


@kernel
def _best(
    gains: Floats, objective: float, costs: Floats, shares: Floats, chosen: Flags, threshold: float, places: int
) -> int:
    """Of the nodes that leave the threshold within reach. A cost is the exponential of a price."""
    best, best_score, least = -1, math.inf, least_share(shares, chosen, threshold, places)
    for i in range(len(gains)):
        score = max(objective - gains[i], 1e-12 * objective) * costs[i]
        if (score < best_score or best < 0) and not chosen[i] and shares[i] >= least:
            best, best_score = i, score
    return best


@kernel
def _grow(
    p: Floats,
    q: Floats,
    objective: float,
    prices: Floats,
    shares: Floats,
    threshold: float,
    forced: Indices,
    count: int,
) -> tuple[Flags, Floats, float, float]:
    """Take the forced nodes, then the best one again and again.

    Returns the set, the rows c p, p and u of each reading, and what is left of the objective and of the threshold.
    """
    nodes = len(p)
    chosen, rows, work = np.empty(nodes, np.bool_), np.empty((3, count, nodes)), np.empty((5, nodes))
    cps, ps, us, own_p, own_q, q_row, gains, costs = (
        rows[0],
        rows[1],
        rows[2],
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
    )
    for i in range(nodes):
        own_p[i], own_q[i], costs[i], chosen[i] = p[i, i], q[i, i], math.exp(prices[i]), False
    for taken in range(count):
        for i in range(nodes):
            gains[i] = own_q[i] / (1 + own_p[i])
        best = (
            forced[taken]
            if taken < len(forced)
            else _best(gains, objective, costs, shares, chosen, threshold, count - taken)
        )
        p_row = ps[taken]
        for i in range(nodes):
            p_row[i], q_row[i] = p[best, i], q[best, i]
        for before in range(taken):
            cp_best, p_best, u_best = cps[before, best], ps[before, best], us[before, best]
            for i in range(nodes):
                p_row[i] -= cp_best * ps[before, i]
                q_row[i] -= u_best * ps[before, i] + p_best * us[before, i]
        c, gain = 1 / (1 + p_row[best]), q_row[best]
        for i in range(nodes):
            cps[taken, i], us[taken, i] = c * p_row[i], c * q_row[i] - c * c * gain * p_row[i] / 2
        for i in range(nodes):
            own_p[i] -= cps[taken, i] * p_row[i]
            own_q[i] -= 2 * us[taken, i] * p_row[i]
        chosen[best], objective, threshold = True, objective - c * gain, threshold - shares[best]
    return chosen, rows, objective, threshold


@kernel
def grow_by_modes(
    modes: Floats,
    gram: Floats,
    own: Floats,
    objective: float,
    prices: Floats,
    shares: Floats,
    threshold: float,
    forced: Indices,
    count: int,
) -> Flags:
    """The greedy pass where P is L L' + diag(own). `modes` is L', and the modes' errors are weighed by `gram`.

    Readings leave L S L' of the modes' part. `own_p` and `own_q` are the diagonals of that and of its square.
    """
    rank, nodes = modes.shape
    chosen, work, small = np.empty(nodes, np.bool_), np.empty((6, nodes)), np.empty((3, rank))
    own_p, own_q, p_row, q_row, gains, costs = work[0], work[1], work[2], work[3], work[4], work[5]
    left, v, seen, w, pulled = np.eye(rank), small[0], small[1], small[2], np.dot(gram, modes)
    for i in range(nodes):
        own_p[i], own_q[i], costs[i], chosen[i] = 0.0, 0.0, math.exp(prices[i]), False
    for k in range(rank):
        for i in range(nodes):
            own_p[i] += modes[k, i] * modes[k, i]
            own_q[i] += modes[k, i] * pulled[k, i]
    for taken in range(count):
        for i in range(nodes):
            gains[i] = (own_q[i] + own[i] * (2 * own_p[i] + own[i])) / (1 + own_p[i] + own[i])
            p_row[i] = q_row[i] = 0.0
        best = (
            forced[taken]
            if taken < len(forced)
            else _best(gains, objective, costs, shares, chosen, threshold, count - taken)
        )
        for k in range(rank):
            w[k] = modes[k, best]
        _times(left, w, v)
        _times(gram, v, seen)
        _times(left, seen, w)
        c, gain = 1 / (1 + own_p[best] + own[best]), own_q[best]
        for k in range(rank):
            v_k, w_k = v[k], w[k]
            for i in range(nodes):
                p_row[i] += v_k * modes[k, i]
                q_row[i] += w_k * modes[k, i]
            for other in range(rank):
                left[k, other] -= c * v_k * v[other]
        for i in range(nodes):
            own_p[i] -= c * p_row[i] * p_row[i]
            own_q[i] -= c * p_row[i] * (2 * q_row[i] - c * gain * p_row[i])
        chosen[best], objective, threshold = True, objective - gains[best], threshold - shares[best]
    return chosen


@kernel
def _times(matrix: Floats, vector: Floats, product: Floats) -> None:
    for i in range(len(product)):
        total = 0.0
        for j in range(len(vector)):
            total += matrix[i, j] * vector[j]
        product[i] = total


@_compiled
def least_share(shares: Floats, chosen: Flags, threshold: float, places: int) -> float:
    """The share that the next node needs if the richest fill the places after it. Shares descend. Some node has it."""
    richest = -1.0
    for i in range(len(shares)):
        if not chosen[i]:
            richest = max(richest, shares[i])
            places -= 1
            if not places:
                break
            threshold -= shares[i]
    return min(threshold, richest)


@_compiled
def exchange(
    p: Floats,
    q: Floats,
    objective: float,
    prices: Floats,
    shares: Floats,
    shortfall: float,
    chosen: Flags,
    kept: Flags,
    most: int,
) -> int:
    """Swap a chosen node for another, the best pair each time, up to `most` times. Returns how many times.

    While the shares fall short, the best pair makes that up at the least cost. `kept` nodes stay. It changes `chosen`,
    P and Q in place.
    """
    nodes = len(p)
    enter, own_q, scores = np.empty(nodes), np.empty(nodes), np.empty(nodes)
    for swaps in range(most):
        for i in range(nodes):
            enter[i], own_q[i] = 1 + p[i, i], q[i, i]
        leaving, entering, best_score = -1, -1, np.inf if shortfall > 0 else -_LEAST_GAIN
        for j in range(nodes):
            if kept[j] or not chosen[j]:
                continue
            leave = min(p[j, j] - 1, -1e-15)
            for i in range(nodes):
                trace = leave * own_q[i] - 2 * p[j, i] * q[j, i] + enter[i] * own_q[j]
                scores[i] = trace / ((p[j, i] * p[j, i] - enter[i] * leave) * objective) + prices[i] - prices[j]
            for i in range(nodes):
                score, richer = scores[i], shares[i] - shares[j]
                if shortfall > 0:
                    score = np.inf if richer <= 0 else score if score < 0 else score / min(richer, shortfall)
                if score < best_score and not chosen[i] and (shortfall > 0 or richer >= shortfall):
                    leaving, entering, best_score = j, i, score
        if leaving < 0:
            return swaps
        objective -= _read(p, q, entering, 1 / enter[entering])
        objective -= _read(p, q, leaving, 1 / min(p[leaving, leaving] - 1, -1e-15))
        chosen[entering], chosen[leaving] = True, False
        shortfall -= shares[entering] - shares[leaving]
    return most


@_compiled
def _read(p: Floats, q: Floats, node: int, c: float) -> float:
    nodes, gain = len(p), c * q[node, node]
    p_row, u = np.empty(nodes), np.empty(nodes)
    for i in range(nodes):
        p_row[i], u[i] = p[node, i], c * (q[node, i] - gain * p[node, i] / 2)
    for j in range(nodes):
        p_j, u_j = p_row[j], u[j]
        for i in range(nodes):
            p[j, i] -= c * p_j * p_row[i]
        for i in range(nodes):
            q[j, i] -= p_j * u[i] + u_j * p_row[i]
    return float(gain)
