"""The shared network in plain NumPy. `stepstones export` copies its source."""

from typing import Any

import numpy as np


class Scores:
    """One small network for each kind of action scores every action of that kind.

    `actions` has each one's kind and the indices of its features. `networks` has, for each kind,
    the weights and bias of a linear function and of each tanh node, and then the nodes' weights.
    """

    def __init__(self, actions: Any, networks: Any, centre: float, scale: float) -> None:
        self.actions, self.networks, self.centre, self.scale = actions, networks, centre, scale

    def __call__(self, inputs: Any) -> Any:
        scores = np.zeros(len(self.actions))
        for action, (kind, features) in enumerate(self.actions):
            if features:
                first, last = self.networks[kind]
                sums = np.array(first) @ np.append((inputs[features] - self.centre) * self.scale, 1)
                scores[action] = sums[0] + np.tanh(sums[1:]) @ np.array(last)
        return scores
