"""Train eight independent teams of keepers on RoboCup Keep-away with the benchmark's Sarsa.

python examples/sarsa.py --hours 8
The learner itself is in envs/keepaway/sarsa.py.
"""

import argparse

import gymnasium as gym
import numpy as np

from stepstones.envs.keepaway.sarsa import Sarsa

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("id", nargs="?", default="stepstones/KeepawayRoboCup-3v2-v0")
parser.add_argument("--hours", type=float, default=8, help="simulated hours for each team")
arguments = parser.parse_args()

sarsa = Sarsa(gym.make_vec(arguments.id, 8, autoreset_mode="Disabled"), seeds=range(8))
for hours in np.linspace(0, arguments.hours, 5)[1:]:
    sarsa.learn(hours)
    latest = [np.mean([seconds for seconds, _ in team[-200:]]) for team in sarsa.episodes]
    print(f"After {hours:g} hours: {np.median(latest):.1f} s, the median team's last 200 episodes")
