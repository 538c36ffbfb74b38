"""The stations of a scenario and the links between them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from sparsemote.arrays import Flags, Floats
from sparsemote.data.links import read_links
from sparsemote.data.nodes import respellings, spelled_as
from sparsemote.data.readings import cut_to_deployments
from sparsemote.errors import InputError, some
from sparsemote.reference.acoustics import scatter
from sparsemote.scenario.schema import MOST_NODES, NetworkKeys

_PAPER_EDGES = ((0, 1), (0, 2), (1, 2), (1, 3), (1, 4), (2, 4), (2, 5), (3, 4), (4, 5))  # eq. 53, counted from 0
_LAYOUT_TRIES = 50
_PLACED = ("disc", "path-loss")
_FAINTEST = 0.01  # a link with less of a chance carries nothing, and spoils nothing


@dataclass(frozen=True)
class Network:
    """Stations are numbered as `ids` lists the nodes. The sink, if there is one, is the last station."""

    ids: list[str]
    delivery: Floats  # [sender, receiver]: the chance that a frame alone on the air arrives
    positions: Floats | None  # x and y in metres, a node
    distances_m: Floats | None  # between stations, in three dimensions
    battery_j: Floats | None
    table: pd.DataFrame | None  # the nodes file's rows
    unlogged: list[str]  # nodes of that file that the readings lack, and that nobody excluded

    @property
    def given_positions(self) -> Floats | None:
        """Those of the nodes file. A layout that was drawn at random says nothing of the field."""
        return self.positions if self.table is not None and "x" in self.table else None

    @property
    def volts(self) -> Floats | None:
        """Of the batteries, if the nodes file gives them."""
        return self.table["volts"].to_numpy() if self.table is not None and "volts" in self.table else None

    @property
    def given_j(self) -> tuple[Floats, Floats] | None:
        """A round's and a report's joules, if the nodes file gives them in place of the hardware's."""
        if self.battery_j is None or self.table is None or "cost_j" not in self.table:
            return None
        idle_j = self.table["idle_j"].to_numpy() if "idle_j" in self.table else np.zeros(len(self.ids))
        return idle_j, self.table["cost_j"].to_numpy()

    def deployed(self, readings: pd.DataFrame) -> pd.DataFrame:
        """These nodes' columns, within the dates that the nodes file gives them."""
        return readings[self.ids] if self.table is None else cut_to_deployments(readings[self.ids], self.table)

    @property
    def has_sink(self) -> bool:
        return len(self.delivery) > len(self.ids)

    def cut_off(self, delivery: Floats) -> list[str]:
        """The nodes that these links do not take to the sink and back or, without a sink, to the largest group."""
        return [name for name, cut in zip(self.ids, stranded(delivery, self.has_sink), strict=True) if cut]


def stranded(delivery: Floats | Flags, has_sink: bool) -> Flags:
    """`Network.cut_off`, as a flag a node."""
    groups = _groups(delivery)
    return np.asarray(groups[:-1] != groups[-1] if has_sink else groups != np.bincount(groups).argmax())


def build_network(
    keys: NetworkKeys,
    named: list[str] | None,
    table: pd.DataFrame | None,
    has_sink: bool,
    rng: np.random.Generator,
) -> Network:
    """`named` are the nodes of a readings file, and `table` is the nodes file, where there are such."""
    links = read_links(keys.links) if keys.links and keys.topology == "links" else None
    listed = named or _listed_ids(keys, table, links)
    table = None if table is None else spelled_as(table, listed)
    others = [] if table is None else [name for name in table.index if name not in (*listed, keys.sink)]
    unlogged = [name for name in others if name not in keys.exclude]
    if unknown := [name for name in keys.exclude if name not in (*listed, *others)]:
        raise InputError(f"network.exclude names {some(unknown)}, but the nodes are {some(listed)}")
    ids = [name for name in listed if name not in keys.exclude]
    if not 1 <= len(ids) <= MOST_NODES:
        raise InputError(f"a network has 1 to {MOST_NODES} nodes, not {len(ids)}")
    if keys.nodes not in (None, len(listed)):
        raise InputError(f"network.nodes is {keys.nodes}, but the scenario lists {len(listed)} nodes; remove the key")
    if table is not None and (absent := [name for name in ids if name not in table.index]):
        raise InputError(f"{keys.positions} has no row for node {some(absent)}; add it, or list it in network.exclude")

    # A sink that is named after a node, or that has no place or links of its own, stands beside a node.
    stations = ids
    if (
        has_sink
        and keys.sink not in ids
        and (keys.topology in _PLACED or (links is not None and keys.sink is not None))
    ):
        stations = [*ids, str(keys.sink)]
    places = _given_places(table, stations, len(ids)) if table is not None and "x" in table else None
    if links is not None:
        delivery = _from_links(links, stations, str(keys.links))
    elif keys.topology in _PLACED:
        places, delivery = _disc(keys, len(ids), len(stations), places, rng)
    else:
        kept = [listed.index(name) for name in ids]
        delivery = _graph(keys, len(listed))[np.ix_(kept, kept)]
    if has_sink and len(stations) == len(ids):
        beside = ids.index(keys.sink) if keys.sink in ids else 0
        order = [*range(len(ids)), beside]
        delivery, places = delivery[np.ix_(order, order)], None if places is None else places[order]
        delivery[beside, -1] = delivery[-1, beside] = 1

    table = None if table is None else table.loc[ids]
    battery_j = None if keys.battery_j is None else np.full(len(ids), keys.battery_j)
    if table is not None and "battery_j" in table:
        battery_j = table["battery_j"].to_numpy()
    if table is not None and battery_j is not None and "idle_j" in table and "cost_j" not in table:
        raise InputError("the nodes file gives idle_j without cost_j: give both, or neither for the hardware's costs")
    if places is None:
        return Network(ids, delivery, None, None, battery_j, table, unlogged)
    return Network(ids, delivery, places[: len(ids), :2], cdist(places, places), battery_j, table, unlogged)


def _given_places(table: pd.DataFrame, stations: list[str], nodes: int) -> Floats:
    """x, y and depth. A sink with no row floats above the nodes' centre."""
    places = table.reindex(index=stations, columns=["x", "y", "depth"]).fillna({"depth": 0}).to_numpy(copy=True)
    if np.isnan(places[-1, 0]):
        places[-1, :2] = places[:nodes, :2].mean(axis=0)
    return places


def _listed_ids(keys: NetworkKeys, table: pd.DataFrame | None, links: pd.DataFrame | None) -> list[str]:
    if table is not None:
        return [name for name in table.index if name != keys.sink]
    if links is not None:
        return [name for name in pd.unique(links[["src", "dst"]].to_numpy().ravel()) if name != keys.sink]
    if keys.topology != "paper-six" and keys.nodes is None:
        raise InputError("network.nodes is missing: say how many nodes there are, or name them in network.positions")
    return [str(number) for number in range(1, (keys.nodes or 6) + 1)]


def _graph(keys: NetworkKeys, nodes: int) -> Floats:
    if keys.topology == "paper-six":
        if nodes != 6:
            raise InputError(f'topology = "paper-six" has six nodes, not {nodes}')
        links = np.zeros((nodes, nodes))
        links[tuple(np.transpose(_PAPER_EDGES))] = 1
        return links + links.T
    if keys.degree >= nodes:
        raise InputError(f"network.degree must be less than the number of nodes, {nodes}")
    import networkx as nx  # which takes a tenth of a second

    return np.asarray(nx.to_numpy_array(nx.hkn_harary_graph(keys.degree, nodes), nodelist=range(nodes)))


def _from_links(links: pd.DataFrame, stations: list[str], file: str) -> Floats:
    """A direction with no row takes its reverse's chance."""
    links = links.replace(respellings({*links["src"], *links["dst"]}, stations))
    mentioned = {*links["src"], *links["dst"]}
    if absent := [name for name in stations if name not in mentioned]:
        raise InputError(f"{file} has no link to or from {some(absent)}; check the ids and network.sink")
    given = links.pivot(index="src", columns="dst", values="p").reindex(index=stations, columns=stations).to_numpy()
    return np.nan_to_num(np.where(np.isnan(given), given.T, given))


def _disc(
    keys: NetworkKeys, nodes: int, stations: int, given: Floats | None, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Stations hear each other within range. Nodes with no places are scattered, again if some are cut off."""
    for _ in range(_LAYOUT_TRIES if given is None else 1):
        places = np.zeros((stations, 3)) if given is None else given
        if given is None:
            places[:nodes, :2] = scatter(rng, nodes, keys.radius_m, keys.sink_gap_m, keys.node_gap_m)
            places[:nodes, 2] = rng.uniform(0, keys.depth_m, nodes)
        reach = cdist(places, places) / (keys.range_m or np.inf)
        delivery = (_path_loss(keys, reach, rng) if keys.topology == "path-loss" else reach <= 1) * (
            1 - np.eye(stations)
        )
        if not _groups(delivery).any():
            break
    return places, delivery


def _path_loss(keys: NetworkKeys, reach: Floats, rng: np.random.Generator) -> Floats:
    """Log-distance loss with log-normal shadowing, which is a link's for good, and fading, which is a frame's."""
    shadowing_db = np.triu(rng.normal(0, keys.shadowing_db, reach.shape), 1)
    margin_db = -10 * keys.path_loss_exponent * np.log10(np.maximum(reach, 1e-9)) + shadowing_db + shadowing_db.T
    chances = ndtr(margin_db / keys.fading_db)
    return np.where(chances < _FAINTEST, 0, chances)


def _groups(delivery: Floats | Flags) -> np.ndarray[tuple[int], np.dtype[np.int32]]:
    return connected_components(delivery, connection="strong")[1]
