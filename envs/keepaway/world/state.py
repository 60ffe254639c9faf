"""The whole state of one game, as a NumPy record.

Compiled code passes a record as a bare pointer, whereas it counts references to every array
argument. The classes here give the records' fields and types, and are never instantiated. Points
and vectors are complex numbers x + iy, and a heading is a vector of length 1.
"""

from collections.abc import Sequence
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from stepstones.envs.compiled.jit import inlined
from stepstones.envs.keepaway.world.constants import MAX_TEAM
from stepstones.envs.keepaway.world.rules import Rules

TRAIL_LENGTH = 5
SPOT_SLOTS = 32  # The 25 spots that keepers run to, padded to whole SIMD registers.
LONG_AGO = -1000  # A time on the clock.

# Values of `Mind.intent`.
HOLDING, RECEIVING, PASSING = range(3)


class Body:
    """A player or the ball."""

    position: complex
    velocity: complex
    heading: complex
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
    receiver: int  # and to whom, if it was to pass.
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


class Game:
    """One game: its settings, then the episode in progress."""

    keepers: int
    players: int
    half_side: float
    rules: Rules
    max_cycles: int
    birds_eye: bool
    spot_slots: int  # `SPOT_SLOTS`, for a loop that LLVM would unroll if it knew the count.

    next_seed: np.uint64  # Of the episode that the next restart begins.
    random_state: np.uint64
    cycles: int
    rewarded_cycles: int
    take_count: int
    outcome: int
    commands_chosen: bool
    on_ball: int  # The keeper who is to decide, or at the end the one nearest the ball.
    ball_direction: complex
    ball_trail: Annotated[NDArray[np.complex128], np.complex128, TRAIL_LENGTH]  # Newest first.
    trail_length: int
    tally: Tally
    bodies: Annotated[Sequence[Body], Body, 2 * MAX_TEAM + 1]  # Keepers, takers, then the ball.
    minds: Annotated[Sequence[Mind], Mind, 2 * MAX_TEAM]

    # Working space, so that a cycle allocates nothing.
    ranking: Annotated[NDArray[np.int64], np.int64, 2 * MAX_TEAM]
    ranked_distances: Annotated[NDArray[np.float64], np.float64, 2 * MAX_TEAM]
    crowding: Annotated[NDArray[np.float32], np.float32, SPOT_SLOTS]


def _dtype(hint: Any) -> np.dtype[Any]:
    if get_origin(hint) is Annotated:
        _, element, count = get_args(hint)
        return np.dtype((_dtype(element), (count,)))
    if hint in (Body, Mind, Tally, Rules, Game):
        fields = get_type_hints(hint, include_extras=True)
        return np.dtype([(name, _dtype(field)) for name, field in fields.items()], align=True)
    scalar: np.dtype[Any] = np.dtype(hint)
    return scalar


GAME_DTYPE = _dtype(Game)


@inlined
def ball_of(game: Game) -> Body:
    return game.bodies[game.players]
