"""An `rtneat` network in plain NumPy. `stepstones export` copies its source."""

from typing import Any

import numpy as np

from stepstones.networks.plain import Float32


class Sweeps:
    """Sigmoid neurons that are all updated at once, in one or more sweeps a step.

    `weights` has a row for each neuron, over the bias, the inputs and the neurons. `entries` says
    where each input is in the observation, or -1 for one that reads 0. A neuron stays 0 until the
    sweep in `firsts`. `sweeps` are those of an episode's first step, and of each later one.
    """

    def __init__(self, weights: Any, entries: Any, firsts: Any, sweeps: Any, outputs: Any) -> None:
        self.weights, self.firsts = np.array(weights), np.array(firsts)
        self.entries, self.sweeps, self.outputs = entries, sweeps, outputs
        self.values, self.done = np.zeros(len(firsts), np.float32), 0

    def __call__(self, observation: Any) -> Any:
        inputs = np.append(1.0, np.append(observation, 0.0)[self.entries])
        for _ in range(self.sweeps[self.done > 0]):
            self.done += 1
            totals, before = np.float32(0), self.values
            for value, weights in zip(np.append(inputs, before), self.weights.T, strict=True):
                totals = Float32.multiply_add(value, weights, totals)
            self.values = (self.done >= self.firsts) * Float32.sigmoid(totals, 4.924273)
            if np.array_equal(self.values, before):  # Further sweeps would change nothing either.
                break
        return 2 * self.values[self.outputs] - 1
