"""A maze's geometry. Lengths are in maze units, angles in degrees from +x towards +y."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

# From Lehman's simulator (Novelty Search C++ v1.0).
ROBOT_RADIUS = 8.0
GOAL_RADIUS = 5.0
EPISODE_STEPS = 400


@dataclass(frozen=True, eq=False)
class Maze:
    """The walls, start and goal of a maze."""

    walls: NDArray[np.float64]  # (walls, 4): x1, y1, x2, y2.
    start: tuple[float, float]
    heading: float
    goal: tuple[float, float]
    goal_counts: bool = True  # If False, the radar points at the goal but nothing is rewarded.
    radar: bool = True  # If False, the radar's four sectors all read 0.

    @property
    def bounds(self) -> NDArray[np.float64]:
        """The bounding box of the walls, start and goal: [[least x, least y], [most x, most y]]."""
        points = np.vstack([self.walls.reshape(-1, 2), self.start, self.goal])
        return np.array([points.min(axis=0), points.max(axis=0)])

    @property
    def diagonal(self) -> float:
        """The length of the bounding box's diagonal."""
        return math.dist(*self.bounds)


def wall_distances(walls: NDArray[np.float64], points: ArrayLike) -> NDArray[np.float64]:
    """Return the distance from each of the (..., 2) points to each wall, as (..., walls)."""
    along = walls[:, 2:] - walls[:, :2]
    offset = np.asarray(points)[..., None, :] - walls[:, :2]
    share = np.clip((offset * along).sum(axis=-1) / (along**2).sum(axis=-1), 0, 1)
    return np.asarray(np.linalg.norm(offset - share[..., None] * along, axis=-1))
