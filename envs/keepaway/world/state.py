"""The whole state of one game, as a NumPy record.

Compiled code passes a record as a bare pointer, whereas it counts references to every array
argument. The classes here give the records' fields and types, and are never instantiated. Points
and vectors are complex numbers x + iy, and a heading is a vector of length 1.
"""

import inspect
from collections.abc import Sequence
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.jit import inlined
from stepstones.envs.compiled.varying import varying
from stepstones.envs.keepaway.world.constants import MAX_TEAM
from stepstones.envs.keepaway.world.rules import THESIS_TECHNIQUE, Rules, Technique

TRAIL_LENGTH = 5
SPOT_SLOTS = 32  # The 25 spots that keepers run to, padded to whole SIMD registers.
LONG_AGO = -1000  # A time on the clock.

# Values of `Mind.intent`.
HOLDING, RECEIVING, PASSING = range(3)


class Figure:
    """A player or the ball, as it is or as somebody believes it to be."""

    position: complex
    velocity: complex
    heading: complex


class Body(Figure):
    """A player or the ball, as it is."""

    acceleration: complex  # What this cycle's commands add at the next move.
    next_heading: complex
    collided: bool
    proposal_sum: complex  # Of the places where this round's collisions would put it.
    proposals: int


class Mind:
    """What a player remembers."""

    bends: int  # Cycles in a row in which the ball changed direction.
    steady: int  # Cycles in a row in which it did not.
    spins: int  # Turns in a row while intercepting.
    ball_before_spins: complex
    meeting_point: complex  # Where it last planned to meet the ball,
    planned_at: int  # and when.
    intent: int  # What a keeper last set out to do with the ball,
    intent_at: int  # when,
    receiver: int  # and to whom, if it was to pass: a player, or under RoboCup rules a rank.
    undecided: bool  # Whether this cycle's command waits for the policy.


class Tally:
    """Running totals behind the measures."""

    passes: int
    ball_touches: int
    dispersion: float
    ball_distance: float
    distance_travelled: float
    pass_length: float
    pass_opening: float
    passes_chosen: int
    possessor: int  # The last keeper to have had the ball.
    keeper_positions: Annotated[NDArray[np.complex128], np.complex128, MAX_TEAM]  # A cycle ago.


class Scene:
    """All that skills and observations go by: a game itself, or one player's beliefs about it."""

    keepers: int
    players: int
    half_side: float
    cycles: int
    bodies: Sequence[Figure]  # Keepers, takers, then the ball.

    # Working space, so that a cycle allocates nothing.
    ranking: Annotated[NDArray[np.int64], np.int64, 2 * MAX_TEAM]
    ranked_distances: Annotated[NDArray[np.float64], np.float64, 2 * MAX_TEAM]
    crowding: Annotated[NDArray[np.float32], np.float32, SPOT_SLOTS]
    spot_slots: int  # `SPOT_SLOTS`, for a loop that LLVM would unroll if it knew the count.


class Game(Scene):
    """One game: its settings, then the episode in progress."""

    rules: Rules
    max_cycles: int
    birds_eye: bool

    next_seed: np.uint64  # Of the episode that the next restart begins.
    random_state: np.uint64
    rewarded_cycles: int
    take_count: int
    outcome: int
    commands_chosen: bool
    on_ball: int  # The keeper who is to decide, or at the end the one nearest the ball.
    ball_direction: complex
    ball_trail: Annotated[NDArray[np.complex128], np.complex128, TRAIL_LENGTH]  # Newest first.
    trail_length: int
    tally: Tally
    bodies: Annotated[Sequence[Body], Body, 2 * MAX_TEAM + 1]
    minds: Annotated[Sequence[Mind], Mind, 2 * MAX_TEAM]


def dtype_of(hint: Any) -> np.dtype[Any]:
    """The dtype of a record's class, or of the annotation of a field."""
    if get_origin(hint) is Annotated:
        _, element, count = get_args(hint)
        return np.dtype((dtype_of(element), (count,)))
    if fields := get_type_hints(hint, include_extras=True):
        # Inherited fields come last: numba takes a record that starts as another does for that one.
        annotations = map(inspect.get_annotations, hint.__mro__)
        names = dict.fromkeys(name for of_class in annotations for name in of_class)
        return np.dtype([(name, dtype_of(fields[name])) for name in names], align=True)
    scalar: np.dtype[Any] = np.dtype(hint)
    return scalar


GAME_DTYPE = dtype_of(Game)


@inlined
def ball_of(scene: Scene) -> Any:
    """The last of its `bodies`."""
    return scene.bodies[scene.players]


@varying
def scene_of(game: Game, index: int) -> Scene:
    """What a player knows. The thesis's players know everything."""
    return game


@varying
def technique_of(player: Figure) -> Technique:
    return THESIS_TECHNIQUE


@inlined
def extend_trail(game: Game) -> None:
    """Add the ball's position to its trail."""
    for age in range(TRAIL_LENGTH - 1, 0, -1):
        game.ball_trail[age] = game.ball_trail[age - 1]
    game.ball_trail[0] = ball_of(game).position
    game.trail_length = min(game.trail_length + 1, TRAIL_LENGTH)
