"""Train one PPO policy that all keepers share, on Keep-away's PettingZoo form through SuperSuit.

pip install stable-baselines3 supersuit
python examples/ppo_pettingzoo.py
"""

import argparse

import numpy as np
import supersuit
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from stepstones.envs import keepaway_v0

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--steps", type=int, default=600_000, help="steps, summed over keepers")
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()
torch.set_num_threads(1)  # The network is too small to gain from more.
torch.manual_seed(arguments.seed)
np.random.seed(arguments.seed)

game = keepaway_v0.parallel_env(rules="strict")
team = supersuit.pettingzoo_env_to_vec_env_v1(game)
teams = supersuit.concat_vec_envs_v1(team, 16, num_cpus=0, base_class="stable_baselines3")
teams.venv.reset(seed=arguments.seed)  # PPO's own `seed` needs a method that SuperSuit lacks.
envs = VecNormalize(teams)
model = PPO("MlpPolicy", envs, n_steps=256, batch_size=768).learn(arguments.steps)

seconds = []
for seed in range(10**6, 10**6 + 200):
    observations, _ = game.reset(seed=seed)
    while game.agents:
        seen = envs.normalize_obs(np.array([observations[agent] for agent in game.agents]))
        actions, _ = model.predict(seen, deterministic=True)
        observations, _, _, _, infos = game.step(dict(zip(game.agents, actions, strict=True)))
    seconds.append(infos["keeper_0"]["cycles"] / 10)
print(
    f"Hold time: {np.mean(seconds):.1f} ± {np.std(seconds, ddof=1) / np.sqrt(len(seconds)):.1f} s"
)
