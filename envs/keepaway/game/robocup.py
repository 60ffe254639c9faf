"""The soccer server's referee and order of play.

Importing this module registers every function that RoboCup rules replace.
"""

from stepstones.envs.compiled.jit import inlined
from stepstones.envs.compiled.varying import instead_of
from stepstones.envs.keepaway.game.observations import first_keeper
from stepstones.envs.keepaway.game.referee import (
    KEEPER_CORNERS,
    TAKER_CORNER,
    judge_cycle,
    line_up,
    play_cycle,
)
from stepstones.envs.keepaway.players.robocup import roles  # noqa: F401  (see `varying`)
from stepstones.envs.keepaway.players.robocup.sight import open_eyes, perceive
from stepstones.envs.keepaway.world.constants import PLAYING
from stepstones.envs.keepaway.world.geometry import EAST, direction, scaled, within
from stepstones.envs.keepaway.world.nearness import nearest_keeper
from stepstones.envs.keepaway.world.physics import collide, move
from stepstones.envs.keepaway.world.randomness import uniform
from stepstones.envs.keepaway.world.robocup.server import obey_messages
from stepstones.envs.keepaway.world.robocup.state import ROBOCUP_DTYPE, RoboCupGame
from stepstones.envs.keepaway.world.state import ball_of

# Start places, in metres whatever the field's size.
_BALL_INSET = 4.0
_CORNER_SPREAD = 3.0
_CENTRE_SPREAD = 1.0

# A ball that stays within `_STUCK_RANGE` metres of one place for `_STUCK_CYCLES` is stopped, and
# every player is moved at least `_DROP_CLEARANCE` metres from it.
_STUCK_RANGE = 3.0
_STUCK_CYCLES = 100
_DROP_CLEARANCE = 9.45


@inlined
def _start_place(game: RoboCupGame, slot: int) -> complex:
    """Return a random start position, in metres, for start place number `slot`.

    Three keepers start inside a corner each, and any others mid-field. Takers start inside the
    fourth corner.
    """
    x, y = uniform(game, 0.0, 1.0), uniform(game, 0.0, 1.0)
    if len(KEEPER_CORNERS) <= slot < game.keepers:
        return scaled(complex(2.0 * x - 1.0, 2.0 * y - 1.0), _CENTRE_SPREAD)
    corner = KEEPER_CORNERS[slot] if slot < game.keepers else TAKER_CORNER
    inset = scaled(complex(x * corner.real, y * corner.imag), _CORNER_SPREAD)
    return scaled(corner, game.half_side) - inset


@instead_of(line_up, ROBOCUP_DTYPE)
def _line_up_in_rotation(game: RoboCupGame) -> None:
    """Put the ball and the players in their start places, rotating the keepers by a random step.

    Players may overlap. The first move separates them.
    """
    game.anchor = ball_of(game).position = scaled(1 + 1j, _BALL_INSET - game.half_side)
    game.cycles_at_anchor = 0
    first_slot = int(uniform(game, 0.0, float(game.keepers)))
    for index in range(game.players):
        player, is_keeper = game.bodies[index], index < game.keepers
        slot = (first_slot + index) % game.keepers if is_keeper else index
        player.position = _start_place(game, slot)
        player.heading = player.next_heading = EAST if is_keeper else -EAST
        open_eyes(game, index)


@inlined
def _drop_stuck_ball(game: RoboCupGame) -> None:
    """Stop a ball that has stayed near one place for too long, and move the players from it."""
    ball = ball_of(game)
    game.cycles_at_anchor += 1
    has_left = not within(ball.position - game.anchor, _STUCK_RANGE)
    if has_left or game.cycles_at_anchor == _STUCK_CYCLES:
        game.anchor, game.cycles_at_anchor = ball.position, 0
        if not has_left:
            ball.velocity = 0j
            for index in range(game.players):
                player = game.bodies[index]
                offset = player.position - ball.position
                if within(offset, _DROP_CLEARANCE):
                    player.position = ball.position + scaled(direction(offset), _DROP_CLEARANCE)
                    player.velocity = 0j
            collide(game)


@instead_of(play_cycle, ROBOCUP_DTYPE)
def _move_and_then_judge(game: RoboCupGame) -> None:
    """Play one cycle in the server's order: move the bodies, and then judge the result."""
    obey_messages(game)
    move(game)
    collide(game)
    _drop_stuck_ball(game)
    judge_cycle(game)
    if game.outcome != PLAYING:
        perceive(game)  # The episode's last observation needs current beliefs.


@instead_of(first_keeper, ROBOCUP_DTYPE)
def _nearest_to_the_ball(game: RoboCupGame, observer: int) -> int:
    """Return the keeper that a deciding `observer` believes nearest the ball, or else `observer`.

    The benchmark measures its features from that keeper, who is nearly always the observer.
    """
    beliefs = game.beliefs[observer]
    if game.minds[observer].undecided:
        return nearest_keeper(beliefs, ball_of(beliefs).position)
    return observer
