"""Checking what a program passes in."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from burstfuse.core.errors import wrong_argument


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def as_numbers(
    name: str, value: ArrayLike, wanted: str, *, shape: tuple[int, ...] | None = None, whole: bool = False
) -> np.ndarray:
    """`value` as an array of integers or floats; otherwise an error that asks for what is `wanted`."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:  # ragged, or a tensor that NumPy cannot reach
        raise wrong_argument(name, value, wanted) from error
    if array.dtype.kind not in ("iu" if whole else "iuf") or shape not in (None, array.shape):
        raise wrong_argument(name, value, wanted)
    return array
