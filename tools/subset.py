"""Reject firmware that leaves the subset: `python tools/subset.py [FOLDER]`.

The subset is MicroPython without floats, big integers, recursion or modules that some board lacks. A viper kernel is
narrower still, so that numba and a bare processor can run it alone.
"""

import ast
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

FIRMWARE = Path(__file__).resolve().parents[1] / "firmware"
MODULES = {"array", "gc", "hashlib", "io", "micropython", "struct", "sys", "sparsemote_node"}
BOARD_MODULES = {
    "esp32",
    "espnow",
    "json",
    "machine",
    "network",
    "onewire",
    "os",
    "pyb",
    "select",
    "time",
    "user",
}
BANNED_NAMES = {"float", "complex", "eval", "exec", "pow", "__import__"}
BANNED_SYNTAX = {
    ast.Div: "true division makes a float",
    ast.Pow: "a power can make a float or a big integer",
    ast.YieldFrom: "`yield from` allocates",
    ast.AsyncFunctionDef: "no coroutines",
    ast.Match: "MicroPython has no `match`",
}
KERNEL_TYPES = {"int", "ptr8", "ptr16", "ptr32"}
KERNEL_SYNTAX = (
    *(ast.Assign, ast.AugAssign, ast.For, ast.While, ast.If, ast.Return, ast.Break, ast.Continue),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Subscript, ast.Name, ast.Constant),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
)

Finding = tuple[int, str]


class _WithoutTypes(ast.NodeTransformer):
    """MicroPython never runs what stands under `if TYPE_CHECKING`."""

    def visit_If(self, node: ast.If) -> ast.AST:
        if ast.unparse(node.test) == "TYPE_CHECKING":
            node.body = []
        return self.generic_visit(node)


def check(folder: Path) -> list[str]:
    findings: list[str] = []
    trees = {path: _WithoutTypes().visit(ast.parse(path.read_text("utf-8"))) for path in sorted(folder.rglob("*.py"))}
    for path, tree in trees.items():
        on_board = path.parent.name in ("board", "radio", "sensor") or path.name == "main.py"
        found = list(_general(tree, on_board))
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef) and "micropython.viper" in map(ast.unparse, node.decorator_list):
                found += _kernel(node)
        findings += [f"{path}:{line}: {problem}" for line, problem in sorted(found)]
    try:
        TopologicalSorter(
            {name: called for path, tree in trees.items() for name, called in _calls(path, tree)}
        ).prepare()
    except CycleError as error:
        findings.append(f"recursion: {' <- '.join(error.args[1])}")
    return findings


def _general(tree: ast.Module, on_board: bool) -> Iterator[Finding]:
    """A driver may name a register's address at its top, where the big integer is made only once."""
    modules = MODULES | BOARD_MODULES if on_board else MODULES
    addresses = {statement.lineno for statement in tree.body if on_board and isinstance(statement, ast.Assign)}
    for node in ast.walk(tree):
        line = getattr(node, "lineno", 0)
        for kind in (type(node), type(getattr(node, "op", None))):
            if kind in BANNED_SYNTAX and line:
                yield line, BANNED_SYNTAX[kind]
        if isinstance(node, ast.Constant) and isinstance(node.value, float | complex):
            yield line, "no floats"
        elif isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value >= 1 << 30:
            if line not in addresses:
                yield line, "a literal of 2**30 or more is a big integer on a board"
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Tuple) and node.col_offset:
            if len(node.value.elts) > 3:
                yield line, "assigning more than three values at once makes a tuple on the heap"
        elif isinstance(node, ast.Name) and node.id in BANNED_NAMES:
            yield line, f"`{node.id}` is not in the subset"
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module or "."] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            yield from (
                (line, f"`{name}` may not be imported here") for name in names if name.split(".")[0] not in modules
            )


def _kernel(kernel: ast.FunctionDef) -> Iterator[Finding]:
    declared = [argument.annotation for argument in kernel.args.args] + [kernel.returns]
    if kernel.args.defaults or not all(kind and ast.unparse(kind) in KERNEL_TYPES for kind in declared):
        yield kernel.lineno, "a kernel takes ints and pointers without defaults, and returns an int"
    for statement in kernel.body[bool(ast.get_docstring(kernel)) :]:
        for node in ast.walk(statement):
            if not isinstance(node, KERNEL_SYNTAX):
                yield statement.lineno, f"a kernel cannot hold {type(node).__name__}"
            elif isinstance(node, ast.Call) and ast.unparse(node.func) not in ("int", "range"):
                yield node.lineno, "a kernel calls nothing but int and range"
            elif isinstance(node, ast.Call) and len(node.args) == 3 and not isinstance(node.args[2], ast.Constant):
                yield node.lineno, "a range's step in a kernel is a literal"


def _calls(path: Path, tree: ast.Module) -> Iterator[tuple[str, set[str]]]:
    """Each function, with those it calls by name or on `self`. Calls on other objects follow the import layers."""
    homes = {
        alias.asname or alias.name: f"{(node.module or '').rpartition('.')[2]}.{alias.name}"
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    for scope in (node for node in ast.walk(tree) if isinstance(node, ast.Module | ast.ClassDef)):
        prefix = f"{path.stem}.{scope.name}" if isinstance(scope, ast.ClassDef) else path.stem
        for function in (node for node in scope.body if isinstance(node, ast.FunctionDef)):
            callees = [ast.unparse(node.func) for node in ast.walk(function) if isinstance(node, ast.Call)]
            yield (
                f"{prefix}.{function.name}",
                {
                    name.replace("self", prefix, 1)
                    if name.startswith("self.")
                    else homes.get(name, f"{path.stem}.{name}")
                    for name in callees
                },
            )


if __name__ == "__main__":
    sys.exit("\n".join(check(Path(sys.argv[1]) if sys.argv[1:] else FIRMWARE)) or 0)
