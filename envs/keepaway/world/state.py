"""The whole state of one game, as a NumPy record.

A record is faster than separate arrays: compiled code passes it as a bare pointer, but counts
references to every array argument. The classes here only declare the records' fields and types, and
are never instantiated. Points and vectors are complex numbers x + iy, in metres and in metres a
cycle. A heading is a vector of length 1.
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
LONG_AGO = -1000  # The cycle recorded for something that has not happened in this episode.

# Values of `Mind.intent`.
HOLDING, RECEIVING, PASSING = range(3)


class Figure:
    """The position, velocity and heading of a player or the ball, whether true or believed."""

    position: complex
    velocity: complex
    heading: complex


class Body(Figure):
    """The true physical state of a player or the ball."""

    acceleration: complex  # What this cycle's commands add at the next move.
    next_heading: complex
    collided: bool
    proposal_sum: complex  # The sum of the positions that this round's collisions propose for it.
    proposals: int  # The number of those positions.


class Mind:
    """A player's memory from one cycle to the next."""

    bends: int  # Cycles in a row in which the ball changed direction.
    steady: int  # Cycles in a row in which it did not.
    spins: int  # Turns in a row while intercepting.
    ball_before_spins: complex  # Where the ball was before those turns.
    meeting_point: complex  # Where it last planned to meet the ball.
    planned_at: int  # The cycle in which it made that plan.
    intent: int  # What it last did with the ball: `HOLDING`, `RECEIVING` or `PASSING`.
    intent_at: int  # The cycle in which it did that.
    receiver: int  # Its pass's receiver: an index or, under RoboCup rules, a rank by distance.
    undecided: bool  # Whether this cycle's command waits for the policy.


class Tally:
    """The running totals from which an episode's measures are computed."""

    passes: int
    ball_touches: int
    dispersion: float
    ball_distance: float
    distance_travelled: float
    pass_length: float
    pass_opening: float
    passes_chosen: int
    possessor: int  # The last keeper to have had the ball.
    # Where the keepers were one cycle ago.
    keeper_positions: Annotated[NDArray[np.complex128], np.complex128, MAX_TEAM]


class Scene:
    """The state that skills and observations read: the true game, or one player's beliefs."""

    keepers: int
    players: int
    half_side: float  # Half the side of the field.
    cycles: int  # The cycles played in this episode.
    bodies: Sequence[Figure]  # Keepers, takers, then the ball.

    # Scratch buffers, so that a cycle allocates nothing.
    ranking: Annotated[NDArray[np.int64], np.int64, 2 * MAX_TEAM]
    ranked_distances: Annotated[NDArray[np.float64], np.float64, 2 * MAX_TEAM]
    crowding: Annotated[NDArray[np.float32], np.float32, SPOT_SLOTS]
    spot_slots: int  # `SPOT_SLOTS` as a variable, which stops LLVM from unrolling a loop.


class Game(Scene):
    """One game's settings and the state of its current episode."""

    rules: Rules
    max_cycles: int
    birds_eye: bool

    next_seed: np.uint64  # The seed of the episode that the next restart begins.
    random_state: np.uint64
    rewarded_cycles: int  # The cycles that rewards have covered so far.
    take_count: int  # Cycles with the ball in a taker's reach, since keepers alone had it.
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
    """Return the NumPy dtype for one of these record classes, or for a field's annotation."""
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
    """Return the ball, which follows the players in `scene.bodies`."""
    return scene.bodies[scene.players]


@varying
def scene_of(game: Game, index: int) -> Scene:
    """Return the scene that player `index` acts on. Under thesis rules it is the true game."""
    return game


@varying
def technique_of(player: Figure) -> Technique:
    """Return the parameters of a player's skills. The type of its record selects the rule set."""
    return THESIS_TECHNIQUE


@inlined
def extend_trail(game: Game) -> None:
    """Add the ball's position to its trail."""
    for age in range(TRAIL_LENGTH - 1, 0, -1):
        game.ball_trail[age] = game.ball_trail[age - 1]
    game.ball_trail[0] = ball_of(game).position
    game.trail_length = min(game.trail_length + 1, TRAIL_LENGTH)
