"""Train Stable-Baselines3's PPO on one of the Gymnasium environments.

pip install stable-baselines3
python examples/ppo_gymnasium.py stepstones/MazeMedium-v0
python examples/ppo_gymnasium.py stepstones/KeepawayRoboCup-3v2-v0
"""

import argparse

import gymnasium as gym
import numpy as np
import torch
from sb3_vector import ForStableBaselines
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

import stepstones  # noqa: F401  (registers the environments)

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("id")
parser.add_argument("--steps", type=int, default=200_000)
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()
torch.set_num_threads(1)  # The network is too small to gain from more.


def make_envs(seed):
    envs = ForStableBaselines(gym.make_vec(arguments.id, 16, autoreset_mode="SameStep"))
    envs.seed(seed)
    return VecMonitor(envs)


envs = VecNormalize(make_envs(arguments.seed))
model = PPO("MlpPolicy", envs, n_steps=256, batch_size=256, seed=arguments.seed)
model.learn(arguments.steps)

fresh = VecNormalize(make_envs(10**6), training=False, norm_reward=False)
fresh.obs_rms = envs.obs_rms
returns, _ = evaluate_policy(model, fresh, n_eval_episodes=200, return_episode_rewards=True)
print(f"Return: {np.mean(returns):.1f} ± {np.std(returns, ddof=1) / np.sqrt(len(returns)):.1f}")
