"""The firmware's modules, rewritten to share one namespace.

Every name at a module's top gets one that is unique in the whole firmware, which is its own unless that is taken. An
import of the firmware's own then has nothing left to do, and what only type checkers read is dropped. Each statement
keeps its line number.

A constant is written out where it is used. A name that stands for a global is marked `is_global`.
"""

import ast
import builtins
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import sparsemote_node

PACKAGE = sparsemote_node.__name__
STARTUP = f"{PACKAGE}.board.startup"  # its names stay as they are, for the loader
FOLDER = Path(sparsemote_node.__file__).parent
_KERNEL = "micropython.viper"
_ARITHMETIC = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)
_SCOPES = (ast.FunctionDef, ast.ClassDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

Origin = tuple[str, str]  # a module, and a name in it; the name is empty for the module itself
Value = int | str | bytes


@dataclass(frozen=True)
class Statement:
    """At the top of a module."""

    tree: ast.stmt
    defines: frozenset[str]

    @classmethod
    def of(cls, tree: ast.stmt) -> "Statement":
        return cls(tree, frozenset(_bound([tree])))

    @property
    def is_import(self) -> bool:
        """Of a module that is not the firmware's."""
        return isinstance(self.tree, ast.Import | ast.ImportFrom)

    @property
    def has_effects(self) -> bool:
        """Beyond defining its names."""
        defining = isinstance(self.tree, ast.FunctionDef | ast.ClassDef | ast.Assign)
        return not (self.is_import or (defining and self.defines))


@cache
def paths() -> dict[str, str]:
    """Each module's file, within the package."""
    files = sorted(path.relative_to(FOLDER).as_posix() for path in FOLDER.rglob("*.py"))
    return {".".join([PACKAGE, *file[:-3].split("/")]).removesuffix(".__init__"): file for file in files}


def imported_at_top(module: str) -> list[str]:
    """The firmware's modules that must run before this one."""
    return [source for source, _ in _imports(module).values() if source in paths()]


def public_names(module: str) -> dict[str, str]:
    """Of its functions and classes, and what they are called in the shared namespace."""
    defined = (node.name for node in _body(module) if isinstance(node, ast.FunctionDef | ast.ClassDef))
    return {name: _shared_names()[module, name] for name in defined if not name.startswith("_")}


@cache
def statements(module: str) -> list[Statement]:
    found = []
    for node in _parse(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for _, origin in _origins(node):
                if origin[0] not in paths():
                    found.append(Statement.of(_import_as(origin, _shared_names()[origin], node)))
        elif not any(name in _constants(module) for name in _bound([node])):
            found.append(Statement.of(_Rewriter(module).visit(node)))
    return found


class _Plain(ast.NodeTransformer):
    """Takes out what a board never runs: docstrings, annotations, and the blocks for type checkers and scripts."""

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        if isinstance(node, ast.stmt | ast.ExceptHandler) and getattr(node, "body", None) == []:
            node.body = [ast.copy_location(ast.Pass(), node)]  # type: ignore[union-attr]
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_If(self, node: ast.If) -> Any:
        self.generic_visit(node)
        return node.orelse if ast.unparse(node.test) in ("TYPE_CHECKING", "__name__ == '__main__'") else node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.copy_location(ast.Assign([node.target], self.visit(node.value)), node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        return node.args[0] if isinstance(node.func, ast.Name) and node.func.id == "const" else node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if not is_kernel(node):
            node.returns = None
            for argument in _arguments(node):
                argument.annotation = None
        return self.generic_visit(node)


class _Rewriter(ast.NodeTransformer):
    """Gives one statement the shared names."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._scopes: list[tuple[ast.AST, dict[str, str]]] = []  # each with its names, old and new

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.name = self._bind(node.name)
        if not isinstance(node, _SCOPES):
            return super().visit(node)
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            node.args.defaults = list(map(self.visit, node.args.defaults))
            node.args.kw_defaults = [default and self.visit(default) for default in node.args.kw_defaults]
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not is_kernel(node):
            node.decorator_list = list(map(self.visit, node.decorator_list))
        if isinstance(node, ast.ClassDef):
            node.bases = list(map(self.visit, node.bases))
        self._scopes.append((node, _locals(node)))
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.body = self.generic_visit(ast.Module(node.body, [])).body  # type: ignore[attr-defined]
        elif isinstance(node, ast.Lambda):
            node.body = self.visit(node.body)
        else:
            self.generic_visit(node)
        self._scopes.pop()
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if local := self._local(node.id):
            return ast.Name(local, node.ctx)
        meaning = _meaning(self._module, node.id)
        if isinstance(meaning, str) and meaning != node.id and self._local(meaning) == meaning:
            raise ValueError(f"{self._module}, line {node.lineno}: the local name {meaning} would hide {node.id}")
        return self._refer(meaning, node.ctx)

    def visit_Global(self, node: ast.Global) -> ast.AST:
        node.names = list(map(self._bind, node.names))
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        node.name = node.name and self._bind(node.name)
        return self.generic_visit(node)

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        """Within a block. One of the firmware's own becomes an assignment."""
        replaced: list[ast.stmt] = []
        for name, origin in _origins(node):
            if origin[0] in paths():
                target, value = ast.Name(self._bind(name), ast.Store()), self._refer(_meaning(*origin), ast.Load())
                replaced.append(ast.copy_location(ast.Assign([target], value), node))
            else:
                replaced.append(_import_as(origin, self._bind(name), node))
        return replaced

    visit_ImportFrom = visit_Import

    def _local(self, name: str) -> str | None:
        """A class's names are seen only in its own body."""
        for scope, names in reversed(self._scopes):
            if name in names and (scope is self._scopes[-1][0] or not isinstance(scope, ast.ClassDef)):
                return names[name]
        return None

    def _bind(self, name: str) -> str:
        return self._local(name) or _shared_names()[self._module, name]

    def _refer(self, meaning: str | ast.Constant, context: ast.expr_context) -> ast.expr:
        if isinstance(meaning, ast.Constant):
            return meaning
        name = ast.Name(meaning, context)
        vars(name)["is_global"] = True
        return name


def _meaning(module: str, name: str) -> str | ast.Constant:
    """A constant, or else the shared name. A built-in keeps its own."""
    if origin := _imports(module).get(name):
        return _meaning(*origin) if origin[0] in paths() else _shared_names()[origin]
    constants = _constants(module)
    return ast.Constant(constants[name]) if name in constants else _shared_names().get((module, name), name)


@cache
def _shared_names() -> dict[Origin, str]:
    names: dict[Origin, str] = {}
    taken = set(vars(builtins))
    wishes = [(("sys", ""), "sys")]
    for module in sorted(paths(), key=lambda module: module != STARTUP):
        imports = _imports(module)
        wishes += [(origin, name) for name, origin in imports.items() if origin[0] not in paths()]
        wishes += [((module, name), name) for name in _bound(_body(module)) if name not in imports]
    for origin, name in wishes:
        if origin not in names and origin[1] not in (_constants(origin[0]) if origin[0] in paths() else ()):
            while name in taken:
                name += "_" + origin[0].rpartition(".")[2]
            names[origin] = name
            taken.add(name)
    return names


@cache
def _constants(module: str) -> dict[str, Value]:
    """The names that stand for one number or string throughout."""
    own: dict[str, Value] = {}
    known = {
        name: _constants(source)[item]
        for name, (source, item) in _imports(module).items()
        if source in paths() and item in _constants(source)
    }
    everything = [inner for node in _body(module) for inner in ast.walk(node)]
    bound = [
        *_bound(_body(module)),
        *(name for node in everything if isinstance(node, ast.Global) for name in node.names),
    ]
    for node in _body(module):
        names = list(_bound([node]))
        if isinstance(node, ast.Assign) and all(bound.count(name) == 1 for name in names):
            values = [_evaluate(value, known | own) for value in getattr(node.value, "elts", [node.value])]
            unpacked = isinstance(node.targets[0], ast.Tuple) == hasattr(node.value, "elts")
            if unpacked and len(values) == len(names) and all(value is not None for value in values):
                own |= {name: value for name, value in zip(names, values, strict=True) if value is not None}
    return own


def _evaluate(expression: ast.expr, known: dict[str, Value]) -> Value | None:
    for node in ast.walk(expression):
        if not isinstance(node, (*_ARITHMETIC, ast.Load)) and not (isinstance(node, ast.Name) and node.id in known):
            return None
    value = eval(ast.unparse(expression), dict(known))  # arithmetic, in the firmware's own source
    return value if type(value) in (int, str, bytes) else None


def _parse(module: str) -> list[ast.stmt]:
    body: list[ast.stmt] = _Plain().visit(ast.parse((FOLDER / paths()[module]).read_bytes())).body
    return body


_body = cache(_parse)  # to read, where `_parse` gives a tree to change


@cache
def _imports(module: str) -> dict[str, Origin]:
    nodes = (node for node in _body(module) if isinstance(node, ast.Import | ast.ImportFrom))
    return {name: origin for node in nodes for name, origin in _origins(node)}


def _origins(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Origin]]:
    for alias in node.names:
        origin = (alias.name, "") if isinstance(node, ast.Import) else (str(node.module), alias.name)
        if ".".join(filter(None, origin)) in paths():
            raise ValueError(f"a bundle has no modules: import names from {alias.name}, and not the module")
        yield alias.asname or alias.name, origin


def _import_as(origin: Origin, name: str, place: ast.stmt) -> ast.stmt:
    module, item = origin
    alias = ast.alias(item or module, None if name == (item or module) else name)
    return ast.copy_location(ast.ImportFrom(module, [alias], 0) if item else ast.Import([alias]), place)


def _locals(scope: ast.AST) -> dict[str, str]:
    """What a function imports from the firmware gets a new name, so that it can be assigned the shared one."""
    inside = list(_within(list(ast.iter_child_nodes(scope))))
    names = {name: name for name in _bound(list(ast.iter_child_nodes(scope)))}
    if isinstance(scope, ast.FunctionDef | ast.Lambda):
        names |= {argument.arg: argument.arg for argument in _arguments(scope)}
    for node in inside:
        if isinstance(node, ast.ImportFrom) and node.module in paths():
            names |= {name: f"{name}_" for name, _ in _origins(node)}
    declared = {name for node in inside if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    return {name: new for name, new in names.items() if name not in declared}


def _bound(nodes: list[Any]) -> Iterator[str]:
    """The names that these bind in their own scope."""
    for node in _within(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler) and node.name:
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name


def _within(nodes: list[Any]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if not isinstance(node, _SCOPES):
            yield from _within(list(ast.iter_child_nodes(node)))


def _arguments(function: ast.FunctionDef | ast.Lambda) -> list[ast.arg]:
    return [node for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]


def is_kernel(node: ast.FunctionDef | ast.ClassDef) -> bool:
    return _KERNEL in map(ast.unparse, node.decorator_list)
