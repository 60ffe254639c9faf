"""The measures of the keepers' behaviour in an episode. The definitions are ours."""

import math

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.keepaway.world.constants import NOBODY
from stepstones.envs.keepaway.world.geometry import direction, dot, length
from stepstones.envs.keepaway.world.state import Game, Scene, ball_of


@helper
def opening(scene: Scene, passer: int, receiver: int) -> float:
    """Return the smallest angle at the passer between the receiver and any taker, in radians."""
    origin = scene.bodies[passer].position
    course = direction(scene.bodies[receiver].position - origin)
    cosine = -1.0
    for taker in range(scene.keepers, scene.players):
        cosine = max(cosine, dot(course, direction(scene.bodies[taker].position - origin)))
    return math.acos(min(cosine, 1.0))


@helper
def tally_cycle(game: Game, possessor: int) -> None:
    """Add this cycle to the game's tally. `possessor` is the keeper with the ball, or `NOBODY`."""
    tally = game.tally
    tally.ball_distance += length(ball_of(game).position)
    for index in range(game.keepers):
        position = game.bodies[index].position
        tally.distance_travelled += length(position - tally.keeper_positions[index])
        tally.keeper_positions[index] = position
        for other in range(index):
            tally.dispersion += length(position - game.bodies[other].position)
    if possessor != NOBODY:
        if tally.possessor != NOBODY and tally.possessor != possessor:
            tally.passes += 1
        tally.possessor = possessor


@inlined
def tally_pass(game: Game, passer: int, receiver: int) -> None:
    """Add a decision to pass, with its length and its opening, to the game's tally."""
    game.tally.passes_chosen += 1
    game.tally.pass_length += length(game.bodies[receiver].position - game.bodies[passer].position)
    game.tally.pass_opening += math.degrees(opening(game, passer, receiver))


def measures_of(
    tallies: NDArray[np.void], cycles: NDArray[np.int64], keepers: int
) -> dict[str, NDArray[np.float64]]:
    """Return each measure of finished episodes by name, in the shape of `tallies` and `cycles`.

    Distances are in metres and angles in degrees. A mean over passes is 0 if there were none.
    """
    pairs = keepers * (keepers - 1) // 2
    passes_chosen = np.maximum(tallies["passes_chosen"], 1)
    return {
        "passes": tallies["passes"].astype(np.float64),
        "ball_touches": tallies["ball_touches"].astype(np.float64),
        "dispersion": tallies["dispersion"] / (pairs * cycles),
        "ball_distance": tallies["ball_distance"] / cycles,
        "distance_travelled": tallies["distance_travelled"] / keepers,
        "pass_length": tallies["pass_length"] / passes_chosen,
        "pass_opening": tallies["pass_opening"] / passes_chosen,
    }
