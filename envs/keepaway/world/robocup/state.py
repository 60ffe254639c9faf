"""The record of a game under RoboCup rules, in which each player goes by its own beliefs.

Beliefs are in the player's own frame. A keeper's is the field's, and a taker's is turned by 180°.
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

UNKNOWN = -2  # In place of a player or `NOBODY`: the question has not been asked.


class Sighting(Figure):
    """A player or the ball, as one player believes it to be."""

    seen_position: complex  # In the last cycle that was not blind.
    seen_velocity: complex


class Message:
    """A player's latest command: what the server is told, and what the player expects of it."""

    kind: int  # `DASH`, `TURN` or `KICK`.
    power: int  # Of a dash or a kick, from -100 to 100.
    degrees: int  # A turn's moment, or a kick's angle from the heading.
    acceleration: float  # These two are the `Command` behind a dash or a turn.
    heading: complex
    ball_velocity: complex  # That a kick should give.
    ball_position: complex  # Where that should take the ball in one cycle.
    calls_out: bool  # Whether it tells its teammates so, as the ball should leave it.
    struck: bool  # Whether it was a kick, and the ball was truly within reach.


class Beliefs(Scene):
    """One player's picture of the game, and what it does about it."""

    owner: int
    phase: int  # It is blind when this plus the cycle is a multiple of 3.
    blind: bool
    fastest_teammate: int  # To the ball, itself included. Either may be `UNKNOWN`.
    fastest_opponent: int
    role: int  # These two are its latest `Choice`.
    target: int
    message: Message
    bodies: Annotated[Sequence[Sighting], Sighting, 2 * MAX_TEAM + 1]


class RoboCupGame(Game):
    """A game, with the referee's watch on the ball and each player's beliefs."""

    sight: bool  # Without it, beliefs are the truth.
    anchor: complex  # The ball has stayed near here
    cycles_at_anchor: int  # for this long.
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
    """The start and stop of the indices of the owner's team."""
    is_keeper = beliefs.owner < beliefs.keepers
    return (0 if is_keeper else beliefs.keepers), (
        beliefs.keepers if is_keeper else beliefs.players
    )


@inlined
def opponents_of(beliefs: Beliefs) -> tuple[int, int]:
    """The same for the other team."""
    is_keeper = beliefs.owner < beliefs.keepers
    return (beliefs.keepers if is_keeper else 0), (
        beliefs.players if is_keeper else beliefs.keepers
    )
