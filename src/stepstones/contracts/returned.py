"""Functions that copy and check the values returned by a user's environment or function.

User code may overwrite an array that it returned earlier. So every runner reads each value
through these functions before it calls that code again.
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
    except Exception:  # An info may hold objects that cannot be copied, such as a lock.
        return value


def numbers(value: Any, what: str) -> NDArray[np.float64]:
    """Return a number or an array as a new float64 array. None and masked entries become NaN.

    Raises:
        UserError: if the value is not numeric. `what` names the value in the message.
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
    """Return a number, or an array of one number, as a float.

    Raises:
        UserError: if the value is anything else. `what` names the value in the message.
    """
    if isinstance(value, float | int | np.floating | np.integer):
        return float(value)
    try:
        if value is not None:
            return numbers(value, what).item()
    except ValueError:
        pass
    raise UserError(f"{what} must be one number, not {value!r:.80}")


def flags(values: Any, what: str) -> NDArray[np.bool_]:
    """Return booleans, or counts such as 0.0 and 1.0, as a boolean array. None is false.

    Raises:
        UserError: for any other value, such as "False", NaN or 0.3, which Python would take as
            true. `what` names the value in the message.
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
    """Return a single value as a boolean, by the rules of `flags`."""
    if value is None or isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Mapping) or np.size(value) != 1:
        raise UserError(f"{what} must be True or False, not {value!r:.80}")
    return flags(value, what).item()
