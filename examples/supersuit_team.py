"""Step team Keep-away through SuperSuit's vector wrapper, which has a row per player per game.

It needs `pip install supersuit`. The two teams have different spaces, so those are padded to one
size when both teams are controlled.
"""

import numpy as np
import supersuit

from stepstones.envs import keepaway_team_v0

for control in ("keepers", "takers", "both"):
    game = keepaway_team_v0.parallel_env(control=control)
    if control == "both":
        game = supersuit.pad_action_space_v0(supersuit.pad_observations_v0(game))
    games = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(game), 4)
    observations, _ = games.reset(seed=0)
    rng, endings = np.random.default_rng(0), 0
    for _ in range(300):
        actions = rng.integers(games.action_space.n, size=games.num_envs)
        observations, rewards, terminated, truncated, infos = games.step(actions)
        endings += int(terminated.sum())
    print(f"{control}: observations of shape {observations.shape}, {endings} rows terminated")
