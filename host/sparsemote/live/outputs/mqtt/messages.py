"""The topics and what goes in them, as Home Assistant's discovery expects. It does no I/O.

Users' names reach a topic or an id only through `slug`, and a template only as a quoted string.
"""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from sparsemote.live.fleet import Fleet
from sparsemote.live.outputs.mqtt.broker import Message
from sparsemote.live.overview import Overview, Values
from sparsemote.scenario.quantities import Quantity
from sparsemote.tracking.model import DEVIATIONS_95, Standing

HOME_ASSISTANT_STATUS = "homeassistant/status"
ONLINE, OFFLINE = "online", "offline"
_EXPIRY_ROUNDS = 3  # without a state, as when the port has gone, the values are shown as unavailable
_EXPIRY_SLACK_S = 60
_SPELLINGS = {
    "°C": ("C", "degC", "deg C", "ºC", "℃", "celsius", "Celsius"),
    "°F": ("F", "degF", "deg F", "ºF", "℉", "fahrenheit", "Fahrenheit"),
    "%": ("%RH", "% RH", "%rh", "RH", "percent"),
    "lx": ("lux",),
    "W/m²": ("W/m2", "W/m^2"),
    "°": ("deg", "degrees"),
}
# Home Assistant's device classes: the units that each takes, and a word that the quantity's name must hold as well.
_CLASSES = {
    "temperature": (("°C", "°F", "K"), ""),
    "moisture": (("%",), "moist"),
    "humidity": (("%",), r"hum|\brh\b"),
    "pressure": (("Pa", "hPa", "kPa", "mbar", "bar", "psi", "inHg", "mmHg"), ""),
    "illuminance": (("lx",), ""),
    "irradiance": (("W/m²",), ""),
    "voltage": (("V", "mV"), ""),
    "wind_speed": (("m/s", "km/h", "mph", "kn"), "wind"),
    "wind_direction": (("°",), "wind"),
    "carbon_dioxide": (("ppm",), "co2"),
}

Component = dict[str, Any]


def slug(name: str) -> str:
    """Distinct for distinct names: only those that had to be changed have an underscore, and then a hash."""
    if re.fullmatch(r"[A-Za-z0-9-]{1,32}", name):
        return name
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:16]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[:32]}_{digest}"


@dataclass(frozen=True)
class Topics:
    network_id: str

    @property
    def name(self) -> str:
        return f"sparsemote-{self.network_id}"

    @property
    def status(self) -> str:
        return f"sparsemote/{self.network_id}/status"

    def device_id(self, node: str) -> str:
        return f"{self.name}-{slug(node)}"

    def config(self, node: str) -> str:
        return f"homeassistant/device/{self.device_id(node)}/config"

    def state(self, node: str) -> str:
        return f"sparsemote/{self.network_id}/{slug(node)}/state"

    def alarms(self, node: str) -> str:
        return f"sparsemote/{self.network_id}/{slug(node)}/alarms"

    def removal(self, node: str) -> list[Message]:
        return [(topic, "") for topic in (self.config(node), self.state(node), self.alarms(node))]


class Messages:
    def __init__(self, fleet: Fleet, topics: Topics) -> None:
        self._fleet, self._topics = fleet, topics
        self._origin = {"name": "sparsemote", "sw_version": version("sparsemote")}
        self._alarmed = [each.name for each in fleet.quantities if (each.alarm_below, each.alarm_above) != (None, None)]
        self.platforms = {key: component["platform"] for key, component in self._components(fleet.ids[0])}

    def discovery(self, node: str, dropped: Mapping[str, str] | None = None) -> Message:
        """`dropped` has the platforms of the components that an earlier message had, and that are to be removed."""
        fleet, device_id = self._fleet, self._topics.device_id(node)
        components = {key: each | {"unique_id": f"{device_id}__{key}"} for key, each in self._components(node)}
        config = {
            "device": {
                "identifiers": [device_id],
                "name": f"{'Emulated ' * fleet.made_up}{fleet.name} {node}",
                "manufacturer": "sparsemote",
                "model": "emulated node" if fleet.made_up else "node",
            },
            "origin": self._origin,
            "state_topic": self._topics.state(node),
            "availability": [{"topic": self._topics.status}],
            "qos": 1,
            "components": components | {key: {"platform": platform} for key, platform in (dropped or {}).items()},
        }
        return self._topics.config(node), _json(config)

    def state(self, overview: Overview, node: str) -> Message:
        """What is not known is null."""
        assert overview.time
        status, heard = overview.statuses.get(node), overview.last_heard.get(node)
        state = {
            "time": overview.time.isoformat(),
            "round": overview.number,
            "network": self._topics.network_id,
            "node": node,
            "emulated": self._fleet.made_up,
            "quantities": {name: _quantity_state(values, node) for name, values in overview.quantities.items()},
            "available": node not in overview.late,
            "last_heard": heard and heard.isoformat(),
            "battery_v": status and _number(status.battery_v),
            "battery_low": node in overview.low,
            "signal_dbm": status and _number(status.signal_dbm),
        }
        return self._topics.state(node), _json(state)

    def alarms(self, overview: Overview) -> Iterator[Message]:
        """Laid out as in a state. They have a topic of their own, so as to wait for no round's end and no backlog."""
        for node in self._fleet.ids if self._alarmed else ():
            quantities = {name: {"alarm": node in overview.quantities[name].alarms} for name in self._alarmed}
            yield self._topics.alarms(node), _json({"quantities": quantities})

    def _components(self, node: str) -> Iterator[tuple[str, Component]]:
        """The sink estimates a late node's values all the same. What only the node itself can tell is unavailable."""
        available = {
            "topic": self._topics.state(node),
            "value_template": _either("value_json.available", ONLINE, OFFLINE),
        }
        own = {"availability": [{"topic": self._topics.status}, available], "availability_mode": "all"}
        for quantity in self._fleet.quantities:
            yield from self._quantity_components(quantity, node, own)
        diagnostic = {"entity_category": "diagnostic"}
        measurement = own | diagnostic | {"state_class": "measurement"}
        volts = _sensor("Battery", "value_json.battery_v", "voltage", "V") | {"suggested_display_precision": 2}
        signal = _sensor("Signal", "value_json.signal_dbm", "signal_strength", "dBm")
        yield "battery", volts | measurement
        yield "signal", signal | measurement | {"enabled_by_default": self._fleet.scenario.modem.needs_gateway}
        yield "low", _flag("Battery low", "value_json.battery_low", "battery") | diagnostic
        yield "available", _flag("Radio", "value_json.available", "connectivity") | diagnostic
        yield "heard", _sensor("Last heard", "value_json.last_heard", "timestamp") | diagnostic

    def _quantity_components(self, quantity: Quantity, node: str, own: Component) -> Iterator[tuple[str, Component]]:
        key, title = slug(quantity.name), quantity.name[0].upper() + quantity.name[1:]
        place = f"value_json.quantities[{json.dumps(quantity.name, ensure_ascii=False)}]"
        unit = next((unit for unit, others in _SPELLINGS.items() if quantity.unit in others), quantity.unit)
        shown: Component = {
            "expire_after": math.ceil(_EXPIRY_ROUNDS * self._fleet.deployment.period_s) + _EXPIRY_SLACK_S
        }
        if quantity.step:
            shown["suggested_display_precision"] = min(max(0, math.ceil(-math.log10(quantity.step) - 1e-9)), 10)
        value = _sensor(title, f"{place}.value", _device_class(quantity, unit), unit)
        yield f"value-{key}", value | shown | {"state_class": "measurement_angle" if unit == "°" else "measurement"}
        # With a class, a difference of 0.5 °C would be shown as 32.9 °F.
        yield (
            f"error-{key}",
            _sensor(f"{title} error bar", f"{place}.error", None, unit) | shown | {"state_class": "measurement"},
        )
        yield f"measured-{key}", _flag(f"{title} measured", f"{place}.measured") | {"entity_category": "diagnostic"}
        if quantity.name in self._alarmed:
            alarm = _flag(f"{title} alarm", f"{place}.alarm", "problem")
            yield f"alarm-{key}", alarm | own | {"state_topic": self._topics.alarms(node)}
        if quantity.tolerance or quantity.name in self._alarmed:
            yield (
                f"lapsed-{key}",
                _flag(f"{title} guarantee", f"{place}.lapsed", "problem") | {"entity_category": "diagnostic"},
            )


def _device_class(quantity: Quantity, unit: str | None) -> str | None:
    words = f"{quantity.name} {quantity.measures or ''}".lower()
    return next((name for name, (units, word) in _CLASSES.items() if unit in units and re.search(word, words)), None)


def _sensor(name: str, value: str, device_class: str | None, unit: str | None = None) -> Component:
    """Home Assistant takes a null, which the template renders as None, for unknown."""
    component = {"platform": "sensor", "name": name, "value_template": "{{ " + value + " }}"}
    return component | {
        key: each for key, each in (("device_class", device_class), ("unit_of_measurement", unit)) if each
    }


def _flag(name: str, condition: str, device_class: str | None = None) -> Component:
    component = {"platform": "binary_sensor", "name": name, "value_template": _either(condition, "ON", "OFF")}
    return component | ({"device_class": device_class} if device_class else {})


def _either(condition: str, yes: str, no: str) -> str:
    return "{{ " + f"'{yes}' if {condition} else '{no}'" + " }}"


def _quantity_state(values: Values, node: str) -> dict[str, object]:
    """A round that was cut short has its readings, and no estimates."""
    reading, (estimate, deviation) = values.readings[node], values.estimates[node]
    state = {
        "value": _number(reading if math.isnan(estimate) else estimate),
        "error": _number(DEVIATIONS_95 * deviation),
        "measured": not math.isnan(reading),
        "reading": _number(reading),
        "alarm": node in values.alarms,
    }
    return state | {"lapsed": values.standings[node] > Standing.QUIET if node in values.standings else None}


def _number(value: float) -> float | None:
    """To the tables' ten digits."""
    return float(f"{value:.10g}") if math.isfinite(value) else None


def _json(content: object) -> str:
    return json.dumps(content, separators=(",", ":"), allow_nan=False)
