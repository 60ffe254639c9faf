"""Evolve a network for XOR as a `stepstones.Problem`, and print how 20 seeds did."""

import numpy as np

import stepstones

INPUTS, WANTED = [[0, 0], [0, 1], [1, 0], [1, 1]], np.array([-1, 1, 1, -1])


def xor(policy, seed):
    return -np.sum((policy(INPUTS)[:, 0] - WANTED) ** 2)


# neat-python's XOR example stops at a squared error of 0.1 on outputs from 0 to 1. Ours span twice
# that range, so the same accuracy is a squared error of 0.4.
problem = stepstones.Problem(xor, inputs=2, outputs=1, noisy=False, target=-0.4)
table = stepstones.sweep(env=problem, seed=range(20), output="runs/xor")
costs = table["solved_at"].astype(float).fillna(np.inf)
print(f"Solved in {np.isfinite(costs).sum()} of 20 runs; median {costs.median():,.0f} evaluations")
