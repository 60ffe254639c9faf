"""Networks in plain NumPy, whose source `stepstones export` copies into an exported file.

They round exactly as the compiled networks do, operation by operation. That matters because
saturated outputs differ only in their last bits, so other rounding would choose other actions.
"""

from typing import Any

import numpy as np


class Float32:
    """The arithmetic of the compiled networks, for float32 numbers and arrays."""

    WIDE = np.float64(1)  # Multiplying by this moves a product to float64, where it is exact.

    @staticmethod
    def multiply_add(first: Any, second: Any, addend: Any) -> Any:
        """Return first × second + addend, fused: the product is not rounded."""
        return (Float32.WIDE * first * second + addend).astype(np.float32)

    @staticmethod
    def series(value: Any, *coefficients: float) -> Any:
        """Return a polynomial by Horner's rule. The coefficient of the highest power is first."""
        total, *rest = np.array(coefficients, np.float32)
        for coefficient in rest:
            total = Float32.multiply_add(total, value, coefficient)
        return total

    @staticmethod
    def reduced(value: Any, limit: float, unit: float, leading: float) -> Any:
        """Clip a value to ± limit, and return the nearest whole number of units and the rest.

        `leading` is the first few bits of `unit`. Subtracting it separately keeps the rest exact.
        """
        value = np.fmin(np.fmax(value, -limit), limit)
        count = np.rint(value * np.float32(1 / unit))
        rest = Float32.multiply_add(count, -leading, value)
        return count, Float32.multiply_add(count, np.float32(leading - unit), rest)

    @staticmethod
    def exp(value: Any) -> Any:
        """Return e to the power of a value, which is clipped to ± 60."""
        doublings, rest = Float32.reduced(value, 60, 0.6931471805599453, 0.693359375)
        power = Float32.series(rest, 1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1, 1)
        return np.ldexp(power, doublings.astype(np.int32))

    @staticmethod
    def sin(angle: Any) -> Any:
        """Return the sine of an angle in radians, which is clipped to ± 10,000."""
        quarters, rest = Float32.reduced(angle, 1e4, np.pi / 2, 1.5703125)
        sine = rest * Float32.series(rest * rest, 1 / 362880, -1 / 5040, 1 / 120, -1 / 6, 1)
        cosine = Float32.series(rest * rest, 1 / 40320, -1 / 720, 1 / 24, -1 / 2, 1)
        return np.choose(quarters.astype(int) % 4, [sine, cosine, -sine, -cosine])

    @staticmethod
    def sigmoid(total: Any, slope: float) -> Any:
        """Return the logistic function of slope × total."""
        return 1 / (1 + Float32.exp(total * np.float32(-slope)))

    @staticmethod
    def tanh(total: Any, gain: float) -> Any:
        """Return tanh(gain × total)."""
        return 2 * Float32.sigmoid(total, 2 * gain) - 1


class Graph:
    """A network of any topology, whose last nodes are its outputs.

    Each of `nodes` is (bias, activation, [(source, weight), ...]). A source is an index into the
    inputs followed by the nodes. In a feed-forward network each node comes after its sources. In
    a recurrent one, all nodes read the values of the previous step.
    """

    def __init__(self, nodes: Any, outputs: int, recurrent: bool, unipolar: bool) -> None:
        self.nodes, self.outputs = nodes, outputs
        self.recurrent, self.unipolar = recurrent, unipolar
        self.values = [np.float32(0)] * len(nodes)

    def __call__(self, inputs: Any) -> Any:
        """Run one step on (inputs, ...) numbers, and return (outputs, ...) numbers."""
        seen = [*np.asarray(inputs, np.float32), *self.values]
        for node, (bias, activation, links) in enumerate(self.nodes):
            total = bias + np.zeros_like(seen[0])
            for source, weight in links:
                total = Float32.multiply_add(seen[source], weight, total)
            self.values[node] = self.activated(activation, total)
            if not self.recurrent:
                seen[len(inputs) + node] = self.values[node]
        outputs = np.array(self.values[-self.outputs :])
        return 2 * outputs - 1 if self.unipolar else outputs

    @staticmethod
    def activated(name: str, total: Any) -> Any:
        """Return the activation function `name` of a node's weighted sum."""
        if name == "sigmoid":
            return Float32.sigmoid(total, 5)
        if name in ("tanh", "bipolar"):
            return Float32.tanh(total, 2.5 if name == "tanh" else 2.45)
        if name == "gaussian":
            return Float32.exp(total * total * -2.5)
        if name == "sine":
            return Float32.sin(total)
        if name == "silent":
            return np.zeros_like(total)
        total = np.fmin(np.fmax(total, 0 if name == "relu" else -1e12), 1e12)
        return np.abs(total) if name == "abs" else total


class Layers:
    """A network of fully connected layers.

    `weights` holds each layer's (sources, nodes) matrix and then its biases. In a recurrent
    network, a layer's last sources are its own values from the previous step.
    """

    def __init__(self, weights: Any, sizes: Any, gain: float, recurrent: bool) -> None:
        self.weights, self.sizes, self.gain = np.array(weights), sizes, gain
        self.recurrent = recurrent
        self.last = [np.zeros(nodes, np.float32) for nodes in sizes[1:]]

    def __call__(self, values: Any) -> Any:
        rest = self.weights
        for layer, nodes in enumerate(self.sizes[1:]):
            values = np.append(values, self.last[layer]) if self.recurrent else values
            matrix, totals, rest = np.split(rest, [len(values) * nodes, (len(values) + 1) * nodes])
            for value, weights in zip(values, matrix.reshape(-1, nodes), strict=True):
                totals = Float32.multiply_add(value, weights, totals)
            values = self.last[layer] = Float32.tanh(totals, self.gain)
        return values
