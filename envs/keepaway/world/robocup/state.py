"""The record of a game under RoboCup rules, in which each player acts on its own beliefs.

Beliefs are in the player's own coordinates. A keeper's are the field's, and a taker's are the
field's rotated by 180°.
"""

from collections.abc import Sequence
from typing import Annotated

from stepstones.envs.compiled.jit import inlined
from stepstones.envs.compiled.varying import instead_of
from stepstones.envs.keepaway.world.constants import MAX_TEAM
from stepstones.envs.keepaway.world.rules import ROBOCUP_TECHNIQUE, Technique
from stepstones.envs.keepaway.world.state import (
    Figure,
    Game,
    Scene,
    dtype_of,
    scene_of,
    technique_of,
)

UNKNOWN = -2  # Stands for a cached player index that has not been computed yet.


class Sighting(Figure):
    """A player or the ball, as one player believes it to be."""

    seen_position: complex  # These two are from the last cycle that was not blind.
    seen_velocity: complex


class Message:
    """A player's latest command: what the server is told, and what the player expects of it."""

    kind: int  # `DASH`, `TURN` or `KICK`.
    power: int  # The power of a dash or a kick, from -100 to 100.
    degrees: int  # A turn's moment, or a kick's angle from the heading.
    acceleration: float  # These two are the `Command` behind a dash or a turn.
    heading: complex
    ball_velocity: complex  # The velocity that the player expects its kick to give the ball.
    ball_position: complex  # Where it expects the ball one cycle after the kick.
    calls_out: bool  # Whether it calls these two out, as it does if the ball will leave it.
    struck: bool  # Whether it was a kick, and the ball was truly within reach.


class Beliefs(Scene):
    """One player's beliefs about the game, with its latest choice and command."""

    owner: int  # The index of the player who has these beliefs.
    phase: int  # It is blind when this plus the cycle is a multiple of 3.
    blind: bool
    fastest_teammate: int  # Who is fastest to the ball in each team, or `UNKNOWN`.
    fastest_opponent: int
    role: int  # These two are its latest `Choice`.
    target: int
    message: Message
    bodies: Annotated[Sequence[Sighting], Sighting, 2 * MAX_TEAM + 1]


class RoboCupGame(Game):
    """A `Game` with each player's beliefs, and the referee's timer for a stuck ball."""

    sight: bool  # If False, beliefs are exact.
    anchor: complex  # A place that the ball has stayed near.
    cycles_at_anchor: int  # For how many cycles it has stayed there.
    beliefs: Annotated[Sequence[Beliefs], Beliefs, 2 * MAX_TEAM]


SIGHTING_DTYPE = dtype_of(Sighting)
BELIEFS_DTYPE = dtype_of(Beliefs)
ROBOCUP_DTYPE = dtype_of(RoboCupGame)


@instead_of(scene_of, ROBOCUP_DTYPE)
def _own_beliefs(game: RoboCupGame, index: int) -> Scene:
    return game.beliefs[index]


@instead_of(technique_of, SIGHTING_DTYPE)
def _technique(player: Figure) -> Technique:
    return ROBOCUP_TECHNIQUE


@inlined
def teammates_of(beliefs: Beliefs) -> tuple[int, int]:
    """Return the start and stop of the player indices of the owner's team, the owner included."""
    is_keeper = beliefs.owner < beliefs.keepers
    return (0 if is_keeper else beliefs.keepers), (
        beliefs.keepers if is_keeper else beliefs.players
    )


@inlined
def opponents_of(beliefs: Beliefs) -> tuple[int, int]:
    """Return the start and stop of the player indices of the owner's opponents."""
    is_keeper = beliefs.owner < beliefs.keepers
    return (beliefs.keepers if is_keeper else 0), (
        beliefs.players if is_keeper else beliefs.keepers
    )
