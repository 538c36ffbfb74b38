"""Scenario files: a TOML file, a results folder or a bundled name, with the caller's changes. None runs code."""

import copy
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import tomli_w
from pydantic import BaseModel
from pydantic_core import ErrorDetails

from sparsemote.data.text import read_text
from sparsemote.errors import InputError
from sparsemote.scenario.schema import WATCH_KEYS, BoardKeys, Scenario
from sparsemote.validation import explain, validate

SCENARIO_FILE = "scenario.toml"
WRITTEN_BY = "# Written by sparsemote"
_BUNDLED = Path(__file__).parent / "bundled"
_MOST_BYTES = 1_000_000
_PATH_KEYS = (("network", "positions"), ("network", "links"), ("signal", "readings"), ("board", "code"))
_STRUCTURE = re.compile(r"""(?<!\w)(?:"(?:[^"\\]|\\.)*"|'[^']*')|[][{},]""")  # an apostrophe in a word opens no string


Place = tuple[str, ...]  # of a key: the tables that it is in, and its name


def bundled_names() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.toml"))


def parse_changes(assignments: Iterable[str]) -> dict[str, object]:
    """From `table.key=value` texts. A value is read as TOML, and what is not TOML is taken as text."""
    changes = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: expected table.key=value, such as channel.loss=0.1")
        changes[key.strip()] = _value(text)
    return changes


def parse_variations(assignments: Iterable[str]) -> dict[str, list[object]]:
    """From `table.key=a,b,c` texts. A comma within quotes, a list or a table belongs to its value."""
    variations = {}
    for assignment in assignments:
        key, _, text = assignment.partition("=")
        depth, cuts = 0, [-1]
        for mark in _STRUCTURE.finditer(text):
            depth += (mark[0] in ("[", "{")) - (mark[0] in ("]", "}"))
            cuts += [mark.start()] * (mark[0] == "," and not depth)
        parts = [text[start + 1 : end] for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]
        if depth or not all(map(str.strip, parts)):
            raise InputError(f"--vary {assignment:.200}: expected table.key=a,b,c, such as channel.loss=0,0.1,0.3")
        if key.strip() in variations:
            raise InputError(f"--vary {key} is given twice: list all of its values in one")
        variations[key.strip()] = list(map(_value, parts))
    return variations


def _value(text: str) -> object:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return text.strip()


def scenario_text(keys: Mapping[str, Any], notes: list[str]) -> str:
    """A scenario file, with a line of comment for each note."""
    comments = [" ".join(filter(str.isprintable, note.split())) for note in notes]
    return "\n# ".join([f"{WRITTEN_BY}.", *comments]) + "\n" + tomli_w.dumps(keys)


def load_scenario(source: str | Path, changes: Mapping[str, object] | None = None) -> Scenario:
    """Paths in the file are relative to it. Paths in `changes`, keyed `table.key`, are relative to the caller."""
    path = locate(source)
    try:
        keys = tomllib.loads(read_text(path, _MOST_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source} is not valid TOML: {error}") from None
    _anchor_paths(keys, path.parent)
    return changed_scenario(keys, changes or {}, source)


def changed_scenario(keys: dict[str, Any], changes: Mapping[str, object], source: str | Path) -> Scenario:
    """From a file's tables, which it changes. `source` is what to call them in an error."""
    for dotted, value in copy.deepcopy(dict(changes)).items():
        put(keys, place_of(dotted), value)
    _anchor_paths(keys, Path())
    return validate(Scenario, keys, lambda problem: f"{source}: {_explain(problem)}")


def put(keys: dict[str, Any], place: Place, value: object) -> None:
    for table in place[:-1]:
        keys = keys.setdefault(table, {})
        if not isinstance(keys, dict):
            raise InputError(f"{'.'.join(place)}: {table} is not a table")
    keys[place[-1]] = value


def place_of(dotted: str) -> Place:
    """A quantity's name may hold dots of its own, in quantities.NAME.key and in selection.tolerance.NAME."""
    table, dot, rest = dotted.partition(".")
    if table == "quantities" and "." in rest:
        name, probes, node = rest.partition(".probes.")
        return (table, name, "probes", node) if probes else (table, *rest.rsplit(".", 1))
    if table == "selection" and rest.partition(".")[0] in WATCH_KEYS:
        return table, *rest.split(".", 1)
    return (table, rest) if dot else (table,)


def named_files(keys: Mapping[str, Any]) -> Iterator[tuple[Place, Path]]:
    """Those that a scenario's tables name."""
    quantities = keys["quantities"] if isinstance(keys.get("quantities"), dict) else {}
    tables = [((table,), keys.get(table), key) for table, key in _PATH_KEYS]
    for place, table, key in [*tables, *((("quantities", name), own, "readings") for name, own in quantities.items())]:
        if isinstance(table, dict) and isinstance(table.get(key), str | Path):
            yield (*place, key), Path(table[key])


def write_scenario(name: str) -> Path:
    """Copy the bundled scenario of this name, or else field-five, to NAME.toml, which must not exist."""
    path = Path(name if name.lower().endswith(".toml") else f"{name}.toml")
    try:
        with path.open("xb") as file:
            file.write((_BUNDLED / f"{name if name in bundled_names() else 'field-five'}.toml").read_bytes())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return path


def default_board(source: str | Path) -> dict[str, Any]:
    """The board's keys if the user sets none: the defaults, or those of a bundled scenario."""
    board = load_scenario(source).board if is_bundled(source) else BoardKeys()
    return board.model_dump(mode="json", exclude_none=True)


def scenario_name(source: str | Path) -> str:
    """For people: its file's name or, in a folder of results, that folder's."""
    file = locate(source).resolve()
    return file.parent.name if file.name == SCENARIO_FILE else file.stem


def is_bundled(source: str | Path) -> bool:
    return locate(source).parent == _BUNDLED


def locate(source: str | Path) -> Path:
    """A copy that `init` wrote here stands in for the bundled scenario of its name."""
    if str(source) in bundled_names() and not Path(source).is_file():
        return Path(f"{source}.toml") if Path(f"{source}.toml").is_file() else _BUNDLED / f"{source}.toml"
    if Path(source, SCENARIO_FILE).is_file():
        return Path(source, SCENARIO_FILE)
    if not Path(source).is_file():
        raise InputError(f"{source} is neither a scenario file nor a bundled name ({', '.join(bundled_names())})")
    return Path(source)


def _anchor_paths(keys: dict[str, Any], folder: Path) -> None:
    for place, path in named_files(keys):
        put(keys, place, (folder / path).absolute())


def known_keys() -> list[str]:
    fields = Scenario.model_fields
    inner = {
        f"{table}.{key}"
        for table in fields
        for model in _within(fields[table].annotation)
        for key in model.model_fields
    }
    return sorted({*fields, *inner})


def _within(annotation: Any) -> list[type[BaseModel]]:
    """The tables that a key may hold."""
    if get_origin(annotation) is None:
        return [annotation] if isinstance(annotation, type) and issubclass(annotation, BaseModel) else []
    return (
        [] if get_origin(annotation) is Literal else [model for part in get_args(annotation) for model in _within(part)]
    )


def _explain(problem: ErrorDetails) -> str:
    place = [str(part) for part in problem["loc"]]
    table, entry = "".join(place[:1]), ""
    if table == "faults" and len(place) > 1 and place[1].isdigit():
        entry = f"fault {int(place.pop(1)) + 1}: "
    kind = place.pop(1) if table in ("signal", "faults") and len(place) > 1 else None
    key, known = ".".join(place), known_keys()
    if table == "quantities" and len(place) > 2:
        known = [other.replace(".", f".{place[1]}.", 1) for other in known if other.startswith("quantities.")]
        if place[2] in WATCH_KEYS:
            return f"{key} is not a scenario key; did you mean selection.{place[2]}.{place[1]}?"
    if problem["type"] == "extra_forbidden" and key in known:
        return f'{entry}{key} does not apply to {table}.kind = "{kind}"; remove it'
    if problem["type"] in ("union_tag_not_found", "union_tag_invalid"):
        models = _within(Scenario.model_fields[table].annotation)
        kinds = [kind for model in models for kind in get_args(model.model_fields["kind"].annotation)]
        return f"{entry}{table}.kind must be one of {', '.join(kinds)}"
    if problem["type"] == "value_error" and entry:
        key = ""  # the fault's number says where
    words = entry + explain(problem, key, "a scenario key", known)
    if problem["type"] == "literal_error" and ":" in str(problem["input"]):
        words += " Your own code is named with --set, since a scenario file never runs any."
    return words
