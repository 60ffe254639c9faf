"""Keep-away in which every player decides, in every cycle, on RoboCup rules.

`parallel_env`, `env` and `vector_env` take `render_mode`, `opponent` and the fields of
`stepstones.envs.keepaway.team.settings.TeamSettings`.

`opponent` plays the team that you do not control, in place of the scripted one. It is a function
`policy(observations, info)`, such as `stepstones.load_policy(RUN)`. In every form it is given
(rows, entries) observations, a row for each of that team's players in each game, and their
`info["action_mask"]`. It returns (rows,) actions.

Example:
    ```python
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
