"""Machine code from numba, kept on disk so that only the first run waits for it."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

_Function = TypeVar("_Function", bound=Callable[..., object])


def cached(compiler: Callable[..., Any], *signature: str, **options: object) -> Callable[[_Function], _Function]:
    """The decorator `compiler(*signature, **options)`, with a cache wherever one can be written.

    numba tries NUMBA_CACHE_DIR, the function's own folder and then the user's cache folder, and raises if all refuse.
    """

    def decorate(function: _Function) -> _Function:
        copy: _Function
        try:
            copy = compiler(*signature, cache=True, **options)(function)
        except RuntimeError:
            copy = compiler(*signature, **options)(function)
        return copy

    return decorate


# For loops over floats. Sums may be taken in any order, so that they run on vector instructions.
kernel = cached(numba.njit, error_model="numpy", fastmath={"reassoc", "contract"})
