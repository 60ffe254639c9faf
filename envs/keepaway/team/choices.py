"""Converts an agent's action, an integer, to the `Choice` of skill that it stands for.

The actions are numbered as `TeamSettings.actions` lists them.
"""

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.keepaway.game.observations import Buffer, observe
from stepstones.envs.keepaway.players.positioning import SPOT_COUNT
from stepstones.envs.keepaway.players.robocup.roles import (
    CHASE,
    DECIDE,
    GET_OPEN,
    HOLD,
    MARK,
    PASS,
    SEARCH,
    STAND,
    Choice,
    has_ball,
    is_passing,
    scripted_choice,
)
from stepstones.envs.keepaway.players.robocup.sight import is_lost
from stepstones.envs.keepaway.world.constants import DEGREES_A_METRE, OPEN_SCORE, SAFE_DISTANCE
from stepstones.envs.keepaway.world.nearness import takers_nearer
from stepstones.envs.keepaway.world.robocup.state import Beliefs, RoboCupGame
from stepstones.envs.keepaway.world.state import Mind

Mask = NDArray[np.int8]


@helper
def fixed_choice(beliefs: Beliefs, mind: Mind) -> Choice:
    """Return the choice that a player's situation forces on it, or a marker that it is free.

    A player who has not seen the ball must `SEARCH`, a keeper in mid-pass must go on with the
    `PASS`, and a taker with the ball must `HOLD`. A free keeper on the ball gets `DECIDE`, and a
    free player off the ball gets `STAND`.
    """
    if is_lost(beliefs):
        return Choice(SEARCH, 0)
    if beliefs.owner >= beliefs.keepers:
        is_on_ball = has_ball(beliefs) and takers_nearer(beliefs, beliefs.owner) == 0
        return Choice(HOLD if is_on_ball else STAND, 0)
    if not has_ball(beliefs):
        return Choice(STAND, 0)
    return Choice(PASS, mind.receiver) if is_passing(beliefs, mind) else Choice(DECIDE, 0)


@inlined
def _chase_action(beliefs: Beliefs) -> int:
    """Return the number of the chase action, which is the first of the actions off the ball."""
    return beliefs.keepers if beliefs.owner < beliefs.keepers else 1


@inlined
def write_mask(beliefs: Beliefs, fixed: Choice, mask: Mask) -> None:
    """Fill the (actions,) `mask` with 1 for each action that the `fixed_choice` allows, else 0."""
    chase = _chase_action(beliefs)
    start, stop = fixed.target, fixed.target + 1
    if fixed.role == SEARCH:
        start, stop = chase, chase + 1
    elif fixed.role == DECIDE:
        stop = chase
    elif fixed.role == STAND:
        start, stop = chase, len(mask)
    for action in range(len(mask)):
        mask[action] = start <= action < stop


@helper
def choice_of(beliefs: Beliefs, mind: Mind, action: int) -> Choice:
    """Return the choice that an action stands for in the player's current situation.

    A forced choice overrides the action. Otherwise a masked action becomes `HOLD` on the ball, and
    `STAND` off it.
    """
    fixed, chase = fixed_choice(beliefs, mind), _chase_action(beliefs)
    if fixed.role == DECIDE:
        return Choice(PASS, action) if 0 < action < chase else Choice(HOLD, 0)
    if fixed.role != STAND or action < chase:
        return fixed
    if action == chase:
        return Choice(CHASE, 0)
    spot = action - chase - 1
    return Choice(GET_OPEN, spot) if spot < SPOT_COUNT else Choice(MARK, spot - SPOT_COUNT)


@inlined
def write_features(game: RoboCupGame, index: int, features: Buffer) -> None:
    """Mark keeper `index` as deciding, and write the benchmark's state variables to `features`."""
    game.minds[index].undecided = True
    observe(game, index, features)


@helper
def benchmarks_choice(game: RoboCupGame, index: int, features: Buffer) -> Choice:
    """Return the scripted player's choice, with `baselines.hand_coded` deciding on the ball.

    `features` is a scratch buffer for the state variables.
    """
    choice = scripted_choice(game.beliefs[index], game.minds[index])
    if choice.role != DECIDE:
        return choice
    write_features(game, index, features)
    # This uses float32 and the same order of operations as `hand_coded`, so both round alike.
    side, teammates = np.float32(2.0 * game.half_side), game.keepers - 1
    choice, best = Choice(HOLD, 0), np.float32(OPEN_SCORE)
    if features[game.players + teammates] * side <= SAFE_DISTANCE:
        for rank in range(1, game.keepers):
            at = 2 * game.players - 2 + rank
            score = np.float32(DEGREES_A_METRE) * (features[at] * side)
            score += np.float32(180) * features[at + teammates]
            if score > best:
                choice, best = Choice(PASS, rank), score
    return choice
