"""The bird's-eye-view substrate in plain NumPy. `stepstones export` copies its source."""

from typing import Any

import numpy as np

from stepstones.networks.plain import Graph


class Sheets:
    """Each action's score is the sum of the grid's cells, by weights that a CPPN paints."""

    def __init__(self, cppn: Any, side: int, actions: int, rule: Any) -> None:
        self.cppn, self.side, self.actions = Graph(**cppn), side, actions
        self.threshold, self.limit = rule

    def __call__(self, inputs: Any) -> Any:
        grid, rest, _ = np.split(inputs, [self.side**2, self.side**2 + 2 * self.actions])
        cells, scores = np.flatnonzero(grid), []
        for target in rest.reshape(-1, 2):
            places = np.broadcast_arrays(*np.divmod(cells, self.side), *target)
            (painted,) = self.cppn((2 * np.array(places) + 1) / self.side - 1)
            excess = np.clip(np.abs(painted), self.threshold, 1) - self.threshold
            scores.append(np.sign(painted) * excess @ grid[cells])
        return np.array(scores) * self.limit / (1 - self.threshold)
