"""What the readings have lately shown of each filter, and of the error bars.

Each reading is compared with what was foretold of it from the past and the round's other readings. That is the position
of an unread node, so these errors stand for the errors that the sink cannot see.
"""

import math

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.jit import kernel
from sparsemote.tracking.kalman.filter import Unrest

_DISCOUNT = 0.975  # of the filters' losses: in the whole field a round, and at one node a reading
_SHARPNESS = 6  # the power of a filter's losses by which it loses weight
_OWN = 0.1  # how much a node's own record counts beside the field's
_RATE = 1 - _DISCOUNT  # at which the variances and the bars follow the errors
_LARGEST_SQUARE = 16  # one wild reading moves a variance no more than this standardized square would
_MISSES = 0.04  # aimed at on read nodes: they were chosen for their wide bars, and unread ones miss a little more
_INTEREST = 0.3  # the power of how a node's variance compares with what the filters expect, by which it is sought
_STILL = 10  # sensor steps
_LEAST_LOG, _MOST_LOG = -3.0, 32.0  # of a variance over what the filters expect


class Trust:
    def __init__(self, losses: Floats, nodes: int) -> None:
        """`losses` are the filters' expected squared errors, in any unit."""
        self.width = 1.0  # of all error bars: it brings the share of misses to its aim whatever the errors' tails
        self._log_field = 0.0
        self._losses = 5 * losses / losses.min()
        self._own_losses = np.full((len(losses), nodes), 1.0)
        self._log_nodes = np.zeros(nodes)
        self.review()

    def review(self) -> None:
        """Bring the weights and the factors up to date with the readings that were added."""
        self.weights, factors = _review(self._losses, self._own_losses, self._log_nodes, self._log_field)
        # Each node's errors, over what the filters expect of it; and factors on its deviation, for selection.
        self.node_variances, self.interest = factors[0], factors[1]
        self.unrest = Unrest(factors[2], factors[3])

    def add(self, nodes: Indices, found: Floats, mixed: Floats, variances: Floats) -> None:
        """`found[filter, 0]` are that filter's errors; `mixed` and `variances` are those of the filters together."""
        self._log_field, self.width = _add(
            self._losses, self._own_losses, self._log_nodes, self._log_field, self.width,
            nodes, found, mixed, variances,
        )  # fmt: skip
        self.review()

    def doubt(self, node: int, square: float) -> None:
        """The node keeps making errors of this standardized square."""
        self._log_nodes[node] = min(self._log_nodes[node] + np.log(square) / 2, _MOST_LOG)
        self.review()


@kernel
def _review(losses: Floats, own_losses: Floats, log_nodes: Floats, log_field: float) -> tuple[Floats, Floats]:
    """The weights have a row a filter, and each node's column sums to 1.

    A node that surprises is worth reading again, but not one that always does: it tells little of the others, and would
    take their turns. A restless node mostly gains noise of its own, so that it drags nobody.
    """
    filters, nodes = own_losses.shape
    weights, factors, overall = np.empty((filters, nodes)), np.empty((4, nodes)), np.empty(filters)
    for member in range(filters):
        overall[member] = math.pow(losses[0] / losses[member], _SHARPNESS)
    for node in range(nodes):
        total, log = 0.0, log_nodes[node]
        for member in range(filters):
            weights[member, node] = overall[member] / math.sqrt(own_losses[member, node])
            total += weights[member, node]
        for member in range(filters):
            weights[member, node] /= total
        factors[0, node] = variance = math.exp(log)
        factors[1, node] = math.exp(_INTEREST * min(log, 2 - log))
        factors[2, node] = shared = math.exp((log_field + _OWN * min(log, -2 * _LEAST_LOG)) / 2)
        factors[3, node] = shared * shared * _OWN * max(variance - 1, 0)
    return weights, factors


@kernel
def _add(
    losses: Floats,
    own_losses: Floats,
    log_nodes: Floats,
    log_field: float,
    width: float,
    nodes: Indices,
    found: Floats,
    mixed: Floats,
    variances: Floats,
) -> tuple[float, float]:
    """Returns the new `log_field` and `width`. The rest changes in place."""
    for member in range(len(losses)):
        losses[member] = _DISCOUNT * losses[member] + 1e-9
    for node in range(len(log_nodes)):
        log_nodes[node] *= 0.999
    moving, excesses, misses = 0, 0.0, 0.0
    for place in range(len(nodes)):
        node, variance, error = nodes[place], variances[place], mixed[place]
        for member in range(len(losses)):
            loss = found[member, 0, place] ** 2 / (variance + error * error / 4)
            losses[member] += loss
            own_losses[member, node] = _DISCOUNT * own_losses[member, node] + loss + 1e-9
        square = error * error / variance
        if max(variance, error * error) > _STILL**2:  # a constant node says nothing of the others' bars
            excess = min(square, _LARGEST_SQUARE) - 1
            log_nodes[node] = min(max(log_nodes[node] + 2 * _RATE * excess, _LEAST_LOG), _MOST_LOG)
            moving, excesses = moving + 1, excesses + excess
            misses += (square > (1.96 * width) ** 2) - _MISSES
    if moving:
        log_field = min(max(log_field + _RATE * excesses / moving, 2 * _LEAST_LOG), 12)
        width = min(max(width * math.exp(_RATE * misses / math.sqrt(moving)), 0.3), 5)
    return log_field, width
