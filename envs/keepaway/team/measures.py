"""The measures of an episode of team play, and the events of a cycle. The definitions are ours."""

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.keepaway.players.positioning import takers_in_lane
from stepstones.envs.keepaway.players.robocup.roles import CHASE, MARK
from stepstones.envs.keepaway.world.constants import NOBODY, REACH
from stepstones.envs.keepaway.world.geometry import length, within
from stepstones.envs.keepaway.world.nearness import nearest_keeper, nearest_taker
from stepstones.envs.keepaway.world.robocup.state import RoboCupGame
from stepstones.envs.keepaway.world.state import HOLDING, PASSING, ball_of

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

EVENTS = ("pass_made", "pass_received", "pass_intercepted")
_MADE, _RECEIVED, _INTERCEPTED = range(3)


@helper
def tally_teams(game: RoboCupGame, sums: NDArray[np.float64]) -> None:
    """Add this cycle's value of each of `TEAM_MEASURES` to `sums`, once all players have chosen."""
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
    """Return each measure's mean by name, from `sums` of shape (*cycles.shape, measures)."""
    return {name: sums[..., column] / cycles for column, name in enumerate(TEAM_MEASURES)}


@inlined
def passing_keepers(game: RoboCupGame, cycle: int) -> int:
    """Return a bit mask of the keepers whose latest action on the ball was a pass in `cycle`."""
    bits = 0
    for index in range(game.keepers):
        mind = game.minds[index]
        bits |= int(mind.intent == PASSING and mind.intent_at == cycle) << index
    return bits


@helper
def note_events(
    game: RoboCupGame, were_passing: int, passes: int, passer: int, events: NDArray[np.bool_]
) -> int:
    """Set the flags in `events` for the cycle that has just been played.

    Args:
        game: The game after that cycle.
        were_passing: The result of `passing_keepers` before the cycle.
        passes: The count of completed passes before the cycle.
        passer: The keeper whose pass was under way before the cycle, or `NOBODY`.
        events: The flags, of shape (len(EVENTS), players).

    Returns:
        The keeper whose pass is under way now, or `NOBODY`.
    """
    cycle, ball = game.cycles - 1, ball_of(game).position
    beginners = passing_keepers(game, cycle) & ~were_passing
    for index in range(game.keepers):
        if game.minds[index].intent == HOLDING and game.minds[index].intent_at == cycle:
            passer = NOBODY
    for index in range(game.keepers):
        if beginners >> index & 1:
            events[_MADE, index], passer = True, index
    if game.tally.passes > passes:
        events[_RECEIVED, game.tally.possessor] = True
        return NOBODY
    if passer != NOBODY:
        keeper, taker = nearest_keeper(game, ball), nearest_taker(game, ball)
        is_lost = not within(game.bodies[keeper].position - ball, REACH)
        if is_lost and within(game.bodies[taker].position - ball, REACH):
            events[_INTERCEPTED, passer] = events[_INTERCEPTED, taker] = True
            return NOBODY
    return passer
