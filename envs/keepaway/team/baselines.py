"""Fixed policies for team play, to compare learnt ones with.

Each function here returns a policy for one team. The policy takes observations of shape
(..., entries), and returns actions of shape (...). It needs only the observations, but accepts an
`info` after them, so it can also be an environment's `opponent`.

`BASELINES` maps each function's name to the function.

Example:
    ```python
    from stepstones.envs import keepaway_team_v0
    from stepstones.envs.keepaway.team import baselines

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
    """Return a policy that makes the forced choices itself, and asks two functions for the rest.

    `on_ball` chooses for a keeper who may hold or pass, and `off_ball` for any player without the
    ball. Each maps (rows, entries) observations to (rows,) actions.
    """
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
    """Return the policy of the RoboCup benchmark's scripted players.

    A keeper on the ball follows `hand_coded`. Of the other keepers, the fastest to the ball chases
    it, and the rest run to the least crowded point that a pass can reach. The two takers nearest
    the ball chase it, and the rest mark keepers.

    Args:
        settings: The environment's `settings`.
        team: The team to play: "keepers" or "takers".
        seed: Ignored, because this policy makes no random choice.

    Returns:
        A function from that team's (..., entries) observations to actions of shape (...).
    """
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
    """Return a policy that chooses uniformly among the actions that the mask allows.

    Args:
        settings: The environment's `settings`.
        team: The team to play: "keepers" or "takers".
        seed: The seed of the policy's random generator. With None, it is not repeatable.

    Returns:
        A function from that team's (..., entries) observations to actions of shape (...).
    """
    draw, chase = np.random.default_rng(seed).integers, settings.actions(team)["chase"].start
    count = settings.action_space(team).n
    return _policy(
        settings,
        team,
        lambda rows: draw(chase, size=len(rows)),
        lambda rows: draw(chase, count, size=len(rows)),
    )


def still(settings: TeamSettings, team: str, seed: int | None = None) -> Policy:
    """Return a policy that holds the ball if it has it, and otherwise stands and watches the ball.

    Off the ball it chooses action 0, which is masked there. A masked action makes a player stand.

    Args:
        settings: The environment's `settings`.
        team: The team to play: "keepers" or "takers".
        seed: Ignored, because this policy makes no random choice.

    Returns:
        A function from that team's (..., entries) observations to actions of shape (...).
    """

    def hold(rows: Rows) -> Rows:
        return np.zeros(len(rows), np.int64)

    return _policy(settings, team, hold, hold)


def league(settings: TeamSettings, team: str, seed: int | None = None) -> Policy:
    """Return the policy of a team that a league evolved at 3 v 2 on the 20 m field.

    It is that side's last champion. `docs/studies/league.md` describes the league.

    Args:
        settings: The environment's `settings`.
        team: The team to play: "keepers" or "takers".
        seed: Ignored, because this policy makes no random choice.

    Returns:
        A function from that team's (..., entries) observations to actions of shape (...).

    Raises:
        ValueError: if the game is not 3 v 2.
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
