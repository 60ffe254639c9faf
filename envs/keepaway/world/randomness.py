"""The random numbers of a game, which follow from its episode's seed."""

import math

import numpy as np

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.keepaway.world.geometry import scaled, squared
from stepstones.envs.keepaway.world.state import Game
from stepstones.envs.splitmix import INCREMENT, mixed

_mixed = inlined(mixed)


@inlined
def start_stream(game: Game) -> None:
    """Begin the stream of `game.next_seed`. Its first draw is the following episode's seed."""
    game.random_state = _mixed(game.next_seed) + INCREMENT
    game.next_seed = _mixed(game.random_state)


@inlined
def uniform(game: Game, low: float, high: float) -> float:
    game.random_state += INCREMENT
    return low + (high - low) * (float(_mixed(game.random_state) >> np.uint64(11)) * 2.0**-53)


@helper
def jolt(game: Game, limit: float) -> complex:
    """A vector of uniform direction, whose length is uniform between 0 and `limit`."""
    while True:
        # A point of the unit disc has a uniform squared radius, which spares a sine and a cosine.
        point = complex(uniform(game, -1.0, 1.0), uniform(game, -1.0, 1.0))
        if squared(point) < 1.0:
            return scaled(point, limit * math.sqrt(squared(point)))
