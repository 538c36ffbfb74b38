"""Linear algebra on one thread.

A tracker multiplies small matrices, thousands of times a second. NumPy and SciPy each bring a pool of threads for that,
and the two wait on each other for so long that a plan takes many times as long as without them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  Only a library that has been loaded is found.
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    with _controller().limit(limits=1, user_api="blas"):
        yield
