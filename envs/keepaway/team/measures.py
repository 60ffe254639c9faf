"""What an episode says about how two teams play together. The definitions are ours."""

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.jit import helper
from stepstones.envs.keepaway.players.positioning import takers_in_lane
from stepstones.envs.keepaway.players.robocup.roles import CHASE, MARK
from stepstones.envs.keepaway.world.geometry import length
from stepstones.envs.keepaway.world.nearness import nearest_keeper, nearest_taker
from stepstones.envs.keepaway.world.robocup.state import RoboCupGame
from stepstones.envs.keepaway.world.state import ball_of

# Each is a mean over an episode's cycles.
TEAM_MEASURES = (
    "open_teammates",
    "keepers_chasing",
    "takers_chasing",
    "takers_marking",
    "taker_distance",
    "taker_dispersion",
)
_OPEN, _KEEPERS_CHASING, _TAKERS_CHASING, _MARKING, _TAKER_DISTANCE, _DISPERSION = range(6)


@helper
def tally_teams(game: RoboCupGame, sums: NDArray[np.float64]) -> None:
    """Add the present cycle, in which everybody has chosen, to the sum of each measure."""
    ball, takers = ball_of(game).position, game.players - game.keepers
    holder = nearest_keeper(game, ball)
    for index in range(game.keepers):
        sums[_OPEN] += index != holder and takers_in_lane(game, ball, index) == 0
        sums[_KEEPERS_CHASING] += game.beliefs[index].role == CHASE
    for index in range(game.keepers, game.players):
        sums[_TAKERS_CHASING] += game.beliefs[index].role == CHASE
        sums[_MARKING] += game.beliefs[index].role == MARK
        for other in range(game.keepers, index):
            gap = length(game.bodies[index].position - game.bodies[other].position)
            sums[_DISPERSION] += gap * 2 / (takers * (takers - 1))
    sums[_TAKER_DISTANCE] += length(game.bodies[nearest_taker(game, ball)].position - ball)


def team_measures_of(
    sums: NDArray[np.float64], cycles: NDArray[np.int64]
) -> dict[str, NDArray[np.float64]]:
    """Each measure in the shape of `cycles`, from `sums` with one more dimension."""
    return {name: sums[..., column] / cycles for column, name in enumerate(TEAM_MEASURES)}
