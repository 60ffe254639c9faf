"""Python's search for garbage in cycles, which finds little among imports and figures."""

import contextlib
import gc
from collections.abc import Iterator

_OBJECTS_BETWEEN_SEARCHES = 50_000  # By default it is 700, or from Python 3.13 on 2,000.


@contextlib.contextmanager
def seldom_collected() -> Iterator[None]:
    """Search less often inside the block, or the decorated function."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_SEARCHES, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
