"""Takes out of the flattened firmware what one node can never run, since all code lives in a board's heap.

Facts about the node, such as its exchange and its board's port, become constants, and the branches that they rule out
go. So does a branch that imports a module which the node lacks. Then go the functions, classes and methods that nothing
names any more. A method goes by its name alone, so it stays if any object's method of that name is used.
"""

import ast
import pickle
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sparsemote.flashing.flatten import Statement, is_kernel

Facts = Mapping[str, int | str]  # by the text of an expression, such as "sys.platform" or "settings.solver"


def reachable(statements: Collection[Statement], names: Iterable[str], methods: Iterable[str] | None) -> set[Statement]:
    """Those that these global names lead to.

    Their classes lose the methods that neither they nor `methods` name, unless that is None.
    """
    used, attributes, kept = set(names), set(methods or ()), set[Statement]()
    spare: set[ast.FunctionDef] = set()  # the methods of kept classes that nothing has named yet
    while True:
        more = {each for each in statements if each.has_effects or each.defines & used} - kept
        parts: list[ast.AST] = [method for method in spare if methods is None or method.name in attributes]
        if not (more or parts):
            break
        kept |= more
        spare.difference_update(parts)
        for tree in (each.tree for each in more):
            for part in ast.iter_child_nodes(tree) if isinstance(tree, ast.ClassDef) else [tree]:
                if part is not tree and isinstance(part, ast.FunctionDef) and not part.name.startswith("__"):
                    spare.add(part)
                else:
                    parts.append(part)
        for part in parts:
            used |= global_names(part)
            attributes |= attribute_names(part)
    for tree in (each.tree for each in kept):
        if isinstance(tree, ast.ClassDef):
            tree.body = [part for part in tree.body if part not in spare] or [ast.copy_location(ast.Pass(), tree)]
    return kept


def interpret(tree: ast.stmt) -> None:
    """If it is a kernel, make it a plain function. That gives the same results, as it does under CPython."""
    if isinstance(tree, ast.FunctionDef) and is_kernel(tree):
        tree.decorator_list, tree.returns = [], None
        for argument in tree.args.args:
            argument.annotation = None


def global_names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and hasattr(node, "is_global")}


def attribute_names(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    return looked_up(nodes) | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def looked_up(nodes: Iterable[ast.AST]) -> set[str]:
    """The attributes that they name in a string."""
    found = set()
    for node in nodes:
        match node:
            case ast.Call(ast.Name("getattr" | "hasattr" | "setattr"), [_, ast.Constant(str(name)), *_]):
                found.add(name)
    return found


class Folder(ast.NodeTransformer):
    """Give it the firmware's statements in an order in which they can run. The `absent` names are defined nowhere."""

    def __init__(self, facts: Facts, absent: Collection[str]) -> None:
        self._facts, self._absent = facts, absent
        self._last_words = {text.rpartition(".")[2] for text in facts}
        self._constants: dict[str, Any] = {}  # global names that have become such
        self._results: dict[str, Any] = {}  # of the functions that now only return a constant
        self._in_kernel = False

    def fold(self, statements: Iterable[Statement]) -> list[Statement]:
        """Copies of them, which `pickle` makes in a fifth of the time of `deepcopy`."""
        copies = pickle.loads(pickle.dumps([statement.tree for statement in statements]))
        return [Statement.of(tree) for copy in copies for tree in self._top(copy)]

    def _top(self, tree: ast.stmt) -> list[ast.stmt]:
        trees: list[ast.stmt] = self.generic_visit(ast.Module([tree], [])).body  # type: ignore[attr-defined]
        match trees:
            case [ast.Assign([ast.Name(name)], ast.Constant(value))] if name.isupper():  # so it never changes
                self._constants[name] = value
            case [ast.FunctionDef(name, ast.arguments(args=[]), [ast.Return(ast.Constant(value))], [])]:
                self._results[name] = value
        return trees

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        body = getattr(node, "body", None)
        if isinstance(node, ast.stmt | ast.ExceptHandler) and isinstance(body, list):
            ends = [at for at, each in enumerate(body) if isinstance(each, ast.Return)]
            body[:] = body[: ends[0] + 1] if ends else body or [ast.copy_location(ast.Pass(), node)]
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self._in_kernel = is_kernel(node)
        self.generic_visit(node)
        self._in_kernel = False
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        """A kernel's `pad` is always PAD."""
        name = node.id if hasattr(node, "is_global") else "PAD" if self._in_kernel and node.id == "pad" else ""
        known = name in self._constants and isinstance(node.ctx, ast.Load)
        return ast.Constant(self._constants[name]) if known else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr not in self._last_words:
            return self.generic_visit(node)
        text = ast.unparse(node).removeprefix("self._")
        known = text in self._facts and isinstance(node.ctx, ast.Load)
        return ast.Constant(self._facts[text]) if known else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and hasattr(node.func, "is_global") and node.func.id in self._results:
            return ast.Constant(self._results[node.func.id])
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.BinOp(other, ast.LShift() | ast.RShift(), ast.Constant(0)) if self._in_kernel:
                return other
            case ast.BinOp(ast.Constant(0), ast.Add(), other) if self._in_kernel:
                return other
        return _evaluated(node, [node.left, node.right])

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        return _evaluated(node, [node.left, *node.comparators])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _evaluated(node, [node.operand]) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        values = []
        for value in node.values:
            decides = isinstance(value, ast.Constant) and bool(value.value) == isinstance(node.op, ast.Or)
            if decides or not isinstance(value, ast.Constant) or value is node.values[-1]:
                values.append(value)
            if decides:
                break
        return values[0] if len(values) == 1 else ast.BoolOp(node.op, values)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        truth = _truth(node.test)
        return node if truth is None else node.body if truth else node.orelse

    def visit_If(self, node: ast.If) -> Any:
        self.generic_visit(node)
        imports = (each.value for each in node.body if isinstance(each, ast.Assign))
        lacking = any(isinstance(each, ast.Name) and each.id in self._absent for each in imports)
        truth = False if lacking else _truth(node.test)
        return node if truth is None else node.body if truth else node.orelse


def _evaluated(node: ast.expr, operands: list[ast.expr]) -> ast.expr:
    """A negative result stays as it was written: `unparse` would not bracket it."""
    if not all(isinstance(each, ast.Constant) for each in operands):
        return node
    value = eval(ast.unparse(node))  # constants and one operator
    return node if isinstance(value, int) and value < 0 else ast.Constant(value)


def _truth(test: ast.expr) -> bool | None:
    """None unless it is known, and nothing happens in finding it out."""
    if any(isinstance(node, ast.Call | ast.NamedExpr) for node in ast.walk(test)):
        return None
    if isinstance(test, ast.BoolOp) and _truth(test.values[-1]) == isinstance(test.op, ast.Or):
        return isinstance(test.op, ast.Or)
    return bool(test.value) if isinstance(test, ast.Constant) else None
