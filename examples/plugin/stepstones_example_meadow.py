"""A stepstones plugin: the environment `meadow`, the map `voronoi`, and a study of them."""

import gymnasium as gym
import numpy as np
from pydantic import Field

import stepstones


class Meadow(gym.Env):
    """Walk for 20 steps in a light wind, and end as near to the flower at (0.6, 0.8) as you can."""

    observation_space = gym.spaces.Box(-1, 1, (2,))  # The position.
    action_space = gym.spaces.Box(-0.1, 0.1, (2,))  # A stride.

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.steps = np.zeros(2, np.float32), 0
        return self.position, {}

    def step(self, action):
        wind = self.np_random.normal(0, 0.01, 2)
        self.position = np.clip(self.position + action + wind, -1, 1).astype(np.float32)
        self.steps += 1
        ended = self.steps == 20
        reward = -float(np.linalg.norm(self.position - (0.6, 0.8))) if ended else 0.0
        return self.position, reward, ended, False, dict(zip("xy", self.position, strict=True))


class VoronoiSettings(stepstones.PartSettings):
    cells: int = Field(default=64, ge=1, le=100_000)
    """The number of cells, each of which surrounds a random point."""


class Voronoi(stepstones.EliteMap[VoronoiSettings]):
    """A map whose cells are the Voronoi regions of random points."""

    def __init__(self, settings, context, algorithm):
        super().__init__(settings, context, algorithm)
        self.centroids = self.rng.random((settings.cells, len(self.task.axes)))
        self.kept = stepstones.Batch.empty(len(self.task.measures), len(self.task.axes))

    def add(self, batch):
        thresholds = np.full(len(self.centroids), np.nan)
        thresholds[self.cells(self.kept)] = self.kept.objectives
        rivals = self.kept + batch
        rivals = rivals.take(np.argsort(-rivals.objectives, kind="stable"))
        self.kept = rivals.take(np.unique(self.cells(rivals), return_index=True)[1])
        return self.improvements(batch, thresholds[self.cells(batch)])

    def elites(self):
        return self.kept

    def state(self):
        return {"kept": self.algorithm.pack_batch(self.kept)}

    def restore(self, state):
        self.kept = self.algorithm.unpack_batch(state["kept"])


class Sizes(stepstones.Protocol):
    seeds: int = Field(ge=1, le=1000)


class MeadowStudy(stepstones.Study[Sizes]):
    title = "A grid against Voronoi cells in the meadow"

    def stages(self):
        treatments = [{"env": "meadow", "variant": name} for name in ("me_os", "me_voronoi")]
        yield "Runs", self.runs(treatments, self.protocol.seeds)


def register(registrar):
    axes = {name: {"low": -1, "high": 1} for name in "xy"}
    registrar.env("meadow", Meadow, measures=["x", "y"], axes=axes, floor=-3)
    registrar.map("voronoi", Voronoi)
    registrar.variant("me_voronoi", inherits="me_os", map="voronoi")
    small = {"seeds": 2, "run": {"population": 20, "generations": 5}}
    registrar.study("meadow", MeadowStudy, quick=small, paper={"seeds": 10})
