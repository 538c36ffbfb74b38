"""The forecasts that nodes which watch are given. This is dual prediction: `sparsemote_node.exchange.band` is the rest.

A forecast is a regression, for each of several horizons, on:

- the node's trend, which its report carries, and its distance from its running means, alone and beside its neighbours';
- what its neighbours have lately done and are forecast to do, where neighbours are the nodes that move alike;
- what followed this time of day on recent days;
- in small networks, a ridge regression on every node's recent past, and what followed the rounds most like this one.

It is fitted to keep readings in the band for long, first on the history and then on the reports. A node is told to hold
its reading unless forecasts have lately done clearly better. So on a random walk, and before anything is learned, the
method is send-on-delta. Its RMSE is kept near or under send-on-delta's (see `caution`), but that is no guarantee.
"""
