"""The rule sets, as data. Compiled code reads a game's own copy, in `Game.rules`."""

from typing import NamedTuple


class Rules(NamedTuple):
    """The numbers in which one rule set differs from another."""

    run_noise: float  # The largest random jolt to a running player, as a share of its speed.
    turn_noise: float  # The largest error of a turn, as a share of its angle.
    settling_cycles: int  # Cycles that a ball must roll straight before players trust its course.


RULES = {
    "thesis": Rules(run_noise=0.0, turn_noise=0.0, settling_cycles=4),
    "strict": Rules(run_noise=0.1, turn_noise=0.1, settling_cycles=0),  # Ours.
}
