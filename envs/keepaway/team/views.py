"""Writes one player's observation in team play, from its beliefs and in its own coordinates.

The blocks are written in the order of `TeamSettings.blocks`.
"""

import math

import numpy as np

from stepstones.envs.compiled import lanes
from stepstones.envs.compiled.jit import helper, inlined
from stepstones.envs.keepaway.game.observations import Buffer
from stepstones.envs.keepaway.players.positioning import (
    SPOT_COUNT,
    SPOT_X,
    SPOT_Y,
    open_spot,
    single,
    takers_in_lane,
)
from stepstones.envs.keepaway.players.robocup.arrivals import (
    fastest_opponent,
    fastest_teammate,
    next_pass_origin,
)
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
)
from stepstones.envs.keepaway.players.robocup.skills import passers_place
from stepstones.envs.keepaway.players.roles import CHASERS
from stepstones.envs.keepaway.team import layout
from stepstones.envs.keepaway.team.choices import Mask, fixed_choice, write_features, write_mask
from stepstones.envs.keepaway.world.constants import (
    BALL_TOP_SPEED,
    LONGEST_DISTANCE,
    NOBODY,
    PLAYER_TOP_SPEED,
)
from stepstones.envs.keepaway.world.geometry import clipped, direction, length, scaled, squared
from stepstones.envs.keepaway.world.nearness import rank_players, takers_nearer
from stepstones.envs.keepaway.world.robocup.state import (
    UNKNOWN,
    Beliefs,
    RoboCupGame,
    opponents_of,
    teammates_of,
)
from stepstones.envs.keepaway.world.state import Figure, ball_of

_CROWDING_SCALE = 1 / 16  # A power of two, so that scaling never rounds two values to one.
_MOST_CROWDING = 1.99  # The cap for the least crowded point, below the others' cap of 2.
# Two overlapping groups of 16 lanes cover the 25 points.
_LANE_STARTS = (0, SPOT_COUNT - lanes.WIDTH)
_NUMBERS = np.arange(SPOT_COUNT, dtype=np.float32)


@inlined
def _put(view: Buffer, at: int, vector: complex, unit: float) -> int:
    """Write `vector / unit`, clipped, to `view[at]` and the next entry. Return the index after."""
    view[at] = clipped(vector.real / unit, -LONGEST_DISTANCE, LONGEST_DISTANCE)
    view[at + 1] = clipped(vector.imag / unit, -LONGEST_DISTANCE, LONGEST_DISTANCE)
    return at + 2


@inlined
def _put_figure(view: Buffer, at: int, figure: Figure, side: float, top_speed: float) -> int:
    """Write a body's position and velocity from `view[at]` on, and return the index after them."""
    return _put(view, _put(view, at, figure.position, side), figure.velocity, top_speed)


@inlined
def _distance(beliefs: Beliefs, offset: complex) -> float:
    """Return the length of `offset` in field sides, clipped to the observation's bound."""
    return min(length(offset) / (2.0 * beliefs.half_side), LONGEST_DISTANCE)


@inlined
def _keepers_outlook(beliefs: Beliefs, fixed: Choice) -> tuple[bool, complex]:
    """Return whether a scripted keeper would go for the ball, and where it expects the next pass.

    The second is the point that the pass will start from. This caches `beliefs.fastest_teammate`
    in the same cycles as the scripted keeper does, so that both play alike.
    """
    if fixed.role != STAND:
        return True, ball_of(beliefs).position
    if beliefs.fastest_teammate == UNKNOWN:
        beliefs.fastest_teammate = fastest_teammate(beliefs)
    fastest = beliefs.fastest_teammate
    return fastest == beliefs.owner, next_pass_origin(beliefs, fastest)


@inlined
def _takers_outlook(beliefs: Beliefs) -> tuple[bool, int]:
    """Return whether a scripted taker would chase, and the keeper it expects to get the ball."""
    is_due, passer = takers_nearer(beliefs, beliefs.owner) < CHASERS, beliefs.fastest_opponent
    if passer == UNKNOWN:
        passer = fastest_opponent(beliefs)
    if not is_due:
        beliefs.fastest_opponent = passer
    return is_due, passer


@inlined
def _write_situation(beliefs: Beliefs, fixed: Choice, is_due: bool, view: Buffer) -> None:
    """Write the `situation` block, except for `is_lost` and `is_blind`."""
    ball, (start, stop) = ball_of(beliefs).position, teammates_of(beliefs)
    offset, nearer = beliefs.bodies[beliefs.owner].position - ball, 0
    for other in range(start, stop):
        nearer += int(squared(beliefs.bodies[other].position - ball) < squared(offset))
    view[layout.HAS_BALL] = fixed.role != STAND
    view[layout.PASSING_TO] = fixed.target / (beliefs.keepers - 1) if fixed.role == PASS else 0.0
    view[layout.IS_DUE] = is_due
    view[layout.NEARER] = nearer / (stop - start)
    view[layout.BALL_DISTANCE] = _distance(beliefs, offset)
    view[layout.WAS_CHASING] = beliefs.role == CHASE or beliefs.role == HOLD


@inlined
def _squares(x: lanes.Lanes, y: lanes.Lanes, point: complex) -> lanes.Lanes:
    """Return the squared distance from `point` to the (x, y) of each lane."""
    other_x, other_y = single(point)
    return (x - other_x) * (x - other_x) + (y - other_y) * (y - other_y)


@inlined
def _in_sides(squares: lanes.Lanes) -> lanes.Lanes:
    """Return distances in field sides, clipped, from squared distances in half sides."""
    return lanes.minimum(lanes.square_root(squares) * 0.5, LONGEST_DISTANCE)


@inlined
def _store(view: Buffer, row: int, start: int, values: lanes.Lanes) -> None:
    """Write `values` to one of `layout.POINT_ROWS`, for the points from `start` on."""
    lanes.store(view, layout.POINTS_AT + row * SPOT_COUNT + start, values)


@helper
def _write_points(beliefs: Beliefs, passer: complex, view: Buffer) -> None:
    """Write the `points` block, for a pass that starts from the position `passer`."""
    least = open_spot(beliefs, beliefs.owner, passer)
    for spot in range(SPOT_COUNT):
        at, crowding = layout.POINTS_AT + spot, beliefs.crowding[spot]
        most = _MOST_CROWDING if spot == least else LONGEST_DISTANCE
        view[at + layout.CROWDING * SPOT_COUNT] = min(crowding * _CROWDING_SCALE, most)
        view[at + layout.BLOCKED * SPOT_COUNT] = crowding == math.inf
    shrink = 1.0 / beliefs.half_side
    passer, here = scaled(passer, shrink), scaled(beliefs.bodies[beliefs.owner].position, shrink)
    passer_x, passer_y = single(passer)
    chosen = beliefs.target if beliefs.role == GET_OPEN else NOBODY
    for start in _LANE_STARTS:
        x, y = lanes.load(SPOT_X, start), lanes.load(SPOT_Y, start)
        from_keeper = from_taker = lanes.spread(math.inf)
        along = lanes.spread(-math.inf)  # The pass's largest component towards any taker.
        for other in range(beliefs.players):
            place = scaled(beliefs.bodies[other].position, shrink)
            if other != beliefs.owner and other < beliefs.keepers:
                from_keeper = lanes.minimum(from_keeper, _squares(x, y, place))
            elif other != beliefs.owner:
                from_taker = lanes.minimum(from_taker, _squares(x, y, place))
                course_x, course_y = single(direction(place - passer))
                along = lanes.maximum(along, (x - passer_x) * course_x + (y - passer_y) * course_y)
        from_passer = _squares(x, y, passer)
        cosine = lanes.minimum(lanes.maximum(along / lanes.square_root(from_passer), -1.0), 1.0)
        _store(view, layout.OPENING, start, lanes.square_root(0.5 - cosine * 0.5))
        _store(view, layout.FROM_SELF, start, _in_sides(_squares(x, y, here)))
        _store(view, layout.FROM_PASSER, start, _in_sides(from_passer))
        _store(view, layout.FROM_KEEPER, start, _in_sides(from_keeper))
        _store(view, layout.FROM_TAKER, start, _in_sides(from_taker))
        is_chosen = lanes.absolute(lanes.load(_NUMBERS, start) - chosen) < 0.5
        _store(view, layout.WAS_CHOSEN, start, lanes.where(is_chosen, 1.0, 0.0))


@inlined
def _write_others(beliefs: Beliefs, at: int, view: Buffer) -> int:
    """Write the teammates, nearest first, then the opponents by index. Return the index after."""
    rank_players(beliefs, beliefs.owner)
    (start, stop), side = teammates_of(beliefs), 2.0 * beliefs.half_side
    for rank in range(start + 1, stop):
        at = _put_figure(view, at, beliefs.bodies[beliefs.ranking[rank]], side, PLAYER_TOP_SPEED)
    start, stop = opponents_of(beliefs)
    for other in range(start, stop):
        at = _put_figure(view, at, beliefs.bodies[other], side, PLAYER_TOP_SPEED)
    return at


@inlined
def _write_marks(beliefs: Beliefs, passer: int, at: int, view: Buffer) -> None:
    """Write a taker's `marks` block from `view[at]` on. `passer` is a keeper, or `NOBODY`."""
    origin, keepers = passers_place(beliefs, passer), beliefs.keepers
    here, ball = beliefs.bodies[beliefs.owner].position, ball_of(beliefs).position
    for keeper in range(keepers):
        place = beliefs.bodies[keeper].position
        view[at + keeper] = takers_in_lane(beliefs, origin, keeper) / (beliefs.players - keepers)
        view[at + keepers + keeper] = _distance(beliefs, place - here)
        view[at + 2 * keepers + keeper] = _distance(beliefs, place - ball)
        view[at + 3 * keepers + keeper] = beliefs.role == MARK and beliefs.target == keeper


@helper
def write_view(game: RoboCupGame, index: int, view: Buffer, mask: Mask) -> None:
    """Write the observation of player `index` to `view`, and its action mask to `mask`."""
    beliefs, side = game.beliefs[index], 2.0 * game.half_side
    fixed = fixed_choice(beliefs, game.minds[index])
    player, ball = beliefs.bodies[index], ball_of(beliefs)
    write_mask(beliefs, fixed, mask)
    for entry in range(len(view)):
        view[entry] = 0.0
    view[layout.IS_LOST], view[layout.IS_BLIND] = fixed.role == SEARCH, beliefs.blind
    at = _put_figure(view, layout.SELF_AT, player, side, PLAYER_TOP_SPEED)
    at = _put(view, at, player.heading, 1.0)
    if fixed.role == SEARCH:
        return
    passer = NOBODY
    if index < game.keepers:
        is_due, origin = _keepers_outlook(beliefs, fixed)
    else:
        is_due, passer = _takers_outlook(beliefs)
        origin = ball.position if passer == NOBODY else beliefs.bodies[passer].position
    _write_situation(beliefs, fixed, is_due, view)
    _write_points(beliefs, origin, view)
    at = _put(view, _put_figure(view, at, ball, side, BALL_TOP_SPEED), origin, side)
    at = _write_others(beliefs, at, view)
    if index >= game.keepers:
        _write_marks(beliefs, passer, at, view)
    elif fixed.role == DECIDE:
        write_features(game, index, view[at:])
