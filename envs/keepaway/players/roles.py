"""Chooses each player's skill in a cycle under thesis rules, and when to ask the policy."""

from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.compiled.varying import varying
from stepstones.envs.keepaway.players.ball_skills import hold, pass_to, trap
from stepstones.envs.keepaway.players.interception import intercept
from stepstones.envs.keepaway.players.positioning import get_open, mark, most_open_keeper, open_spot
from stepstones.envs.keepaway.players.prediction import (
    fastest_keeper,
    forecast_of,
    next_pass_origin,
    note_ball,
    track_ball,
)
from stepstones.envs.keepaway.players.steering import face, pose_of
from stepstones.envs.keepaway.world.constants import NOBODY, REACH
from stepstones.envs.keepaway.world.geometry import squared, within
from stepstones.envs.keepaway.world.measures import tally_pass
from stepstones.envs.keepaway.world.nearness import (
    nearest_keeper,
    nearest_taker,
    rank_players,
    takers_nearer,
)
from stepstones.envs.keepaway.world.physics import give
from stepstones.envs.keepaway.world.state import HOLDING, PASSING, RECEIVING, Game, Mind, ball_of

CHASERS = 2  # Takers who go for the ball. The others mark.
_FRESH_BALL = 5  # After more cycles than this without the ball, a keeper controls it first.


@inlined
def _note_possession(mind: Mind) -> None:
    """Reset a player's counts of the ball's turns and of its own, since it has the ball."""
    mind.bends = 0
    mind.steady = 2
    mind.spins = 0


@helper
def _play_taker(game: Game, index: int) -> None:
    """Give a taker its command: hold the ball, mark a keeper, watch a teammate or intercept."""
    taker, mind, ball = game.bodies[index], game.minds[index], ball_of(game)
    leader = nearest_taker(game, ball.position)
    leader_gap = game.bodies[leader].position - ball.position
    forecast = forecast_of(game, mind)
    if leader == index and within(leader_gap, REACH):
        _note_possession(mind)
        hold(game, index)
    elif takers_nearer(game, index) >= CHASERS:
        marked = most_open_keeper(game, fastest_keeper(game, forecast, index))
        give(game, taker, mark(game, index, marked))
    elif within(leader_gap, REACH) and squared(leader_gap) > squared(
        game.bodies[nearest_keeper(game, ball.position)].position - ball.position
    ):
        give(game, taker, face(pose_of(taker), ball.position + ball.velocity))
    else:
        give(game, taker, intercept(game, index, forecast))


@helper
def _play_on_ball(game: Game, index: int) -> None:
    """Go on controlling or passing the ball, or else mark the keeper as `undecided`."""
    keeper, mind = game.bodies[index], game.minds[index]
    cycles_since = game.cycles - mind.intent_at
    mind.intent_at = game.cycles
    if cycles_since == 1 and mind.intent == RECEIVING:
        trap(game, keeper)
        mind.intent = HOLDING
    elif cycles_since == 1 and mind.intent == PASSING:
        pass_to(game, keeper, game.bodies[mind.receiver])
        game.tally.ball_touches += 1
    elif cycles_since > _FRESH_BALL:
        hold(game, index)
        mind.intent = RECEIVING
    else:
        mind.undecided = True


@helper
def _play_keeper(game: Game, index: int) -> None:
    """Give a keeper its command: play the ball, intercept it if fastest, or else get open."""
    keeper, mind = game.bodies[index], game.minds[index]
    on_ball = within(ball_of(game).position - keeper.position, REACH)
    if on_ball:
        _note_possession(mind)
        _play_on_ball(game, index)
    forecast = forecast_of(game, mind)
    fastest = fastest_keeper(game, forecast, index)
    if fastest == index:
        # A keeper on the ball drops this command, but remembers having planned it.
        command = intercept(game, index, forecast)
        if not on_ball:
            give(game, keeper, command)
    elif not on_ball:
        mind.spins = 0
        spot = open_spot(game, index, next_pass_origin(game, mind, forecast, fastest))
        give(game, keeper, get_open(game, index, spot))


@inlined
def first_undecided(game: Game) -> int:
    """Return the first keeper who is waiting for the policy's action, or `NOBODY`."""
    for index in range(game.keepers):
        if game.minds[index].undecided:
            return index
    return NOBODY


@varying
def choose_commands(game: Game) -> None:
    """Have all players choose on the same state. Keepers who need the policy stay `undecided`."""
    bent = track_ball(game)
    for index in range(game.players):
        note_ball(game.minds[index], bent)
        if index < game.keepers:
            _play_keeper(game, index)
        else:
            _play_taker(game, index)


@varying
def decide(game: Game, index: int, action: int) -> None:
    """Apply an undecided keeper's action: 0 holds, and k passes to its k-th nearest teammate."""
    mind = game.minds[index]
    mind.undecided = False
    game.tally.ball_touches += 1
    if action == 0:
        mind.intent = HOLDING
        hold(game, index)
    else:
        rank_players(game, index)
        mind.intent, mind.receiver = PASSING, game.ranking[action]
        tally_pass(game, index, mind.receiver)
        pass_to(game, game.bodies[index], game.bodies[mind.receiver])
