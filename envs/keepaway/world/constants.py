"""Constants that several parts of the simulation share, in metres and cycles.

Here and in the other modules of the simulation, a number is that of the simulator behind
Breytenbach's 2024 thesis unless it is marked as ours. In the modules named `robocup`, it is that of
RoboCup soccer server 15.6.0 and of Stone, Sutton and Kuhlmann's players. These here hold for both.
"""

CYCLES_PER_SECOND = 10
STANDARD_FIELD = 20.0  # The side of the square field, whose centre is the origin.
PITCH_END = 52.5  # Half the length of the soccer pitch around the field,
PITCH_SIDE = 34.0  # and half its width.

PLAYER_RADIUS = 0.3
PLAYER_DECAY = 0.4  # The share of its velocity that a player keeps from one cycle to the next.
PLAYER_TOP_SPEED = 1.05

BALL_RADIUS = 0.085
BALL_DECAY = 0.94
BALL_TOP_SPEED = 3.0
BALL_TOP_ACCELERATION = 2.7

CONTACT = PLAYER_RADIUS + BALL_RADIUS  # Between the centres of a player and a ball that touch.
KICK_MARGIN = 0.7
REACH = CONTACT + KICK_MARGIN  # A player can kick a ball whose centre is nearer than this.
FULL_POWER = 100.0

SAFE_DISTANCE = 5.0  # The hand-coded policies hold the ball while no taker is this near.
DEGREES_A_METRE = 4.0  # In the benchmark's score of a teammate,
OPEN_SCORE = 90.0  # which must be above this for a pass.

NEVER = 100  # The forecast, in cycles, for what cannot be reached.
NOBODY = -1

MAX_TEAM = 11  # Ours.

GRID_SIDE = 20  # Cells along each side of the bird's-eye view.
GRID_CELLS = GRID_SIDE * GRID_SIDE
LONGEST_DISTANCE = 2.0  # Ours: in sides of the field. Players may leave it, so distances are cut.

# What a player adds to its own cell of the bird's-eye view.
OBSERVER_VALUE = 1.0
TEAMMATE_VALUE = 0.5
TAKER_VALUE = -1.0

# Ours: how an episode stands, as an index into OUTCOMES.
PLAYING, TAKEN, OUT, TIMEOUT = range(4)
OUTCOMES = (None, "taken", "out", "timeout")
