"""XOR as a `stepstones.Problem`, over 20 seeds."""

import numpy as np

import stepstones

INPUTS, WANTED = [[0, 0], [0, 1], [1, 0], [1, 1]], np.array([-1, 1, 1, -1])


def xor(policy, seed):
    return -np.sum((policy(INPUTS)[:, 0] - WANTED) ** 2)


# neat-python's example asks for a squared error of 0.1 on outputs that span half as much.
problem = stepstones.Problem(xor, inputs=2, outputs=1, noisy=False, target=-0.4)
table = stepstones.sweep(env=problem, seed=range(20), output="runs/xor")
costs = table["solved_at"].astype(float).fillna(np.inf)
print(f"Solved in {np.isfinite(costs).sum()} of 20 runs; median {costs.median():,.0f} evaluations")
