"""The shared network in plain NumPy. `stepstones export` copies its source."""

from typing import Any

import numpy as np

from stepstones.networks.plain import Float32


class Scores:
    """One small network for each kind of action scores every action of that kind.

    `actions` has each one's kind and the indices of its features. `networks` has, for each kind,
    the weights and bias of a linear function and of each tanh node, and then the nodes' weights.
    """

    def __init__(self, actions: Any, networks: Any, centre: float, scale: float) -> None:
        self.actions, self.networks, self.centre, self.scale = actions, networks, centre, scale

    def __call__(self, inputs: Any) -> Any:
        scores = np.zeros(len(self.actions), np.float32)
        values = ((np.asarray(inputs, float) - self.centre) * self.scale).astype(np.float32)
        for kind, (first, last) in self.networks.items():
            actions = [index for index, action in enumerate(self.actions) if action[0] == kind]
            features = values[np.array([self.actions[index][1] for index in actions])]
            *weights, sums = np.transpose(first)[..., None]  # Each is (1 + nodes, 1).
            for feature, column in zip(features.T, weights, strict=True):
                sums = Float32.multiply_add(feature, column, sums)
            nodes = Float32.tanh(sums[1:], 1) * np.array(last, np.float32)[:, None]
            scores[actions] = sum(nodes, sums[0])
        return scores
