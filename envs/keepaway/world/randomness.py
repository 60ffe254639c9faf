"""A game's random numbers, which all follow from the seed of its episode."""

import math

import numpy as np

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.keepaway.world.geometry import scaled, squared
from stepstones.envs.keepaway.world.state import Game
from stepstones.envs.splitmix import INCREMENT, mixed

_mixed = inlined(mixed)


@inlined
def start_stream(game: Game) -> None:
    """Seed the game's generator from `game.next_seed`, and draw the following episode's seed."""
    game.random_state = _mixed(game.next_seed) + INCREMENT
    game.next_seed = _mixed(game.random_state)


@inlined
def uniform(game: Game, low: float, high: float) -> float:
    """Return a uniform random number from `low` up to `high`."""
    game.random_state += INCREMENT
    return low + (high - low) * (float(_mixed(game.random_state) >> np.uint64(11)) * 2.0**-53)


@helper
def jolt(game: Game, limit: float) -> complex:
    """Return a random vector with a uniform direction, and a length uniform from 0 to `limit`."""
    while True:
        # A uniform point of the unit disc has a uniform squared radius. This avoids trigonometry.
        point = complex(uniform(game, -1.0, 1.0), uniform(game, -1.0, 1.0))
        if squared(point) < 1.0:
            return scaled(point, limit * math.sqrt(squared(point)))
