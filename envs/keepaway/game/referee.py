"""Starts an episode, plays its cycles and decides when it ends."""

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.compiled.varying import varying
from stepstones.envs.keepaway.world.constants import NOBODY, OUT, PLAYING, REACH, TAKEN, TIMEOUT
from stepstones.envs.keepaway.world.geometry import EAST, scaled, within
from stepstones.envs.keepaway.world.measures import tally_cycle
from stepstones.envs.keepaway.world.nearness import nearest_keeper, nearest_taker
from stepstones.envs.keepaway.world.physics import collide, move
from stepstones.envs.keepaway.world.randomness import start_stream, uniform
from stepstones.envs.keepaway.world.state import HOLDING, LONG_AGO, Game, ball_of

# Start places, in halves of the field's side.
_BALL_START = -0.6 - 0.6j
KEEPER_CORNERS = (-1 - 1j, 1 - 1j, 1 + 1j)
TAKER_CORNER = -1 + 1j
_CORNER_SPREAD = 0.3
_CENTRE_SPREAD = 0.1


@inlined
def _forget(game: Game) -> None:
    """Clear all state of the last episode. This is our choice, so that a seed fixes an episode."""
    game.cycles = game.rewarded_cycles = game.take_count = game.trail_length = 0
    game.outcome = PLAYING
    game.commands_chosen = False
    game.ball_direction = EAST
    for index in range(game.players + 1):
        body = game.bodies[index]
        body.velocity = body.acceleration = 0j
        body.heading = body.next_heading = EAST
    for index in range(game.players):
        mind = game.minds[index]
        mind.bends = mind.steady = mind.spins = 0
        mind.ball_before_spins = 0j
        mind.planned_at = mind.intent_at = LONG_AGO
        mind.intent = HOLDING
        mind.undecided = False
    tally = game.tally
    tally.passes = tally.ball_touches = tally.passes_chosen = 0
    tally.dispersion = tally.ball_distance = tally.distance_travelled = 0.0
    tally.pass_length = tally.pass_opening = 0.0
    tally.possessor = NOBODY


@inlined
def _start_place(game: Game, slot: int) -> complex:
    """Return a random start position, in half sides of the field, for start place number `slot`.

    Three keepers start inside a corner each, and any others mid-field. Takers start just outside
    the field at the fourth corner.
    """
    x, y = uniform(game, 0.0, 1.0), uniform(game, 0.0, 1.0)
    if slot >= game.keepers:
        return TAKER_CORNER - scaled(complex(x, y), _CORNER_SPREAD)
    if slot >= len(KEEPER_CORNERS):
        return scaled(complex(2.0 * x - 1.0, 2.0 * y - 1.0), _CENTRE_SPREAD)
    corner = KEEPER_CORNERS[slot]
    return corner - scaled(complex(x * corner.real, y * corner.imag), _CORNER_SPREAD)


@varying
def line_up(game: Game) -> None:
    """Put the ball and the players in their start places."""
    ball_of(game).position = scaled(_BALL_START, game.half_side)
    for slot in range(game.players):
        place = scaled(_start_place(game, slot), game.half_side)
        # Keepers are dealt onto their places by an inside-out shuffle.
        owner = int(uniform(game, 0.0, slot + 1.0)) if slot < game.keepers else slot
        game.bodies[slot].position = game.bodies[owner].position
        game.bodies[owner].position = place
    collide(game)


@helper
def start_episode(game: Game) -> None:
    """Set up the episode whose seed is `game.next_seed`. No player has chosen a command yet."""
    start_stream(game)
    _forget(game)
    line_up(game)
    for index in range(game.keepers):
        game.tally.keeper_positions[index] = game.bodies[index].position


@helper
def judge_cycle(game: Game) -> None:
    """Count a cycle, and end the episode if the ball is out or taken or time is up."""
    ball = ball_of(game).position
    keeper = nearest_keeper(game, ball)
    keeper_has_ball = within(game.bodies[keeper].position - ball, REACH)
    game.cycles += 1
    tally_cycle(game, keeper if keeper_has_ball else NOBODY)
    if max(abs(ball.real), abs(ball.imag)) >= game.half_side:
        game.outcome = OUT
    elif game.take_count >= game.rules.cycles_to_take:
        game.outcome = TAKEN
    elif game.cycles >= game.max_cycles:
        game.outcome = TIMEOUT
    elif within(game.bodies[nearest_taker(game, ball)].position - ball, REACH):
        game.take_count += 1
    elif keeper_has_ball:
        game.take_count = 0
    if game.outcome != PLAYING:
        game.on_ball = keeper


@varying
def play_cycle(game: Game) -> None:
    """Play one cycle on the chosen commands. Under thesis rules, judging comes before moving."""
    judge_cycle(game)
    if game.outcome == PLAYING:
        move(game)
        collide(game)
