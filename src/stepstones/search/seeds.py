"""The seeds of a run's episodes."""

import numpy as np
from numpy.typing import NDArray

# Search, the choice of a champion, its test, the corrected map and `stepstones evaluate` each draw
# seeds from a range of their own, so no two of them ever play the same episode.
STREAMS = ("search", "selection", "test", "correction", "retest")
_SEEDS_A_STREAM = 2**29  # All five fit in 32 bits, which some environments need.


def episode_seeds(seed: int, stream: str, count: int, generation: int = 0) -> NDArray[np.int64]:
    """(count,) seeds. Every genome of a generation plays the same ones, for a fair comparison."""
    index = STREAMS.index(stream)
    rng = np.random.default_rng([seed, index, generation])
    return index * _SEEDS_A_STREAM + rng.integers(_SEEDS_A_STREAM, size=count)
