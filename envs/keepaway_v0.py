"""Keep-away as PettingZoo environments, in which each keeper is an agent.

`env` makes the turn-based (AEC) form, and `parallel_env` makes the parallel form. Only the keeper
with the ball decides anything. In `keepaway_team_v0`, every player does.

Example:
    ```python
    from stepstones.envs import keepaway_v0

    env = keepaway_v0.parallel_env(keepers=4, takers=3, rules="strict")
    observations, infos = env.reset(seed=0)
    ```
"""

from stepstones.envs.keepaway.multi_agent import KeepawayAECEnv, KeepawayParallelEnv

__all__ = ["env", "parallel_env"]

env = KeepawayAECEnv
parallel_env = KeepawayParallelEnv
