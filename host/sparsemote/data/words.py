"""What the words in a header or a cell mean. Every list of spellings that the reader knows is here."""

import re
from functools import lru_cache

# These match a header as `plain` gives it.
_WHEN = r"date|time|datetime|timestamps?|(mess)?datum(uhrzeit|zeit)?|(uhr)?zeit(stempel|punkt)?|fecha|horodatage|tijd"
TIME = re.compile(rf"(unix|utc|local)?({_WHEN})(utc|gmt|local|m?s)?\d*|createdat|ts|epoch|round|y{{4}}mmdd(hh(mm)?)?")
CALENDAR = {
    "year": re.compile(r"year|yr|yy|yyyy|jahr|année|año"),
    "month": re.compile(r"month|mon?|mm|monat|mois|mes"),
    "day": re.compile(r"day|dy|dd|tag|jour|día"),
    "hour": re.compile(r"hour|hr|hh|stunde|heure|hora"),
    "minute": re.compile(r"minute|min|mn|mm|minuto"),
    "second": re.compile(r"second|sec|ss"),
}
CLOCK = re.compile(rf"{CALENDAR['hour'].pattern}|hhmm|time|(uhr)?zeit")
TIME_OF_CHANGE = re.compile(r"lastchanged?|changedat")
ZONE = re.compile(
    r"tz(cd|code|name)?|\w*(time|zeit)zone\w*|(utc|gmt|zone|tz)offset\w*|offset(utc|gmt)|fuseau\w*|zonahoraria"
)
NODE = re.compile(r"(node|mote|sensor|station|site|device|logger|buoy|location)(id|name|no|number|code)?|id|name")
MAYBE_NODE = re.compile(
    r"(entity|host|room|probe|channel|receiver|serial|stations|locality|monitoringlocation|item|thing|meter)(id|name|no|number)?"
    r"|deveui|stn|topic|ger(ä|ae)t|standort|messstelle|capteur|estaci[oó]n|locatie(code)?"
)
UNTIMED_HEADING = re.compile(r"id|src|lat|latitude|(node|mote|sensor|station|site|logger)(id)?")
VALUE = re.compile(r"value|reading|measurement|(mess)?wert|valeur|valor|waarde")
UNIT = re.compile(r"(value)?units?(name|code|ofmeasure(ment)?)?|uom|(ma(ß|ss))?einheit|unit[éeà]|unidad|eenheid(code)?")
QUANTITY = re.compile(
    r"(variable|param(eter|ètre)?|par[aá]metro|quantity|field|measurand|metric|characteristic|element|pollutant"
    r"|(mess)?gr(ö|oe)(ß|ss)e|grandeur|grootheid)(name|code|cd|id)?"
)
LABEL = re.compile(f"{UNIT.pattern}|{QUANTITY.pattern}")
MAYBE_QUANTITY = re.compile(r"\w*(type|typ|tipo|kind)|description|beschreibung|measure(ment)?|property|key|statistic")
CODE = re.compile(rf"({MAYBE_QUANTITY.pattern}|{QUANTITY.pattern}|{NODE.pattern}|channel|probe|port)(id|no|code)?")
NOT_READINGS = {
    "a record counter": re.compile(
        r"#|(record|rec|entry|row|index|seq|sequence|sample|scan)(id|no|num|number)?|read(ing)?(no|num|number)"
        r"|count(er)?|id|no|nr|unnamed\d+"
    ),
    "a time": re.compile(rf"{TIME.pattern}|year|month|day|hour|minute|second|doy|elapsed.*"),
    "a position": re.compile(
        r"[xy]m?|(lat|latitude|lon|long|lng|longitude)(deg)?|easting|northing|(depth|altitude|elevation)m?"
    ),
    "a remark": re.compile(
        r"(remark|note|comment|event|flag)s?|status|quality|qc|coupler.*|stopped|endoffile|eof|hostconnected"
    ),
}

NOT_A_LOGGER = re.compile(r"[.~].*|(nodes|links|readme)(\..*)?", re.IGNORECASE)  # the name of a file or a sheet

# These match a whole word, in lower case.
_QUANTITIES = {
    "temperature": r"temp|temperature|[aw]tmp|sst",
    "humidity": r"rh|hum|humid|humidity",
    "voltage": r"batt?|battv|vbatt?|battery|volts?|voltage|vcc",
    "pressure": r"pres|press|pressure|baro",
    "light": r"light|lux",
    "salinity": r"sal|salinity|conductivity",
    "signal strength": r"rssi|snr",
}
# Some of these are also parts of place names, so one header with such a word shows nothing.
_MORE_QUANTITIES = {
    "temperature": r"\w*temp[eé]ratu+r[ae]?",
    "humidity": r"\w*feucht\w*|humidit[éeà]|humedad|umidità|\w*vochtigheid",
    "voltage": r"spannung|batterie|tension|bater[ií]a",
    "pressure": r"\w*dru[c]?k|pression|presi[oó]n",
    "light": r"illuminance|radiation|irradiance",
    "depth": r"depth|\w*tiefe|profondeur|profundidad",
    "wind": r"wind\w*|wspd|vent|viento",
    "rain": r"rain\w*|precip\w*|prcp|niederschlag|pluie",
    "moisture": r"moisture|vwc",
    **{word: word for word in ("noise", "oxygen", "tilt", "turbidity", "ph", "discharge", "power", "energy")},
}
_UNITS = {
    "°C": r"(°|º|o|\*|deg\.?|degrees?|grad)?(c|celsius)|℃",
    "°F": r"(°|º|\*|deg\.?|degrees?)?(f|fahrenheit)|℉",
    "K": r"k|kelvin",
    "%": r"%(rh|h)?|pct|percent",
    "": r"m?v|[hk]?pa|[md]?bar|psi|psu|pp[mbt]|lux|dbm?|[cm]?m|ft|m/s|km/h|w/m.|[µμum]g/(l|m.)|ma|m./m.|[µμum]s/cm",
}
TEMPERATURE_UNITS = ("°C", "°F", "K")
SYMBOLS = {unit.lower(): unit for unit in (*TEMPERATURE_UNITS, "%", "Pa", "hPa", "kPa", "mbar", "ppm", "m/s", "km/h")}
WITH_UNIT = re.compile(
    r"([-+\N{MINUS SIGN}]?\d*[.,]?\d+)\s?((?![eE][-+]?\d)(?:[^\W\d_]|[°%℃℉*])[^\s,.:]{0,7}(?: [CF]| RH)?)"
)


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """In lower case, without punctuation or a bracketed part."""
    return re.sub(r"[(\[,].*|[^\w#]|_", "", name.lower())


@lru_cache(maxsize=4096)
def known_unit(text: str) -> str:
    """One spelling for each unit. Empty if the text is not a known unit."""
    text = re.sub(r"[\s_()\[\]]", "", text.lower())
    return next((symbol or text for symbol, pattern in _UNITS.items() if re.fullmatch(pattern, text)), "")


def one_spelling(unit: str) -> str:
    return known_unit(unit) or unit


def quantities_in(name: str, *, sure: bool = False) -> list[str]:
    """The quantities that a name mentions."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    patterns = [*_QUANTITIES.items(), *({} if sure else _MORE_QUANTITIES).items()]
    return [kind for kind, pattern in patterns if any(re.fullmatch(pattern, word) for word in words)]


def key_and_value(line: str) -> tuple[str, str]:
    """Of a title such as "# Station: Pier". A title such as "[Pier]" has no key."""
    match = re.fullmatch(r"[#%*/\s]*(?:([^\d:,=]+)[:,=][\s,]*(?=\S))?(?:\[(.*)\]|(.*))", line, re.DOTALL)
    assert match
    return plain(match[1] or ""), match[2] or match[3] or ""


def stated_in_title(title: list[str]) -> str:
    """The known quantities and units of lines such as "Parameter: Temperature" and "Unit: °C"."""
    pairs = list(map(key_and_value, title))
    kinds = [kind for key, value in pairs if QUANTITY.fullmatch(key) for kind in quantities_in(value)]
    return " ".join(kinds + [known_unit(value) for key, value in pairs if UNIT.fullmatch(key)]).strip()


def name_several_quantities(names: list[str]) -> bool:
    """Whether most of the names mention a quantity, and no quantity is common to those."""
    stated = [set(kinds) for kinds in map(quantities_in, names) if kinds]
    return 2 * len(stated) > len(names) and not set.intersection(*stated)


def quantity(name: str, unit: str = "", others: tuple[str, ...] = ()) -> str:
    """What a column's header, its unit and its other headings say that it measures. Empty if they do not."""
    # A lone letter after an underscore, as in site_c, is an id more often than a unit.
    marks = r"[(\[]([^)\]]*)|, ([^(]*)|([°º]\s?\w|%)|[_ ](deg_?\w|[hk]pa|mv|pct)$"
    marked = ["".join(mark) for heading in (name, *others) for mark in re.findall(marks, heading.lower())]
    known = next(filter(None, map(known_unit, [unit, *marked, *(other for other in others if len(other) > 1)])), "")
    kinds = quantities_in(" ".join([name, *others]), sure=True)
    # ThingSpeak numbers a device's quantities, not its nodes.
    return known or unit or (kinds[0] if kinds else name if re.fullmatch(r"field[1-8]", name.lower()) else "")
