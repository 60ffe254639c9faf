"""The names and indices of a team observation's entries. `docs/team.md` explains each."""

from stepstones.envs.keepaway.players.positioning import SPOT_COUNT

TEAMS = ("keepers", "takers")

SITUATION = (
    "has_ball",
    "passing_to",
    "is_lost",
    "is_blind",
    "is_due",
    "teammates_nearer",
    "ball_distance",
    "was_chasing",
)
HAS_BALL, PASSING_TO, IS_LOST, IS_BLIND, IS_DUE, NEARER, BALL_DISTANCE, WAS_CHASING = range(8)

# The rows of the `points` block. Each has 25 values, one for each point that a player can run to.
POINT_ROWS = (
    "crowding",
    "blocked",
    "opening",
    "own_distance",
    "passer_distance",
    "keeper_distance",
    "taker_distance",
    "was_chosen",
)
CROWDING, BLOCKED, OPENING, FROM_SELF, FROM_PASSER, FROM_KEEPER, FROM_TAKER, WAS_CHOSEN = range(8)

# The rows of a taker's `marks` block. Each has one value for each keeper.
MARK_ROWS = ("blockers", "own_distance", "ball_distance", "was_chosen")

# The indices at which the `points` block and the `self` block start.
POINTS_AT = len(SITUATION)
SELF_AT = POINTS_AT + len(POINT_ROWS) * SPOT_COUNT


def other_team(team: str) -> str:
    """Return "takers" for "keepers", and the reverse."""
    return TEAMS[team == "keepers"]
