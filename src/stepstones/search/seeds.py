"""Derives the seeds of a run's episodes from the run's seed."""

import numpy as np
from numpy.typing import NDArray

# Search, the choice of a champion, its test, the corrected map and `stepstones evaluate` each draw
# seeds from a range of their own, so no two of them ever play the same episode.
STREAMS = ("search", "selection", "test", "correction", "retest")
_SEEDS_PER_STREAM = 2**29  # All five ranges fit in 32 bits, as some environments need.


def episode_seeds(seed: int, stream: str, count: int, generation: int = 0) -> NDArray[np.int64]:
    """Return (count,) episode seeds for one of the `STREAMS` and one generation of a run.

    Every genome of a generation plays the same seeds, so that they are compared fairly.
    """
    index = STREAMS.index(stream)
    rng = np.random.default_rng([seed, index, generation])
    return index * _SEEDS_PER_STREAM + rng.integers(_SEEDS_PER_STREAM, size=count)
