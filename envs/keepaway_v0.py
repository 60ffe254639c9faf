"""Keep-away under PettingZoo's usual names: `keepaway_v0.env()`, `keepaway_v0.parallel_env()`.

Both take `render_mode` and the fields of `stepstones.envs.keepaway.settings.Settings`.

Example:
    ```python
    env = keepaway_v0.parallel_env(keepers=4, takers=3, rules="strict")
    observations, infos = env.reset(seed=0)
    ```
"""

from stepstones.envs.keepaway.multi_agent import KeepawayAECEnv, KeepawayParallelEnv

__all__ = ["env", "parallel_env"]

env = KeepawayAECEnv
parallel_env = KeepawayParallelEnv
