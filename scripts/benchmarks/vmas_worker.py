"""For each line of input, play 100 steps of some games of VMAS's football, at 3 v 2, on the CPU."""

import sys

import torch
import vmas

GAMES, STEPS = int(sys.argv[1]), 100

torch.set_num_threads(1)
teams = {"n_blue_agents": 3, "n_red_agents": 2, "ai_blue_agents": False, "ai_red_agents": False}
env = vmas.make_env("football", GAMES, device="cpu", seed=0, continuous_actions=False, **teams)
actions = [env.get_random_actions() for _ in range(STEPS)]
for _ in sys.stdin:
    with torch.no_grad():
        for each in actions:
            env.step(each)
    print("played", GAMES * STEPS, flush=True)
