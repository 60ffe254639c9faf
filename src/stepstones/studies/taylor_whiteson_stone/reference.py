"""Sarsa's results on RoboCup soccer server 15.6.0, and the study's shared constants."""

from typing import NamedTuple

from stepstones.envs.keepaway.world.constants import CYCLES_PER_SECOND

SARSA = "sarsa"
CYCLES_AN_HOUR = 3600 * CYCLES_PER_SECOND


class Block(NamedTuple):
    """The results of a range of consecutive episodes, which are numbered from 1."""

    first: int
    last: int
    hours: float  # The simulated hours of learning at the end of the block.
    hold_time: float  # The mean in seconds, exploration included.
    out: float  # The share of episodes that ended with the ball out.


SERVER_GAME = ("keepaway_3v2", 20)
# One run of Stone, Sutton and Kuhlmann's players with their Sarsa learner, in that game.
SERVER_SARSA = (
    Block(1, 200, 0.3, 5.3, 0.31),
    Block(201, 500, 0.8, 5.7, 0.17),
    Block(501, 1000, 1.7, 7.0, 0.17),
    Block(1001, 2000, 4.5, 9.8, 0.31),
    Block(2001, 3000, 8.0, 12.6, 0.34),
    Block(3001, 4000, 11.7, 13.3, 0.41),
    Block(4001, 5000, 15.5, 13.9, 0.38),
    Block(5001, 6000, 19.5, 14.3, 0.38),
    Block(6001, 7000, 23.4, 14.2, 0.38),
    Block(7001, 8000, 27.6, 15.2, 0.39),
)
