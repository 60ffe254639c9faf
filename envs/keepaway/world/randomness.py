"""Each episode's own random stream: SplitMix64 (Steele, Lea and Flood, 2014).

Its state is one integer, so seeding takes nanoseconds and no generator is shared.
"""

import math

import numpy as np

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.keepaway.world.geometry import scaled, squared
from stepstones.envs.keepaway.world.state import Game

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _mixed(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def start_stream(game: Game) -> None:
    """Begin the stream of `game.next_seed`. Its first draw is the following episode's seed."""
    game.random_state = _mixed(game.next_seed) + _INCREMENT
    game.next_seed = _mixed(game.random_state)


@inlined
def uniform(game: Game, low: float, high: float) -> float:
    game.random_state += _INCREMENT
    return low + (high - low) * (float(_mixed(game.random_state) >> np.uint64(11)) * 2.0**-53)


@helper
def jolt(game: Game, limit: float) -> complex:
    """A vector of uniform direction, whose length is uniform between 0 and `limit`."""
    while True:
        # A point of the unit disc has a uniform squared radius, which spares a sine and a cosine.
        point = complex(uniform(game, -1.0, 1.0), uniform(game, -1.0, 1.0))
        if squared(point) < 1.0:
            return scaled(point, limit * math.sqrt(squared(point)))
