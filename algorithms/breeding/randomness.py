"""Random numbers for compiled operators.

A `stream` is a uint64 array of one element, which holds the state of a SplitMix64 generator
(Steele, Lea & Flood 2014). Passing it to a kernel is much faster than passing a NumPy generator.
"""

import numpy as np
from numpy.typing import NDArray

from stepstones.compiled import inlined

Stream = NDArray[np.uint64]


def new_stream(rng: np.random.Generator) -> Stream:
    """Return a new stream, seeded from `rng`."""
    return np.array([rng.bit_generator.random_raw()], np.uint64)


@inlined
def uniform(stream: Stream) -> float:
    """Draw a number uniformly from [0, 1), and advance the stream."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (stream[0] ^ (stream[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inlined
def below(count: int, stream: Stream) -> int:
    """Draw an integer uniformly from 0 to `count` - 1, and advance the stream."""
    return int(uniform(stream) * count)
