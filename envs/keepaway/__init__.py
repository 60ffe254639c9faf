"""Keep-away soccer (Stone, Sutton & Kuhlmann, 2005), and the registration of its ids.

There are three sets of rules: the RoboCup benchmark's, those of Breytenbach's 2024 thesis, and
"strict", our harder form of the thesis's.
"""

from typing import Any

import gymnasium
import pettingzoo

_FAMILIES = {"KeepawayRoboCup": "robocup", "Keepaway": "thesis", "KeepawayStrict": "strict"}

# The keyword arguments that each id is registered with.
TASKS: dict[str, dict[str, Any]] = {
    f"stepstones/{family}-{keepers}v{keepers - 1}-v0": {
        "keepers": keepers,
        "takers": keepers - 1,
        "rules": rules,
    }
    for family, rules in _FAMILIES.items()
    for keepers in range(3, 7)
}
TEAM_TASKS: dict[str, dict[str, Any]] = {
    f"stepstones/KeepawayTeam-{keepers}v{keepers - 1}-v0": {
        "keepers": keepers,
        "takers": keepers - 1,
    }
    for keepers in range(3, 7)
}


def register() -> None:
    """Register the Keep-away ids with Gymnasium, and with PettingZoo as AEC and parallel forms."""
    for task, arguments in TASKS.items():
        gymnasium.register(
            task,
            entry_point="stepstones.envs.keepaway.env:KeepawayEnv",
            vector_entry_point="stepstones.envs.keepaway.env:KeepawayVectorEnv",
            kwargs=dict(arguments),
        )
    for module, tasks in (("keepaway_v0", TASKS), ("keepaway_team_v0", TEAM_TASKS)):
        for task, arguments in tasks.items():
            for kind, maker in (("aec", "env"), ("parallel", "parallel_env")):
                entry_point = f"stepstones.envs.{module}:{maker}"
                pettingzoo.register(kind, task, entry_point=entry_point, kwargs=dict(arguments))
