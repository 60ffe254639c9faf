"""Slows the cyclic garbage collector, which wastes time during imports and drawing."""

import contextlib
import gc
from collections.abc import Iterator

_ALLOCATIONS_PER_COLLECTION = 50_000  # The default is 700, or 2,000 from Python 3.13.


@contextlib.contextmanager
def seldom_collected() -> Iterator[None]:
    """Run the garbage collector less often inside the block, or inside the decorated function."""
    usual = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
