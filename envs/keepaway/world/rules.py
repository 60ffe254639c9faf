"""The numbers in which the rule sets differ.

A function in which they differ is marked `varying`, and its default body is the thesis's. The
modules named `robocup` register the benchmark's bodies.
"""

import math
from typing import NamedTuple

from stepstones.envs.keepaway.world.constants import CONTACT, KICK_MARGIN, PITCH_END, REACH


class Rules(NamedTuple):
    """A rule set's physics and refereeing. Compiled code reads the copy in `Game.rules`."""

    run_noise: float  # The largest noise added to a player's velocity, as a share of its speed.
    turn_noise: float  # The largest error of a turn, as a share of its angle.
    settling_cycles: int  # Cycles that a ball must roll straight before players trust its course.
    cycles_to_take: int = 5  # Cycles that takers must have the ball within reach to win it.
    ball_noise: float = 0.05  # As `run_noise`, for the ball.
    kick_noise: float = 0.001  # The largest noise of the easiest kick, per unit of power.


RULES = {
    "thesis": Rules(run_noise=0.0, turn_noise=0.0, settling_cycles=4),
    "strict": Rules(run_noise=0.1, turn_noise=0.1, settling_cycles=0),  # Ours.
    "robocup": Rules(run_noise=0.1, turn_noise=0.1, settling_cycles=0, cycles_to_take=4),
}


class Technique(NamedTuple):
    """The parameters of the players' skills. `state.technique_of` compiles them in as constants."""

    dash_rate: float  # The acceleration that a player expects from one unit of dash power.
    top_dash: float  # The acceleration that it expects from a dash at full power.
    straight_slope: float  # The tangent of the largest heading error that needs no turn.
    lunge_radius: float  # How far from the ball a receiver likes to end its last dash.
    open_tolerance: float  # The heading error, in radians, that a keeper accepts to get open.
    pass_arrival_speed: float  # In metres a cycle.
    taker_goal: float  # The x of the goal that a taker faces with the ball, in its coordinates.


THESIS_TECHNIQUE = Technique(
    dash_rate=0.06,
    top_dash=6.0,
    straight_slope=math.tan(math.radians(7)),
    lunge_radius=REACH / 6.0,
    open_tolerance=math.radians(15),
    pass_arrival_speed=1.6,
    taker_goal=-PITCH_END,
)
ROBOCUP_TECHNIQUE = Technique(
    dash_rate=0.006,
    top_dash=0.6,
    straight_slope=1e-12,  # Just above 0, so that a target straight behind still needs a turn.
    lunge_radius=CONTACT + KICK_MARGIN / 6.0,
    open_tolerance=math.radians(7),
    pass_arrival_speed=1.2,
    taker_goal=PITCH_END,
)
