"""The bird's-eye-view substrate in plain NumPy. `stepstones export` copies its source."""

from typing import Any

import numpy as np

from stepstones.networks.plain import Float32, Graph


class Sheets:
    """Each action's score is the sum of the grid's cells, by weights that a CPPN paints."""

    def __init__(self, cppn: Any, side: int, actions: int, rule: Any) -> None:
        self.cppn, self.side, self.actions = Graph(**cppn), side, actions
        self.threshold, limit = np.array(rule, np.float32)
        self.slope = np.float32(float(limit) / (1 - float(self.threshold)))

    def __call__(self, inputs: Any) -> Any:
        grid, rest, _ = np.split(inputs, [self.side**2, self.side**2 + 2 * self.actions])
        cells, targets = np.flatnonzero(grid), rest.reshape(-1, 2).T[..., None]
        places = np.array(np.broadcast_arrays(*np.divmod(cells, self.side), *targets), np.float32)
        (painted,) = self.cppn(Float32.series(places, 2 / self.side, 1 / self.side - 1))
        excess = np.maximum(np.minimum(np.abs(painted), 1) - self.threshold, 0)
        weights = excess * np.where(painted < 0, -self.slope, self.slope)
        # The compiled network keeps 16 partial sums, and then adds them in pairs.
        sums = np.zeros((16, self.actions), np.float32)
        for index, cell in enumerate(cells):
            sums[index % 16] = Float32.multiply_add(weights[:, index], grid[cell], sums[index % 16])
        while len(sums) > 1:
            sums = np.add(*np.split(sums, 2))
        return sums[0]
