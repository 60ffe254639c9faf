"""SplitMix64 (Steele, Lea and Flood, 2014), the random generator of compiled episodes.

Its state is one integer, so seeding takes nanoseconds and each episode has a generator to itself.
To draw a number, add `INCREMENT` to the state, and call `mixed` on the new state.
"""

import numpy as np

INCREMENT = np.uint64(0x9E3779B97F4A7C15)


def mixed(bits: np.uint64) -> np.uint64:
    """Return the 64 random bits of a state. Callers compile this plain function themselves."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
