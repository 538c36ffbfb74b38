"""The firmware as one module, which starts sooner than its many files and takes less heap and flash.

It holds only the definitions that its node can reach. It is named like the package and stands in for the module that
the loader imports, so every release's loader can start it.

MicroPython holds all that it has read of a file until the import is over. So importing the bundle defines nothing yet.
`unfold` then does that a part at a time, and each part's objects take the room that the parts before it gave back.
"""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from itertools import chain

from sparsemote.flashing.flatten import (
    PACKAGE,
    STARTUP,
    Origin,
    Statement,
    imported_at_top,
    paths,
    public_names,
    statements,
)
from sparsemote.flashing.prune import Folder, attribute_names, global_names, interpret, reachable
from sparsemote.flashing.shorten import short_attributes, short_globals, shorten

BUNDLE, LINES = f"{PACKAGE}.mpy", "lines.json"  # in a slot
# MicroPython looks for a module such as `os` in every folder of the path before it takes its own. Among the frozen
# modules, which are quick to search, an ESP32 has a slow wrapper round `machine`. So that comes first, with no folder.
_BEFORE_IMPORTS = ["import gc, sys", "_path = sys.path[:]", "sys.path[:] = ['.frozen/none']"]
_FROZEN_PATH = "sys.path[:] = ['.frozen']"
_AFTER_IMPORTS = [
    "sys.path[:] = _path",
    f"sys.modules[{STARTUP!r}] = sys.modules[{STARTUP.rpartition('.')[0]!r}] = sys.modules[__name__]",
]
# A built-in is found only after the search of the module's names has failed, which is slow in so large a table.
_BUILT_IN = {name for name in vars(builtins) if name.islower() and not name.startswith("_")} - {"super"}
UNFOLD = "unfold"  # the bundle's function that defines all the rest
_ENTRY = """def {unfold}():
 {collect}
 while _parts:
  _parts.pop(0)()
  {collect}
def start(home, slot):
 {unfold}()
 {start}(home, slot)"""
_FUNCTIONS_A_PART = 40
_ONE_BYTE_NAMES = 125
_ADDED_LATER = re.compile(r"\.board\.|\.saved$")  # the modules that a self-test may send, whose calls must still work
_PLACE = re.compile(r'File "([\w/.]+)", line (\d+), in (\S+)')


@dataclass(frozen=True)
class Bundle:
    source: str
    lines: dict[str, int]  # for each file of the firmware, the bundle's line that comes before its first


@dataclass(frozen=True)
class Target:
    """What is known of the node that a bundle is for."""

    facts: tuple[tuple[str, int | str], ...] = ()  # see `prune.Facts`
    interpreted: tuple[str, ...] = ()  # the modules whose kernels stay bytecode, which is a quarter of the size
    hurried: bool = False  # it boots at every wake and has no large buffer, so it spends no time on tidying the heap


ANY_NODE = Target()


def bundle(
    wanted: Iterable[str], optional: Iterable[str] = (), start: Origin | None = None, target: Target = ANY_NODE
) -> Bundle:
    """The public functions and classes of the `wanted` modules, and all that they need.

    An import within a function is followed only into the `optional` modules. `start` is a function for the loader to
    call in place of the node's.
    """
    return _bundle(tuple(wanted), frozenset(optional), start or (STARTUP, "start"), target)


@cache
def _bundle(wanted: tuple[str, ...], optional: frozenset[str], start: Origin, target: Target) -> Bundle:
    chosen = _chosen([start[0], *wanted], optional, (), target)
    everything = list(chain(*chosen.values()))
    built_in = sorted(_BUILT_IN & {name for statement in everything for name in global_names(statement.tree)})
    outside = _imports(everything)
    imports = [*outside.pop("machine", ()), _FROZEN_PATH, *chain(*outside.values())]
    text = [_busiest_names(everything), *_BEFORE_IMPORTS, *imports, *_AFTER_IMPORTS]
    text += [*(f"{name} = {name}" for name in built_in), "_parts = []"]
    lines = {}
    for part in _parts(chosen):
        defined = sorted(name for module in part for each in chosen[module] for name in _defined(each))
        text += ["@_parts.append", "def _part():", f" global {', '.join(defined)}"]
        for module in part:
            lines[paths()[module]] = len(text)
            text += [line and f" {line}" for line in _on_their_lines(chosen[module])]
    text.append(
        _ENTRY.format(
            unfold=UNFOLD,
            collect="" if target.hurried else "gc.collect()",
            start=bundled_names(start[0]).get(start[1], "start"),
        )
    )
    return Bundle("\n".join(text), lines)


def additions(wanted: Iterable[str], present: Collection[str]) -> list[tuple[str, str]]:
    """What a bundle with the names `present` lacks of these modules, as files' names and source to run within it."""
    chosen = _chosen(list(wanted), (), present, None)
    imports = list(chain(*_imports(chain(*chosen.values())).values()))
    files = [(paths()[module], _on_their_lines(kept)) for module, kept in chosen.items()]
    return [(name, "\n".join(text)) for name, text in [("imports", imports), *files] if text]


def bundled_names(module: str) -> dict[str, str]:
    """Of its public functions and classes, and what they are called in a bundle."""
    return {name: short_globals().get(shared, shared) for name, shared in public_names(module).items()}


def with_sources(traceback: str, lines: Mapping[str, int]) -> str:
    """With the firmware's own files, lines and functions in place of the bundle's."""

    def place(found: re.Match[str]) -> str:
        file, line = found[1], int(found[2])
        if file == PACKAGE:
            starts = ((before, file) for file, before in lines.items() if before < line)
            before, file = max(starts, default=(0, PACKAGE))
            line -= before
        return f'File "{file}", line {line}, in {_long_name(found[3], file, line)}'

    return _PLACE.sub(place, traceback)


def _long_name(short: str, file: str, line: int) -> str:
    """It stays short if the board has another release's firmware."""
    trees = (each.tree for module, path in paths().items() if path == file for each in statements(module))
    for node in chain(*map(ast.walk, trees)):
        if not (isinstance(node, ast.FunctionDef) and node.lineno <= line <= (node.end_lineno or 0)):
            continue
        if short in (short_globals().get(node.name), short_attributes().get(node.name)):
            return node.name
    return short


def _chosen(
    wanted: list[str], optional: Iterable[str], present: Collection[str], target: Target | None
) -> dict[str, list[Statement]]:
    """By module, each after those that it imports, and with short names. Without a target, definitions stay whole."""
    modules = _in_order({*wanted, *optional})
    others = paths().keys() - modules if target else set()
    absent = {name for module in others for name in public_names(module).values()}
    callers = (each.tree for module in filter(_ADDED_LATER.search, others) for each in statements(module))
    methods = set(chain(*map(attribute_names, callers))) if target else None
    folder, short, found = Folder(dict(target.facts if target else ()), absent), short_globals(), {}
    for module in modules:
        own = folder.fold(statements(module))
        found[module] = [each for each in own if not any(short.get(name, name) in present for name in each.defines)]
    names = (name for module in wanted for name in public_names(module).values())
    kept = reachable(list(chain(*found.values())), names, methods)
    chosen = {module: [each for each in own if each in kept] for module, own in found.items()}
    for module, own in chosen.items():
        for each in own:
            if target and module in target.interpreted:
                interpret(each.tree)
            shorten(each.tree)
    return chosen


def _in_order(modules: set[str]) -> list[str]:
    """With all that they import at their tops."""
    needs, waiting = {}, sorted(modules)
    while waiting:
        if (module := waiting.pop()) not in needs:
            needs[module] = imported_at_top(module)
            waiting += needs[module]
    return list(TopologicalSorter(dict(sorted(needs.items()))).static_order())


def _busiest_names(everything: Iterable[Statement]) -> str:
    """A line that never runs. A file's first names take one byte where they are used, and later ones two."""
    uses = Counter[str]()
    for node in chain(*(ast.walk(each.tree) for each in everything)):
        if isinstance(node, ast.Attribute | ast.arg | ast.FunctionDef) or hasattr(node, "is_global"):
            uses[next(getattr(node, field) for field in ("attr", "arg", "name", "id") if hasattr(node, field))] += 1
    return f"if __name__ is None: {'.'.join(name for name, _ in uses.most_common(_ONE_BYTE_NAMES))}"


def _parts(chosen: Mapping[str, list[Statement]]) -> Iterator[list[str]]:
    """The modules that have anything to define, in order and in groups."""
    part, functions = list[str](), 0
    for module, kept in chosen.items():
        if not all(each.is_import for each in kept):
            if functions >= _FUNCTIONS_A_PART:
                yield part
                part, functions = [], 0
            part.append(module)
            functions += sum(isinstance(node, ast.FunctionDef) for each in kept for node in ast.walk(each.tree))
    yield part


def _defined(statement: Statement) -> frozenset[str]:
    return frozenset() if statement.is_import else Statement.of(statement.tree).defines


def _imports(kept: Iterable[Statement]) -> dict[str, list[str]]:
    """For each module from outside, as few statements as will do: each is a search."""
    found: dict[str, list[str]] = {}
    items: dict[str, set[str]] = {}
    for tree in (each.tree for each in kept):
        if isinstance(tree, ast.ImportFrom):
            items.setdefault(str(tree.module), set()).add(ast.unparse(tree.names[0]))
        elif isinstance(tree, ast.Import):
            found[tree.names[0].name] = [ast.unparse(tree)]
    for module, names in items.items():
        found.setdefault(module, []).append(f"from {module} import {', '.join(sorted(names))}")
    return dict(sorted(found.items()))


def _on_their_lines(kept: list[Statement]) -> list[str]:
    """A module's source, with every statement on the line where it begins in the module's file."""
    tree = ast.Module([each.tree for each in kept if not each.is_import], [])
    source = ast.unparse(tree)
    unparsed, wishes, text = source.split("\n"), {}, list[str]()
    for new, old in zip(_statements_in(ast.parse(source)), _statements_in(tree), strict=True):
        wishes[new.lineno] = old.lineno
        if isinstance(new, ast.Assign) and isinstance(new.targets[0], ast.Tuple) and isinstance(new.value, ast.Tuple):
            # With the brackets that `unparse` gives it, `a, b = x, y` would make a tuple on the heap.
            line, bracket = unparsed[new.lineno - 1], new.value.col_offset
            unparsed[new.lineno - 1] = line[:bracket] + line[bracket + 1 : -1]
    for number, line in enumerate(unparsed, 1):
        if line:
            text += [""] * (wishes.get(number, 0) - len(text) - 1) + [line]
    return text


def _statements_in(tree: ast.Module) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
