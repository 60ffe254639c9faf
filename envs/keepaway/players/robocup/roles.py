"""Chooses each player's skill in a cycle under RoboCup rules, and carries it out.

The two steps are separate, so that agents can replace the first: `scripted_choice` sends no
command, and `carry_out` accepts any `Choice`. Neither draws a random number, so the order in which
players choose does not matter.
"""

from typing import NamedTuple

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.compiled.varying import instead_of
from stepstones.envs.keepaway.players.ball_skills import hold, pass_to
from stepstones.envs.keepaway.players.positioning import get_open, mark, open_spot
from stepstones.envs.keepaway.players.robocup.arrivals import (
    fastest_opponent,
    fastest_teammate,
    next_pass_origin,
)
from stepstones.envs.keepaway.players.robocup.sight import is_lost, perceive
from stepstones.envs.keepaway.players.robocup.skills import intercept, keeper_to_mark, search
from stepstones.envs.keepaway.players.roles import CHASERS, choose_commands, decide
from stepstones.envs.keepaway.players.steering import face, pose_of
from stepstones.envs.keepaway.world.constants import REACH
from stepstones.envs.keepaway.world.geometry import squared, within
from stepstones.envs.keepaway.world.measures import tally_pass
from stepstones.envs.keepaway.world.nearness import (
    nearest_keeper,
    nearest_taker,
    rank_players,
    takers_nearer,
)
from stepstones.envs.keepaway.world.physics import give
from stepstones.envs.keepaway.world.robocup.state import (
    ROBOCUP_DTYPE,
    UNKNOWN,
    Beliefs,
    RoboCupGame,
)
from stepstones.envs.keepaway.world.state import HOLDING, PASSING, Mind, ball_of, extend_trail

# Values of `Choice.role`. A keeper on the ball who is free to choose is left to `DECIDE`.
# No scripted player chooses to `STAND`.
SEARCH, DECIDE, HOLD, PASS, CHASE, GET_OPEN, MARK, STAND = range(8)


class Choice(NamedTuple):
    """The skill that a player uses in one cycle, and that skill's target."""

    role: int
    target: int  # The receiver's rank from 1, the spot, or the marked keeper; otherwise 0.


@inlined
def has_ball(beliefs: Beliefs) -> bool:
    """Return whether the player believes the ball to be within its reach."""
    return within(ball_of(beliefs).position - beliefs.bodies[beliefs.owner].position, REACH)


@inlined
def is_passing(beliefs: Beliefs, mind: Mind) -> bool:
    """Return whether the keeper worked on a pass in the previous cycle."""
    return mind.intent == PASSING and mind.intent_at == beliefs.cycles - 1


@inlined
def _keepers_choice(beliefs: Beliefs, mind: Mind) -> Choice:
    """Return a scripted keeper's choice: play the ball, chase it if fastest, or else get open."""
    if has_ball(beliefs):
        return Choice(PASS, mind.receiver) if is_passing(beliefs, mind) else Choice(DECIDE, 0)
    if beliefs.fastest_teammate == UNKNOWN:
        beliefs.fastest_teammate = fastest_teammate(beliefs)
    if beliefs.fastest_teammate == beliefs.owner:
        return Choice(CHASE, 0)
    origin = next_pass_origin(beliefs, beliefs.fastest_teammate)
    return Choice(GET_OPEN, open_spot(beliefs, beliefs.owner, origin))


@inlined
def _takers_choice(beliefs: Beliefs) -> Choice:
    """Return a scripted taker's choice: the two nearest hold or chase the ball, and others mark."""
    rank = takers_nearer(beliefs, beliefs.owner)
    if rank < CHASERS:
        return Choice(HOLD if rank == 0 and has_ball(beliefs) else CHASE, 0)
    if beliefs.fastest_opponent == UNKNOWN:
        beliefs.fastest_opponent = fastest_opponent(beliefs)
    return Choice(MARK, keeper_to_mark(beliefs, beliefs.fastest_opponent))


@inlined
def scripted_choice(beliefs: Beliefs, mind: Mind) -> Choice:
    """Return the benchmark player's choice. This only caches who is fastest to the ball."""
    if is_lost(beliefs):
        return Choice(SEARCH, 0)
    if beliefs.owner < beliefs.keepers:
        return _keepers_choice(beliefs, mind)
    return _takers_choice(beliefs)


@inlined
def _another_taker_has_ball(beliefs: Beliefs) -> bool:
    """Return whether another taker seems to have the ball in reach, nearer than any keeper."""
    ball = ball_of(beliefs).position
    taker = nearest_taker(beliefs, ball)
    gap = beliefs.bodies[taker].position - ball
    if taker == beliefs.owner or not within(gap, REACH):
        return False
    return squared(gap) < squared(beliefs.bodies[nearest_keeper(beliefs, ball)].position - ball)


@inlined
def _play_on_ball(game: RoboCupGame, index: int, choice: Choice) -> None:
    """Carry out a `HOLD` or a `PASS`, and record it in the player's memory and in the tally."""
    beliefs, mind = game.beliefs[index], game.minds[index]
    if choice.role == HOLD:
        hold(beliefs, index)
    else:
        rank_players(beliefs, index)  # Ranked in each cycle of a pass, so the receiver can change.
        receiver = beliefs.ranking[choice.target]
        if not is_passing(beliefs, mind):
            tally_pass(game, index, receiver)
        pass_to(beliefs, beliefs.bodies[index], beliefs.bodies[receiver])
    mind.intent = HOLDING if choice.role == HOLD else PASSING
    mind.intent_at, mind.receiver = beliefs.cycles, choice.target
    game.tally.ball_touches += int(index < game.keepers)


@helper
def carry_out(game: RoboCupGame, index: int, choice: Choice) -> None:
    """Have player `index` send the command for `choice`. For `DECIDE`, mark it as `undecided`."""
    beliefs, mind = game.beliefs[index], game.minds[index]
    player, ball = beliefs.bodies[index], ball_of(beliefs)
    beliefs.role, beliefs.target = choice
    mind.undecided = choice.role == DECIDE
    if choice.role == DECIDE:
        return
    if choice.role == HOLD or choice.role == PASS:
        _play_on_ball(game, index, choice)
        return
    if choice.role == SEARCH:
        command = search(player)
    elif choice.role == GET_OPEN:
        command = get_open(beliefs, index, choice.target)
    elif choice.role == MARK:
        command = mark(beliefs, index, choice.target)
    elif choice.role == STAND or (index >= game.keepers and _another_taker_has_ball(beliefs)):
        command = face(pose_of(player), ball.position + ball.velocity)
    else:
        command = intercept(beliefs, mind)
    give(beliefs, player, command)


@instead_of(choose_commands, ROBOCUP_DTYPE)
def _choose_on_beliefs(game: RoboCupGame) -> None:
    """Update every player's beliefs, and carry out its scripted choice."""
    extend_trail(game)
    perceive(game)
    for index in range(game.players):
        carry_out(game, index, scripted_choice(game.beliefs[index], game.minds[index]))


@instead_of(decide, ROBOCUP_DTYPE)
def _decide_on_beliefs(game: RoboCupGame, index: int, action: int) -> None:
    carry_out(game, index, Choice(HOLD if action == 0 else PASS, action))
