"""Print the baseline policies' hold times on every Keep-away task, as a Markdown table."""

import argparse

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from stepstones.envs.keepaway import TASKS
from stepstones.envs.keepaway.baselines import BASELINES


def play(task: str, baseline: str, episodes: int, seed: int) -> tuple[NDArray[np.float64], float]:
    """Each episode's hold time in seconds, and the share of episodes that end with the ball out."""
    envs = gym.make_vec(task, episodes, autoreset_mode=AutoresetMode.DISABLED)
    teams = TASKS[task]
    policy = BASELINES[baseline](keepers=teams["keepers"], takers=teams["takers"], seed=seed)
    observations, _ = envs.reset(seed=seed)
    seconds, outs, ended = np.zeros(episodes), 0, np.zeros(episodes, np.bool_)
    while not ended.all():
        observations, rewards, terminated, truncated, info = envs.step(policy(observations))
        seconds += rewards
        outs += np.sum(info.get("outcome") == "out")
        ended = terminated | truncated
    return seconds, outs / episodes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=4000, help="for each cell of the table")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.episodes < 2:
        parser.error("--episodes must be at least 2")

    print("| Task |", " | ".join(f"`{name}`" for name in BASELINES), "|")
    print("|---" * (1 + len(BASELINES)) + "|")
    for task in TASKS:
        cells = []
        for baseline in BASELINES:
            seconds, out_share = play(task, baseline, arguments.episodes, arguments.seed)
            margin = 1.96 * seconds.std(ddof=1) / np.sqrt(len(seconds))
            cells.append(f"{seconds.mean():.2f} ± {margin:.2f} ({out_share:.0%})")
        print(f"| `{task.removeprefix('stepstones/')}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
