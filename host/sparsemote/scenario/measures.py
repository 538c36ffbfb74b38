"""Which of a part's outputs each quantity is, where the scenario does not say: by its unit, its name or its place."""

import re
import unicodedata
from collections.abc import Mapping

from sparsemote.errors import InputError
from sparsemote.hardware.sensors import Part
from sparsemote.scenario.quantities import Quantity

# By their letters. Each has how many of it make the parts' own unit: a degree Celsius, a percent or a hectopascal.
_UNITS = {
    "temperature": dict.fromkeys(("c", "oc", "degc", "degreec", "degreesc", "celsius", "degreescelsius"), 1.0),
    "humidity": dict.fromkeys(("%", "%rh", "rh", "rh%", "percent", "pct"), 1.0),
    "pressure": {"hpa": 1, "mbar": 1, "mb": 1, "pa": 100, "kpa": 0.1, "bar": 0.001, "mmhg": 0.750062, "inhg": 0.02953},
}
_WORDS = {
    "temperature": re.compile(r"t|.*temp(erature?)?s?"),
    "humidity": re.compile(r"rh|(rel)?hum(id)?|.*humidity"),
    "pressure": re.compile(r"press?|.*pressure|baro(meter|metric)?"),
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def unit_scale(measures: str, unit: str | None) -> float | None:
    """How many of `unit` make the parts' own, or None if it is no multiple of that."""
    return _UNITS[measures].get(_letters(unit)) if unit else 1


def told_by(name: str, unit: str | None) -> str | None:
    """What its unit, or else its name, says that a quantity is."""
    words = [word.lower() for word in _WORD.findall(name)]
    by_unit = [measures for measures in _UNITS if unit and unit_scale(measures, unit)]
    found = by_unit or [measures for measures, pattern in _WORDS.items() if any(map(pattern.fullmatch, words))]
    return found[0] if len(found) == 1 else None


def share_out(part: Part, said: Mapping[str, tuple[str | None, str | None]]) -> dict[str, str | None]:
    """For the quantities of one part, each with its unit and what it is said to measure.

    Those of which nothing is known take the outputs that are left, in order, and then the first again, as they would
    alone. None is for a quantity that is none of the part's outputs.
    """
    found = {name: measures or told_by(name, unit) for name, (unit, measures) in said.items()}
    first = next(iter(part.outputs), None)
    left = (output for output in part.outputs if output not in found.values())
    for name, (unit, _) in said.items():
        if found[name] is None and not unit:
            found[name] = next(left, first)
    return {name: measures if measures in part.outputs else None for name, measures in found.items()}


def check_output(quantity: Quantity, part: Part) -> None:
    """Raise InputError if it is none of the part's outputs, or in a unit that the part cannot give."""
    name, outputs = quantity.name, part.outputs
    if not outputs:
        return
    if quantity.measures is None:
        gives = " and ".join(f"{measures} in {output.unit}" for measures, output in outputs.items())
        raise InputError(
            f"the {quantity.sensor} gives {gives}, and {name} seems to be none of that: give it a sensor of "
            f"its own with quantities.{name}.sensor, or say what it is with quantities.{name}.measures"
        )
    if unit_scale(quantity.measures, quantity.unit) is None:
        unit = outputs[quantity.measures].unit
        raise InputError(
            f"quantities.{name}.unit is {quantity.unit!r}, but the {quantity.sensor} gives its {quantity.measures} in "
            f'{unit}: set unit = "{unit}", and convert any logs that are in another'
        )


def _letters(unit: str) -> str:
    return re.sub(r"[^\w%/]|_", "", unicodedata.normalize("NFKC", unit).casefold())
