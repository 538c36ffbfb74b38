"""The nodes file: where each node is, what its battery holds and what a round costs it."""

import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sparsemote.arrays import Floats, Indices
from sparsemote.data.options import DateOrder
from sparsemote.data.sources import FRAME_INDEX, read_table
from sparsemote.data.table import Table
from sparsemote.data.times import read_bounds
from sparsemote.errors import InputError, some

EARTH_RADIUS_M = 6_371_008.8
COULOMBS_A_MAH = 3.6

# Inclusive. The upper bounds only catch a wrong unit or column, and keep products finite.
_RANGES = {
    "x": (-1e8, 1e8),
    "y": (-1e8, 1e8),
    "lat": (-90, 90),
    "lon": (-180, 360),
    "depth": (0, 11_000),
    "battery_j": (1e-12, 1e15),
    "battery_mah": (1e-12, 1e12),
    "volts": (1e-3, 1_000),
    "cost_j": (1e-12, 1e15),
    "idle_j": (0, 1e15),
}
_HOLDERS = ("node", "mote", "sensor", "logger", "device", "station", "buoy", "site")
_SPELLINGS = dict.fromkeys(_RANGES, "") | {
    "id": " ".join([*(f"{word}_id {word}id" for word in _HOLDERS), *_HOLDERS, "name", FRAME_INDEX]),
    "x": "x_m easting easting_m",
    "y": "y_m northing northing_m",
    "lat": "latitude lat_deg latitude_deg lat_n latitude_n latitude_degrees_north",
    "lon": "longitude long lng lon_deg longitude_deg lon_e longitude_e longitude_degrees_east",
    "depth": "depth_m",
    "volts": "voltage voltage_v",
    "start": "start_date start_time deployed",
    "end": "end_date end_time recovered",
}
_PAIRS = (("x", "y"), ("lat", "lon"))
_ALTERNATIVES = (("x", "lat"), ("battery_j", "battery_mah"))
_OUTPUT = ("x", "y", "depth", "battery_j", "volts", "cost_j", "idle_j")


def read_nodes(source: Path | pd.DataFrame, date_order: DateOrder | None = None) -> pd.DataFrame:
    """Those of x, y, depth (metres), battery_j, volts, cost_j, idle_j, start and end that are given, by id."""
    table, columns = _open(source, "nodes")
    if "battery_mah" in columns and "volts" not in columns:
        raise table.header_error("columns 'battery_mah' and 'volts' go together; add the cells' voltage")
    if "battery_mah" not in columns and "battery_j" not in columns:
        columns.pop("volts", None)

    ids = _ids(table, columns.pop("id"), "node")
    dates = {name: columns.pop(name) for name in ("start", "end") if name in columns}
    values = _numbers(table, columns)
    if "lat" in values:
        values["x"], values["y"] = _project(values, values)
    if "battery_mah" in values:
        values["battery_j"] = values["battery_mah"] * COULOMBS_A_MAH * values["volts"]
    nodes = pd.DataFrame({name: values[name] for name in _OUTPUT if name in values}, index=range(len(ids)))
    for name, column in dates.items():
        nodes[name] = read_bounds(table, column, date_order, is_end=name == "end")
    if len(dates) == 2 and nodes["start"].dtype == nodes["end"].dtype:
        table.require(~(nodes["end"] < nodes["start"]).to_numpy(), [dates["end"]], "is before the node's start")
    return nodes.set_axis(ids)


def read_points(source: Path | pd.DataFrame, nodes: Path | pd.DataFrame) -> pd.DataFrame:
    """x, y and any depth by id, from a file that is laid out as a nodes file, on the plane of that file's `nodes`."""
    table, columns = _open(source, "points")
    nodes_table, nodes_columns = _open(nodes, "nodes")
    pair = next((pair for pair in _PAIRS if pair[0] in nodes_columns), None)
    if pair is None:
        raise nodes_table.header_error("--points needs the nodes' positions; add columns x and y, or lat and lon")
    if pair[0] not in columns:
        raise table.header_error(f"the nodes are placed by {pair[0]} and {pair[1]}; give the points those columns too")
    ids = _ids(table, columns["id"], "place")
    values = _numbers(table, {name: columns[name] for name in (*pair, "depth") if name in columns})
    if "lat" in values:
        values["x"], values["y"] = _project(values, _numbers(nodes_table, {name: nodes_columns[name] for name in pair}))
    return pd.DataFrame({name: values[name] for name in _OUTPUT if name in values}, index=ids)


def _open(source: Path | pd.DataFrame, what: str) -> tuple[Table, dict[str, int]]:
    table = read_table(source, what)
    if not table.has_header:
        table = _as_positions(table)
    columns = table.find_columns(_SPELLINGS, ["id"])
    for one, other in _PAIRS:
        if (one in columns) != (other in columns):
            raise table.header_error(f"columns {one!r} and {other!r} go together; give both or neither")
    for one, other in _ALTERNATIVES:
        if one in columns and other in columns:
            raise table.header_error(f"columns {one!r} and {other!r} are alternatives; keep one")
    return table, columns


def _ids(table: Table, column: int, what: str) -> "pd.Index[str]":
    ids: pd.Index[str] = pd.Index(list(table.ids(column)), name="id")
    table.require_unique(ids, column, f"give each {what} one row")
    return ids


def _numbers(table: Table, columns: dict[str, int]) -> dict[str, Floats]:
    values = dict(zip(columns, table.numbers(list(columns.values())).T, strict=True))
    for name, value in values.items():
        low, high = _RANGES[name]
        table.require((low <= value) & (value <= high), [columns[name]], f"must be between {low:g} and {high:g}")
    return values


def spelled_as(nodes: pd.DataFrame, ids: list[str]) -> pd.DataFrame:
    return nodes.rename(index=respellings(set(nodes.index), ids))


def respellings(written: set[str], ids: list[str]) -> dict[str, str]:
    """For a written id that differs from one of `ids` only in letter case, or the like, how it is spelled there."""
    absent = {loosely(node): node for node in ids if node not in written}
    return {node: absent.pop(loosely(node), node) for node in sorted(written.difference(ids))}


def loosely(node: str) -> str:
    """What an id has in common with its usual misspellings."""
    return unicodedata.normalize("NFKC", node).casefold().removesuffix(".0").rstrip(".")


def _as_positions(table: Table) -> Table:
    """With no header, three columns are id, x and y, unless they are fine enough to be degrees."""
    if len(table.header) == 3:
        places = table.numbers([1, 2])
        if np.abs(places).max() > 360 or np.array_equal(places, places.round(1)):
            return replace(table, header=["id", "x", "y"])
    raise table.header_error("there is no header; add one, such as id,x,y or id,lat,lon")


def _project(places: dict[str, Floats], nodes: dict[str, Floats]) -> tuple[Floats, Floats]:
    """Metres east and north of the nodes' centre, by the azimuthal equidistant projection. Both have lat and lon.

    The centre is a mean of unit vectors, so neither the date line nor a pole is a special case.
    """
    lat, lon = np.radians([nodes["lat"], nodes["lon"]])
    equatorial = np.mean(np.cos(lat) * np.exp(1j * lon))
    centre_lat = np.arctan2(np.sin(lat).mean(), np.abs(equatorial))
    lat, lon = np.radians(places["lat"]), np.radians(places["lon"]) - np.angle(equatorial)
    east = np.cos(lat) * np.sin(lon)
    north = np.cos(centre_lat) * np.sin(lat) - np.sin(centre_lat) * np.cos(lat) * np.cos(lon)
    up = np.sin(centre_lat) * np.sin(lat) + np.cos(centre_lat) * np.cos(lat) * np.cos(lon)
    distance_m = EARTH_RADIUS_M * np.arctan2(np.hypot(east, north), up)
    bearing = np.arctan2(east, north)
    return distance_m * np.sin(bearing), distance_m * np.cos(bearing)


def node_indices(key: str, names: list[str], ids: list[str]) -> Indices:
    places = {name: place for place, name in enumerate(ids)}
    if unknown := [name for name in names if name not in places]:
        raise InputError(f"{key} names {some(unknown)}, but the nodes are {some(ids)}")
    return np.array(sorted({places[name] for name in names}), np.intp)
