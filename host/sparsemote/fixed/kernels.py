"""Swaps the firmware's viper kernels for other copies of the same source.

Under CPython a kernel is a plain function, which is right but slow. The firmware calls kernels by their global names,
so rebinding those names changes how every node in this process computes.
"""

import importlib
import pkgutil
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, cast

import sparsemote_node
from sparsemote.jit import cached
from sparsemote_node.viper import KERNELS

Kernel = Callable[..., int]
Binding = tuple[dict[str, Any], str, Kernel]
_DRIVER = re.compile(r"\.(radio|sensor|board)\.(?!shim)")


@cache
def bindings() -> list[Binding]:
    """Every global name in the firmware that stands for a kernel, with the kernel as written."""
    found = pkgutil.walk_packages(sparsemote_node.__path__, f"{sparsemote_node.__name__}.")
    # The board's drivers need `machine`, and hold no kernel.
    portable = [module.name for module in found if not _DRIVER.search(module.name)]
    namespaces = [vars(importlib.import_module(name)) for name in portable]
    kernels = {id(kernel) for kernel in KERNELS}
    return [(names, name, value) for names in namespaces for name, value in names.items() if id(value) in kernels]


@cache
def compiled(kernel: Kernel) -> Kernel:
    """The kernel under numba, which compiles it at its first call and keeps the machine code on disk."""
    import numba

    # Viper's locals are all signed machine words. Left alone, numba would make some unsigned, and their mixtures float.
    code = kernel.__code__
    words = dict.fromkeys(code.co_varnames[code.co_argcount :], numba.int64)
    return cached(numba.njit, locals=words)(kernel)


def compile_kernels() -> None:
    """Run the firmware at machine speed from now on. Kernels that `using` has swapped stay as they are."""
    for names, name, kernel in bindings():
        if names[name] is kernel:
            names[name] = partial(_first_call, names, name, kernel)


def _first_call(names: dict[str, Any], name: str, kernel: Kernel, *arguments: Any) -> int:
    names[name] = code = machine_code(kernel, arguments)
    return code(*arguments)


def machine_code(kernel: Kernel, arguments: Sequence[Any]) -> Kernel:
    """For arguments like these. It is called directly: numba's look at the types would cost more than most kernels do.

    So a pointer is taken on trust from then on, as viper takes it. `checked` is what finds one of the wrong kind.
    """
    import numba

    from sparsemote.fixed.pointers import BY_ITEM_BYTES

    declared = list(kernel.__annotations__.values())
    signature = tuple(
        numba.int64 if kind is int else BY_ITEM_BYTES[memoryview(value).itemsize]
        for kind, value in zip(declared[:-1], arguments, strict=True)
    )
    code: Kernel = cast(Any, compiled(kernel)).compile(signature)
    return code


@contextmanager
def using(copy_of: Callable[[Kernel], Kernel]) -> Iterator[None]:
    """Run the firmware on other copies of its kernels for a while, such as `checked.checked`."""
    before = [(names, name, names[name]) for names, name, _ in bindings()]
    try:
        for names, name, kernel in bindings():
            names[name] = copy_of(kernel)
        yield
    finally:
        for names, name, copy in before:
            names[name] = copy
