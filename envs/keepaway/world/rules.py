"""The rule sets, as data.

The functions in which they differ are marked `varying`, and are the thesis's where they are
defined. The modules named `robocup` have the benchmark's own.
"""

import math
from typing import NamedTuple

from stepstones.envs.keepaway.world.constants import CONTACT, KICK_MARGIN, PITCH_END, REACH


class Rules(NamedTuple):
    """The numbers of the world and the referee. Compiled code reads the copy in `Game.rules`."""

    run_noise: float  # The largest random jolt to a running player, as a share of its speed.
    turn_noise: float  # The largest error of a turn, as a share of its angle.
    settling_cycles: int  # Cycles that a ball must roll straight before players trust its course.
    cycles_to_take: int = 5  # In how many a taker must have the ball within reach.
    ball_noise: float = 0.05  # As `run_noise`, for the ball.
    kick_noise: float = 0.001  # The same for the easiest kick, per unit of power.


RULES = {
    "thesis": Rules(run_noise=0.0, turn_noise=0.0, settling_cycles=4),
    "strict": Rules(run_noise=0.1, turn_noise=0.1, settling_cycles=0),  # Ours.
    "robocup": Rules(run_noise=0.1, turn_noise=0.1, settling_cycles=0, cycles_to_take=4),
}


class Technique(NamedTuple):
    """The numbers of the players' skills, which are compiled in: see `state.technique_of`."""

    dash_rate: float  # The acceleration that a player expects from one unit of dash power.
    top_dash: float  # And from full power.
    straight_slope: float  # The tangent of an error of course that is never worth a turn.
    lunge_radius: float  # How far from the ball a receiver likes to end its last dash.
    open_tolerance: float  # The error of course, in radians, of a keeper who is getting open.
    pass_arrival_speed: float
    taker_goal: float  # The x of the goal that a taker at ease faces, as that taker sees it.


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
    straight_slope=1e-12,  # None, yet a target dead astern is not taken for one dead ahead.
    lunge_radius=CONTACT + KICK_MARGIN / 6.0,
    open_tolerance=math.radians(7),
    pass_arrival_speed=1.2,
    taker_goal=PITCH_END,
)
