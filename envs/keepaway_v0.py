"""Keep-away under PettingZoo's usual names: `keepaway_v0.env()`, `keepaway_v0.parallel_env()`.

Both take `render_mode` and the fields of `stepstones.envs.keepaway.settings.Settings`.
"""

from stepstones.envs.keepaway.multi_agent import KeepawayAECEnv, KeepawayParallelEnv

env = KeepawayAECEnv
parallel_env = KeepawayParallelEnv
