"""Print the baseline policies' hold times on every Keep-away task, as a Markdown table."""

import argparse
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from gymnasium.vector import AutoresetMode

from stepstones.envs.keepaway import TASKS
from stepstones.envs.keepaway.baselines import BASELINES

SERVER = Path(__file__).parents[2] / "tests" / "data" / "robocup" / "summary.csv"


def play(task: dict[str, Any], baseline: str, episodes: int, seed: int) -> tuple[str, float, float]:
    """The mean hold time with its 95 % interval, the share that ends out, and the mean passes."""
    envs = gym.make_vec(next(iter(TASKS)), episodes, autoreset_mode=AutoresetMode.DISABLED, **task)
    game = {key: value for key, value in task.items() if key != "rules"}
    policy = BASELINES[baseline](**game, seed=seed)
    observations, _ = envs.reset(seed=seed)
    seconds, outs, passes, ended = np.zeros(episodes), 0, 0, np.zeros(episodes, np.bool_)
    while not ended.all():
        observations, rewards, terminated, truncated, info = envs.step(policy(observations))
        seconds += rewards
        if "outcome" in info:
            outs += np.sum(info["outcome"] == "out")
            passes += info["measures"]["passes"].sum()
        ended = terminated | truncated
    error = seconds.std(ddof=1) / np.sqrt(episodes)
    return interval(seconds.mean(), error), outs / episodes, passes / episodes


def interval(mean: float, error: float) -> str:
    return f"{mean:.2f} ± {1.96 * error:.2f}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")


def every_task(episodes: int, seed: int) -> None:
    print_header("Task", *(f"`{name}`" for name in BASELINES))
    for name, task in TASKS.items():
        results = (play(task, baseline, episodes, seed) for baseline in BASELINES)
        cells = (f"{seconds} ({outs:.0%})" for seconds, outs, _ in results)
        print_row(f"`{name.removeprefix('stepstones/')}`", *cells)


def beside_the_server(episodes: int, seed: int) -> None:
    print_header("Task", "Policy", "Seconds", "Server's", "Out", "Server's", "Passes", "Server's")
    for row in pd.read_csv(SERVER).query("view == 'sight'").to_dict("records"):
        teams = {"keepers": row["keepers"], "takers": row["takers"], "field_size": row["size"]}
        seconds, outs, passes = play(teams | {"rules": "robocup"}, row["policy"], episodes, seed)
        print_row(
            "{keepers} v {takers}, {field_size} m".format(**teams),
            f"`{row['policy']}`",
            *(seconds, interval(row["hold_s"], row["hold_se"])),
            *(f"{outs:.0%}", f"{row['out']:.0%} ± {196 * row['out_se']:.0f}"),
            *(f"{passes:.2f}", interval(row["passes"], row["passes_se"])),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=4000, help="for each cell of the table")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--server", action="store_true", help="RoboCup rules beside the server")
    arguments = parser.parse_args()
    if arguments.episodes < 2:
        parser.error("--episodes must be at least 2")

    (beside_the_server if arguments.server else every_task)(arguments.episodes, arguments.seed)


if __name__ == "__main__":
    main()
