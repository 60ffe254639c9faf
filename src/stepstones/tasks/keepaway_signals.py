"""Names and descriptions of a Keep-away network's inputs and outputs, for reports.

`of_holder` and `of_team_player` each return two dicts from a short name to a sentence: one in the
order of the observation's entries, and one in the order of the actions.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepstones.envs.keepaway.team.settings import TeamSettings

Signals = tuple[dict[str, str], dict[str, str]]

ROLES = (
    "The number on a keeper, from 0, stays with that player. K1, K2 and so on are roles, which "
    "change hands: K1 is whoever has the ball, and the other keepers and the takers, T1, T2 and so "
    "on, count outward from there."
)
_SITUATION = {
    "has_ball": "1 if the player is on the ball.",
    "passing_to": "During a pass, the receiver's rank over the number of teammates.",
    "is_lost": "1 if the player has yet to see the ball.",
    "is_blind": "1 in a cycle in which the player sees nothing.",
    "is_due": "1 if a scripted player would go for the ball.",
    "teammates_nearer": "The share of its team that is nearer to the ball.",
    "ball_distance": "How far away the ball is.",
    "was_chasing": "1 if the player chased or held the ball in the last cycle.",
}
_POINTS = {
    "crowding": "How near the other players are to {}.",
    "blocked": "1 if a taker is in the way of a pass to {}.",
    "opening": "The sine of half the least angle, at the passer, between {} and a taker.",
    "own_distance": "The distance from the player to {}.",
    "passer_distance": "The distance from the passer to {}.",
    "keeper_distance": "The distance from the nearest other keeper to {}.",
    "taker_distance": "The distance from the nearest other taker to {}.",
    "was_chosen": "1 if the player ran to {} in the last cycle.",
}
_MARKS = {
    "blockers": "The share of takers who block a pass to {}.",
    "own_distance": "The distance from the player to {}.",
    "ball_distance": "The distance from the ball to {}.",
    "was_chosen": "1 if the player marked {} in the last cycle.",
}
_BLOCKS = {
    "self": "the player's position, velocity and heading",
    "ball": "the ball's position and velocity",
    "passer": "the place that the next pass is expected from",
    "teammates": "the teammates' positions and velocities, the nearest first",
    "opponents": "the opponents' positions and velocities, by their numbers",
}


def of_holder(keepers: int, takers: int) -> Signals:
    """Return the benchmark's state variables, and the choices of the keeper on the ball."""
    mates = {f"K{rank + 1}": f"the {_nth(rank)} teammate" for rank in range(1, keepers)}
    others = mates | {f"T{rank}": f"the {_nth(rank)} taker" for rank in range(1, takers + 1)}
    holder = "the keeper on the ball"
    inputs = {
        f"{name} to centre": f"The distance from {who} to the field's centre."
        for name, who in {"K1": holder, **others}.items()
    }
    for names, name, meaning in (
        (others, "K1 to {}", f"The distance from {holder} to {{}}."),
        (mates, "{} to a taker", "The distance from {} to the taker nearest to it."),
        (mates, "{} opening", f"The smallest angle, at {holder}, between {{}} and a taker."),
    ):
        inputs |= {name.format(role): meaning.format(who) for role, who in names.items()}
    outputs = {"hold": "The preference for holding the ball for a cycle. The highest wins."}
    for role, who in mates.items():
        outputs[f"pass to {role}"] = f"The preference for a pass to {who}."
    return inputs, outputs


def of_team_player(game: "TeamSettings", team: str) -> Signals:
    """Return what a player of that team observes in team play, and the skills that it has."""
    from stepstones.envs.keepaway.team import layout

    features, on_ball = of_holder(game.keepers, game.takers)
    actions = game.actions(team)
    points = [f"point {index}" for index in range(actions["run"].stop - actions["run"].start)]
    keepers = [f"keeper {index}" for index in range(game.keepers)]
    blocks = {
        "situation": {name.replace("_", " "): _SITUATION[name] for name in layout.SITUATION},
        "points": _rows({row: _POINTS[row] for row in layout.POINT_ROWS}, points),
        "marks": _rows({row: _MARKS[row] for row in layout.MARK_ROWS}, keepers),
        "features": features,
    }
    inputs: dict[str, str] = {}
    for block, place in game.blocks(team).items():
        inputs |= blocks.get(block) or {
            f"{block} {index}": f"Entry {index} of {_BLOCKS[block]}, each as x and y."
            for index in range(place.stop - place.start)
        }
    outputs = on_ball if team == "keepers" else {"hold": on_ball["hold"]}
    outputs["chase"] = "The preference for going for the ball."
    outputs |= {f"run to {p}": f"The preference for running to {p} of 25." for p in points}
    if team == "takers":
        outputs |= {f"mark {who}": f"The preference for marking {who}." for who in keepers}
    return inputs, outputs


def _rows(meanings: dict[str, str], subjects: list[str]) -> dict[str, str]:
    return {
        f"{subject}: {row.replace('_', ' ')}": meaning.format(subject)
        for row, meaning in meanings.items()
        for subject in subjects
    }


def _nth(rank: int) -> str:
    ending = "th" if rank in (11, 12, 13) else {2: "nd", 3: "rd"}.get(rank % 10, "th")
    return "nearest" if rank == 1 else f"{rank}{ending} nearest"
