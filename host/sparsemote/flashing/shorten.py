"""Short names for the flattened firmware.

Each different name in a file stays in a board's heap, and the time to load the file grows with the square of their
number. So arguments are numbered, and attributes share a name wherever no class has both. The names depend on the
firmware's sources alone, so code that is sent to a board later fits its bundle.

A public name stays as it is if the drivers or the loop use it, since it may also be a port's, the user's, or used at
the prompt. So does one that is given to `getattr`, or that something built in has too.
"""

import array
import ast
import gc
import hashlib
import io
import string
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, product
from typing import Any

from sparsemote.flashing.flatten import STARTUP, paths, public_names, statements
from sparsemote.flashing.prune import looked_up

_ON_THE_BOARD = ("board/", "radio/", "sensor/")
_BUILT_IN = (bytes, bytearray, str, list, dict, array.array, io.BytesIO, hashlib.sha256(), gc, sys, sys.implementation)
_TABLE = "FIELDS"  # the settings' names, as strings for `setattr`


def shorten(tree: ast.stmt) -> None:
    """In place."""
    names, attributes = short_globals(), short_attributes()
    members = {member for node in ast.walk(tree) if isinstance(node, ast.ClassDef) for member in node.body}
    for function in [tree, *members]:
        if isinstance(function, ast.FunctionDef):
            _number_arguments(function)
    for item in _table(tree):
        item.value = attributes.get(str(item.value), item.value)
    if isinstance(tree, ast.FunctionDef | ast.ClassDef):
        tree.name = names.get(tree.name, tree.name)
    for member in members:
        if isinstance(member, ast.FunctionDef):
            member.name = attributes.get(member.name, member.name)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            node.attr = attributes.get(node.attr, node.attr)
        elif isinstance(node, ast.Name) and hasattr(node, "is_global"):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.Global):
            node.names = [names.get(name, name) for name in node.names]


@cache
def short_globals() -> dict[str, str]:
    """The most used get the names that attributes have too."""
    defined = [(file, each.tree) for module, file in paths().items() for each in statements(module)]
    names, kept = set[str](), set(public_names(STARTUP).values())
    for file, tree in defined:
        own = [tree.name] if isinstance(tree, ast.FunctionDef | ast.ClassDef) else []
        own += [node.id for node in getattr(tree, "targets", ()) if isinstance(node, ast.Name)]
        names.update(name for name in own if name.startswith("_") or not file.startswith(_ON_THE_BOARD))
    uses = Counter(node.id for node in _nodes() if isinstance(node, ast.Name))
    ordered = sorted(names - kept, key=lambda name: (-uses[name], name))
    return dict(zip(ordered, _short_names(), strict=False))


@cache
def short_attributes() -> dict[str, str]:
    classes, kept = _classes(), _kept_attributes()
    uses = Counter(node.attr for node in _nodes() if isinstance(node, ast.Attribute))
    short: dict[str, str] = {}
    for name in sorted(set(chain(*classes)) - kept, key=lambda name: (-uses[name], name)):
        taken = {short.get(other) for members in classes if name in members for other in members}
        short[name] = next(new for new in _short_names() if new not in taken)
    return short


def _classes() -> list[set[str]]:
    """The attributes of each class's objects, inherited ones included."""
    trees = {node.name: node for node in _nodes() if isinstance(node, ast.ClassDef)}

    def members(tree: ast.ClassDef) -> set[str]:
        found = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self":
                found.add(node.attr)
            elif isinstance(node, ast.Name) and node.id == _TABLE:
                found.update(str(item.value) for each in _nodes() for item in _table(each))
        return found.union(*(members(trees[ast.unparse(base)]) for base in tree.bases if ast.unparse(base) in trees))

    return list(map(members, trees.values()))


def _kept_attributes() -> set[str]:
    """With the variables of classes, which are few."""
    kept = {name for thing in _BUILT_IN for name in dir(thing) if not name.startswith("_") or name.startswith("__")}
    kept.update(looked_up(_nodes()))
    for node in _nodes():
        if isinstance(node, ast.ClassDef):
            assigned = chain(*(each.targets for each in node.body if isinstance(each, ast.Assign)))
            kept.update(map(ast.unparse, assigned))
    for node in _nodes(module for module, file in paths().items() if file.startswith(_ON_THE_BOARD)):
        name = node.attr if isinstance(node, ast.Attribute) else node.name if isinstance(node, ast.FunctionDef) else ""
        if name.startswith("__") or not name.startswith("_"):
            kept.add(name)
    return kept


def _table(tree: ast.AST) -> list[ast.Constant]:
    match tree:
        case ast.Assign([ast.Name(name)], ast.Tuple(items)) if name == _TABLE:
            return [item for item in items if isinstance(item, ast.Constant)]
    return []


def _number_arguments(function: ast.FunctionDef) -> None:
    """An inner scope's own name that is the same changes with it, which does no harm."""
    arguments = [argument.arg for argument in function.args.args]
    new = {name: f"_{number}" for number, name in enumerate(arguments) if name not in _keywords()}
    body = (node for part in [function.args, *function.body] for node in ast.walk(part))
    for node in body:
        if isinstance(node, ast.arg):
            node.arg = new.get(node.arg, node.arg)
        elif isinstance(node, ast.Name) and not hasattr(node, "is_global"):
            node.id = new.get(node.id, node.id)


@cache
def _keywords() -> set[str | None]:
    """The arguments that some call names."""
    return {"self", *(node.arg for node in _nodes() if isinstance(node, ast.keyword))}


def _short_names() -> Iterator[str]:
    """Capitals, and then pairs, none of which the firmware uses itself."""
    pairs = map("".join, product(string.ascii_uppercase, string.ascii_lowercase + string.digits))
    return (name for name in chain(string.ascii_uppercase, pairs) if name not in _identifiers())


@cache
def _identifiers() -> set[Any]:
    return {getattr(node, field, None) for node in _nodes() for field in ("id", "attr", "name", "arg")}


def _nodes(modules: Iterable[str] | None = None) -> Iterator[ast.AST]:
    return chain(*map(_module_nodes, paths() if modules is None else modules))


@cache
def _module_nodes(module: str) -> list[ast.AST]:
    return [node for each in statements(module) for node in ast.walk(each.tree)]
