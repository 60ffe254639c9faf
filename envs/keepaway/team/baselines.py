"""Fixed policies for team play, to compare with.

Each function here makes a policy for one team, from an environment's `settings`, the team's name,
and a `seed` for any choice that it makes by chance. The policy takes observations of shape
(..., entries), and returns actions of shape (...). It goes by the observation alone, and ignores
an `info` after it, so it can also be an environment's `opponent`.

Example:
    ```python
    envs = keepaway_team_v0.vector_env(64, control="takers")
    policy = baselines.random(envs.settings, "takers", seed=0)
    observations, info = envs.reset(seed=0)
    envs.step({"takers": policy(observations["takers"])})
    ```
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stepstones.envs.keepaway.baselines import hand_coded
from stepstones.envs.keepaway.players.positioning import CENTRE_SPOT, SPOT_COUNT
from stepstones.envs.keepaway.team import layout, league_networks
from stepstones.envs.keepaway.team.settings import TeamSettings

__all__ = ["BASELINES", "Policy", "league", "random", "scripted", "still"]

Policy = Callable[..., Any]
Rows = NDArray[Any]


def _policy(
    settings: TeamSettings,
    team: str,
    on_ball: Callable[[Rows], Rows],
    off_ball: Callable[[Rows], Rows],
) -> Policy:
    """From a keeper's free choice on the ball, and anybody's off it, each for (rows, entries)."""
    (size,), chase = settings.observation_space(team).shape, settings.actions(team)["chase"].start

    def policy(observations: ArrayLike, info: object = None) -> Any:
        given = np.asarray(observations)
        if given.shape[-1:] != (size,):
            raise ValueError(
                f"observations of {team} must have shape (..., {size}), not {given.shape}"
            )
        rows = given.reshape(-1, size)
        passing_to = np.rint(rows[:, layout.PASSING_TO] * (settings.keepers - 1)).astype(np.int64)
        held = np.where(passing_to, passing_to, on_ball(rows)) if team == "keepers" else 0
        actions = np.where(rows[:, layout.HAS_BALL], held, off_ball(rows))
        return np.where(rows[:, layout.IS_LOST], chase, actions).reshape(given.shape[:-1])[()]

    return policy


@functools.lru_cache(maxsize=16)
def scripted(settings: TeamSettings, team: str, seed: int | None = None) -> Policy:
    """The RoboCup benchmark's players, with `hand_coded` on the ball."""
    blocks, actions, keepers = settings.blocks(team), settings.actions(team), settings.keepers
    decide = hand_coded(keepers=keepers, takers=settings.takers, field_size=settings.field_size)

    def run(rows: Rows) -> Rows:
        points = rows[:, blocks["points"]].reshape(len(rows), len(layout.POINT_ROWS), SPOT_COUNT)
        blocked = points[:, layout.BLOCKED] > 0
        spot = np.where(blocked, np.inf, points[:, layout.CROWDING]).argmin(axis=1)
        return np.where(blocked.all(axis=1), CENTRE_SPOT, spot) + int(actions["run"].start)

    def mark(rows: Rows) -> Rows:
        blockers = rows[:, blocks["marks"]][:, :keepers]
        return np.asarray(actions["mark"].stop - 1 - blockers[:, ::-1].argmin(axis=1))

    def off_ball(rows: Rows) -> Rows:
        otherwise = run(rows) if team == "keepers" else mark(rows)
        return np.where(rows[:, layout.IS_DUE], actions["chase"].start, otherwise)

    return _policy(settings, team, lambda rows: decide(rows[:, blocks["features"]]), off_ball)


def random(settings: TeamSettings, team: str, seed: int | None = None) -> Policy:
    """Choose evenly among the actions that the mask allows."""
    draw, chase = np.random.default_rng(seed).integers, settings.actions(team)["chase"].start
    count = settings.action_space(team).n
    return _policy(
        settings,
        team,
        lambda rows: draw(chase, size=len(rows)),
        lambda rows: draw(chase, count, size=len(rows)),
    )


def still(settings: TeamSettings, team: str, seed: int | None = None) -> Policy:
    """Always hold. Off the ball that is masked, and the player stands and watches."""

    def hold(rows: Rows) -> Rows:
        return np.zeros(len(rows), np.int64)

    return _policy(settings, team, hold, hold)


def league(settings: TeamSettings, team: str, seed: int | None = None) -> Policy:
    """Play as the last champion of a league, which was evolved at 3 v 2 on the 20 m field.

    Raises:
        ValueError: for teams of other sizes.
    """
    if (settings.keepers, settings.takers) != league_networks.SIZES:
        raise ValueError(
            f"the league's teams play 3 v 2, not {settings.keepers} v {settings.takers}"
        )
    chase, count = settings.actions(team)["chase"].start, int(settings.action_space(team).n)
    return _policy(
        settings,
        team,
        lambda rows: league_networks.best_actions(team, rows, range(chase)),
        lambda rows: league_networks.best_actions(team, rows, range(chase, count)),
    )


BASELINES: dict[str, Callable[[TeamSettings, str, int | None], Policy]] = {
    "scripted": scripted,
    "random": random,
    "still": still,
    "league": league,
}
