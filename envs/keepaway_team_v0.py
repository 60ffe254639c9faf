"""Team play: Keep-away under RoboCup rules, in which every player decides in every 0.1 s cycle.

`parallel_env` and `env` make PettingZoo's parallel and turn-based (AEC) forms. `vector_env` makes a
Gymnasium vector environment of many games. `docs/team.md` has their observations and actions.

Each takes an `opponent`, which plays the team that you do not control in place of the scripted
players. It is a function `policy(observations, info)`, such as `stepstones.load_policy(RUN)`
returns. `observations` has shape (rows, entries) and `info["action_mask"]` has shape
(rows, actions), with one row for each of that team's players in each game. It returns one action
for each row.

Example:
    ```python
    from stepstones.envs import keepaway_team_v0

    env = keepaway_team_v0.parallel_env(keepers=4, takers=3, control="both")
    observations, infos = env.reset(seed=0)
    observations, rewards, *_ = env.step(env.scripted_actions())
    ```
"""

from stepstones.envs.keepaway.team.multi_agent import TeamAECEnv, TeamParallelEnv
from stepstones.envs.keepaway.team.vector import TeamVectorEnv

__all__ = ["env", "parallel_env", "vector_env"]

env = TeamAECEnv
parallel_env = TeamParallelEnv
vector_env = TeamVectorEnv
