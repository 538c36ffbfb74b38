"""Array types, and the check that the public functions make of their arguments."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsemote.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]


def finite(name: str, values: ArrayLike, dimensions: int) -> Floats:
    """The values as a non-empty array of real, finite floats, or an InputError that says why they are not."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex numbers are not supported")
        plain = type(values) is np.ndarray  # any other may have a mask, which takes time to look for
        array = np.asarray(values, np.float64) if plain else np.ma.asarray(values, np.float64).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None
    if array.ndim != dimensions or array.size == 0:
        raise InputError(f"{name} must be a non-empty array of {dimensions} dimension(s), not of shape {array.shape}")
    if not np.isfinite(array).all():
        place = tuple(np.argwhere(~np.isfinite(array))[0])
        raise InputError(f"{name}[{', '.join(map(str, place))}] is {array[place]}: every value must be finite")
    return np.asarray(array)
