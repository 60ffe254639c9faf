"""Constants that several parts of the simulation share. Lengths are in metres, times in cycles.

Throughout the simulation, a number comes from the simulator behind Breytenbach's 2024 thesis unless
it is marked as ours. In the modules named `robocup`, it comes from RoboCup soccer server 15.6.0 and
from Stone, Sutton and Kuhlmann's players. The numbers in this module are the same in both.
"""

CYCLES_PER_SECOND = 10
STANDARD_FIELD = 20.0  # The side of the square field, whose centre is the origin.
PITCH_END = 52.5  # Half the length of the soccer pitch that surrounds the field.
PITCH_SIDE = 34.0  # Half the width of that pitch.

PLAYER_RADIUS = 0.3
PLAYER_DECAY = 0.4  # The share of its velocity that a player keeps from one cycle to the next.
PLAYER_TOP_SPEED = 1.05

BALL_RADIUS = 0.085
BALL_DECAY = 0.94
BALL_TOP_SPEED = 3.0
BALL_TOP_ACCELERATION = 2.7

CONTACT = PLAYER_RADIUS + BALL_RADIUS  # The distance between centres when the two touch.
KICK_MARGIN = 0.7
REACH = CONTACT + KICK_MARGIN  # A player can kick a ball whose centre is nearer than this.
FULL_POWER = 100.0

SAFE_DISTANCE = 5.0  # The hand-coded policies hold the ball while no taker is this near.
DEGREES_A_METRE = 4.0  # In `hand_coded`'s score of a teammate, the weight of a metre of room.
OPEN_SCORE = 90.0  # `hand_coded` passes only to a teammate who scores more than this.

NEVER = 100  # The predicted time, in cycles, to a target that cannot be reached.
NOBODY = -1  # Stands for a player's index where there is no such player.

MAX_TEAM = 11  # Ours: the most players in a team.

GRID_SIDE = 20  # Cells along each side of the bird's-eye view.
GRID_CELLS = GRID_SIDE * GRID_SIDE
LONGEST_DISTANCE = 2.0  # Ours: observed distances are clipped to this many field sides.

# What a player adds to its own cell of the bird's-eye view.
OBSERVER_VALUE = 1.0
TEAMMATE_VALUE = 0.5
TAKER_VALUE = -1.0

# Ours: the values of `Game.outcome`, which are indices into `OUTCOMES`.
PLAYING, TAKEN, OUT, TIMEOUT = range(4)
OUTCOMES = (None, "taken", "out", "timeout")
