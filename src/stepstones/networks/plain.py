"""Networks in plain NumPy. `stepstones export` copies these classes' source."""

from typing import Any

import numpy as np


class Graph:
    """A network of any shape. Inputs are the nodes -1, -2, ..., and outputs are 0, 1, ...

    Each of `nodes` is (id, bias, activation, [(source, weight), ...]). In a feed-forward network
    they come after their sources. In a recurrent one, all read the values of the last step.
    """

    def __init__(self, nodes: Any, outputs: int, recurrent: bool, unipolar: bool) -> None:
        self.nodes, self.outputs = nodes, outputs
        self.recurrent, self.unipolar = recurrent, unipolar
        self.values: dict[int, Any] = {node[0]: 0.0 for node in nodes}

    def __call__(self, inputs: Any) -> Any:
        """(outputs, ...) from (inputs, ...)."""
        self.values.update({-1 - index: value for index, value in enumerate(inputs)})
        seen = dict(self.values) if self.recurrent else self.values
        for node, bias, activation, links in self.nodes:
            total = sum((seen[source] * weight for source, weight in links), bias + 0 * inputs[0])
            if links or not self.recurrent:
                self.values[node] = self.activated(activation, np.clip(total, -1e12, 1e12))
        outputs = np.array([self.values[node] for node in range(self.outputs)])
        return 2 * outputs - 1 if self.unipolar else outputs

    @staticmethod
    def activated(name: str, total: Any) -> Any:
        if name in ("sigmoid", "tanh", "bipolar"):
            value = np.tanh((2.45 if name == "bipolar" else 2.5) * total)
            return (1 + value) / 2 if name == "sigmoid" else value
        if name == "gaussian":
            return np.exp(-2.5 * total**2)
        if name == "relu":
            return np.maximum(total, 0)
        return np.sin(total) if name == "sine" else np.abs(total) if name == "abs" else total


class Layers:
    """Fully linked layers. `weights` holds each one's (sources, nodes) matrix, then its biases."""

    def __init__(self, weights: Any, sizes: Any, gain: float) -> None:
        self.weights, self.sizes, self.gain = np.array(weights), sizes, gain

    def __call__(self, values: Any) -> Any:
        rest = self.weights
        for nodes in self.sizes[1:]:
            matrix, biases, rest = np.split(rest, [len(values) * nodes, (len(values) + 1) * nodes])
            values = np.tanh(self.gain * (values @ matrix.reshape(-1, nodes) + biases))
        return values
