"""Copies and checks what other people's environments and functions return.

They may write into the same array again, so every runner reads a value through these functions
before it calls their code once more.
"""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.errors import UserError

_IMMUTABLE = (float, int, np.generic, str, type(None))


def copied(value: Any) -> Any:
    """Return a copy that shares no array or container with `value`."""
    if type(value) is np.ndarray and value.dtype.kind != "O":
        return value.copy()
    if isinstance(value, _IMMUTABLE):
        return value
    if type(value) is dict or isinstance(value, Mapping):
        return {key: copied(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(copied, value))
    try:
        return copy.deepcopy(value)
    except Exception:  # An info may hold anything, such as a lock, which is no data.
        return value


def numbers(value: Any, what: str) -> NDArray[np.float64]:
    """Return a number or an array of them as a new array. What is missing or masked becomes NaN.

    Raises:
        UserError: if it is anything else. The message calls it `what`.
    """
    try:
        array = np.array(value)
        if array.dtype.kind in "cmM":
            raise TypeError
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        raise UserError(f"{what} must be a number or an array of them, not {value!r:.80}") from None
    return np.where(value.mask, np.nan, array) if isinstance(value, np.ma.MaskedArray) else array


def number(value: Any, what: str) -> float:
    """Return one number, which may have come in an array, or raise a UserError about `what`."""
    if isinstance(value, float | int | np.floating | np.integer):
        return float(value)
    try:
        if value is not None:
            return numbers(value, what).item()
    except ValueError:
        pass
    raise UserError(f"{what} must be one number, not {value!r:.80}")


def flags(values: Any, what: str) -> NDArray[np.bool_]:
    """Return booleans from booleans or from counts, such as 0.0 and 1.0. None is false.

    Raises:
        UserError: for all else that Python would take as true, such as "False", NaN and 0.3.
    """
    array = np.array(values)
    if array.dtype.kind == "O":
        array = np.array([each or 0 for each in array.flat]).reshape(array.shape)
    if array.dtype.kind == "b":
        return array
    if array.dtype.kind in "iuf" and np.isfinite(array).all() and (array == abs(array) // 1).all():
        return array.astype(bool)
    raise UserError(f"{what} must be True or False, not {values!r:.80}")


def flag(value: Any, what: str) -> bool:
    """Return one boolean, as `flags` reads it."""
    if value is None or isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Mapping) or np.size(value) != 1:
        raise UserError(f"{what} must be True or False, not {value!r:.80}")
    return flags(value, what).item()
