"""Plays and draws each kind of environment in each form, and prints the packages that took."""

import sys
from importlib.metadata import packages_distributions

import gymnasium as gym
import pettingzoo

import stepstones.envs.keepaway.sarsa  # noqa: F401

for name in ("KeepawayRoboCup-3v2", "MazeHard", "MazeRandom"):
    for make in (gym.make, gym.make_vec):
        env = make(f"stepstones/{name}-v0", render_mode="rgb_array")
        env.reset()
        env.step(env.action_space.sample())
        assert len(env.render())
pettingzoo.make("parallel", "stepstones/KeepawayRoboCup-3v2-v0").reset()

owners = packages_distributions()
print(*sorted({owner.lower() for module in list(sys.modules) for owner in owners.get(module, ())}))
