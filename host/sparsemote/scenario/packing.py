"""A scenario with copies of all that it reads, so that it runs the same in another place."""

import ast
import hashlib
import shlex
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from sparsemote.data.readings import logger_files
from sparsemote.data.sources import MAX_FILE_BYTES
from sparsemote.errors import InputError
from sparsemote.scenario.key_file import holds_key
from sparsemote.scenario.loading import Place, named_files, put, scenario_text
from sparsemote.scenario.plugins import CODE_FOLDER, plugin_name
from sparsemote.scenario.schema import Scenario

Files = dict[str, bytes]  # by path, relative to the scenario
_INSTALLED = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]


@dataclass(frozen=True)
class Packed:
    scenario: str  # as TOML, with every default
    inputs: Files
    code: Files
    paths: dict[Place, str]  # what each key that names a file has become

    @property
    def files(self) -> Files:
        return self.inputs | self.code


def input_paths(keys: Scenario) -> dict[Place, Path]:
    return dict(named_files(keys.model_dump(exclude={"faults"})))


def copy_input(key: str, path: Path) -> tuple[str, Files]:
    """The copy's path is made from its contents, so it never replaces another input or mixes with other loggers."""
    contents = {file.name: _read(file) for file in (logger_files(path) if path.is_dir() else [path])}
    folder = f"inputs/{key}-{digest(contents)}"
    copies = {f"{folder}/{name}": data for name, data in contents.items()}
    return folder if path.is_dir() else f"{folder}/{path.name}", copies


def pack(
    keys: Scenario,
    plugins: Mapping[str, object],
    options: Iterable[str] = (),
    copy: Callable[[str, Path], tuple[str, Files]] = copy_input,
) -> Packed:
    """`plugins` are as they were handed in, by key. `options` are what else `run` must be told."""
    tables, inputs, paths = keys.model_dump(mode="json", exclude_none=True), Files(), {}
    for place, path in input_paths(keys).items():
        paths[place], copies = copy(place[-1], path)
        put(tables, place, paths[place])
        inputs |= copies
    words, notes, modules = list(options), [], []
    for key, plugin in sorted(plugins.items()):
        name = plugin_name(plugin)
        module, _, attribute = name.partition(":")
        modules.append(module)
        importable = module != "__main__" and getattr(sys.modules.get(module), attribute, 0) is plugin
        if isinstance(plugin, str) or importable:
            words += ["--set", f"{key}={name}"]
        else:
            notes.append(f"Hand {name} to sparsemote.run as {key} again: no command line can name that object.")
    if plugins:
        notes.append(f"A scenario file never runs code, so it leaves out your own parts. Their source: {CODE_FOLDER}")
    again = "`sparsemote run` repeats the run from this file" + (f", if you add {shlex.join(words)}" if words else ".")
    return Packed(scenario_text(tables, [again, *notes]), inputs, _sources(modules), paths)


def digest(files: Mapping[str, bytes]) -> str:
    parts = [(name, hashlib.sha256(data).hexdigest()) for name, data in sorted(files.items())]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


def _sources(modules: list[str]) -> Files:
    """These modules and those that they import, with their whole packages, apart from what is installed."""
    sources, seen, waiting = Files(), {"sparsemote", "sparsemote_node", "sparsemote_hil"}, list(modules)
    while waiting:
        if (top := waiting.pop().partition(".")[0]) in seen:
            continue
        seen.add(top)
        for name, path in _files_of(top).items():
            source = sources[f"{CODE_FOLDER}/{name}"] = _read(path)
            with suppress(SyntaxError, ValueError):  # such a file cannot have been imported
                for node in ast.walk(ast.parse(source)):
                    if isinstance(node, ast.Import):
                        waiting += [alias.name for alias in node.names]
                    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                        waiting.append(node.module)
    return sources


def _files_of(top: str) -> dict[str, Path]:
    """Of a module that is in no package, or of a package."""
    if top in sys.modules:
        file, folders = getattr(sys.modules[top], "__file__", None), getattr(sys.modules[top], "__path__", [])
    else:
        spec = find_spec(top)
        file, folders = (spec.origin, spec.submodule_search_locations or []) if spec else (None, [])
    places = [Path(place) for place in list(folders) or [file] if place]
    return {
        path.relative_to(place.parent).as_posix(): path
        for place in places
        if not any(map(place.is_relative_to, _INSTALLED))
        for path in (place.rglob("*.py") if folders else [place])
        if path.suffix == ".py" and path.is_file()
    }


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(min(path.stat().st_size, MAX_FILE_BYTES) + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES // 10**6} MB, the most that is read; shorten it")
    if holds_key(data):
        raise InputError(f"{path} holds a secret key, and a scenario's files are copied to its results: name another")
    return data
