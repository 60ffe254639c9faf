"""A stepstones plugin: behaviours learnt by PCA, as in AURORA (Cully 2019).

Run it with:

    stepstones run env=maze_hard variant=aurora 'env.measures=[path]' env.samples=20
"""

import numpy as np
from pydantic import Field

import stepstones


class PcaSettings(stepstones.PartSettings):
    components: int = Field(default=2, ge=1, le=4)
    """The number of principal components, which become the axes of a behaviour."""
    memory: int = Field(default=2000, ge=10, le=100_000)
    """How many genomes to learn from: a uniform random sample of all so far."""


class Pca(stepstones.Descriptor[PcaSettings]):
    """A descriptor that fits PCA to the measures, again after 1, 2, 4, 8, ... batches."""

    def __init__(self, settings, context):
        super().__init__(settings, context)
        size = len(self.task.axes)
        if size < settings.components:
            raise ValueError(f"pca needs {settings.components} measures or more, and has {size}")
        self.names = tuple(f"component_{index + 1}" for index in range(settings.components))
        self.batches = 0
        self.sample, self.lots = np.empty((0, size)), np.empty(0)
        self.weights = np.zeros((size, settings.components))
        self.offsets = np.zeros(settings.components)

    def learn(self, batch):
        # Reservoir sampling: each genome draws a random number, its lot, and the lowest are kept.
        lots = np.append(self.lots, self.rng.random(len(batch)))
        kept = np.argsort(lots)[: self.settings.memory]
        sample = np.vstack([self.sample, self.task.behaviours(batch.measures)])
        self.sample, self.lots = sample[kept], lots[kept]
        self.batches += 1
        if self.batches.bit_count() > 1:  # It is not a power of two.
            return False
        _, _, directions = np.linalg.svd(
            self.sample - self.sample.mean(axis=0), full_matrices=False
        )
        weights = directions[np.arange(self.settings.components) % len(directions)].T
        # Scale the sample to the range from 0.1 to 0.9, to leave room for new behaviours.
        projected = self.sample @ weights
        spans = np.maximum(np.ptp(projected, axis=0), 1e-9) / 0.8
        self.weights, self.offsets = weights / spans, 0.1 - projected.min(axis=0) / spans
        return True

    def describe(self, measures):
        return self.task.behaviours(measures) @ self.weights + self.offsets

    def state(self):
        return {key: vars(self)[key] for key in ("batches", "sample", "lots", "weights", "offsets")}

    def restore(self, state):
        vars(self).update(state)


def register(registrar):
    registrar.descriptor("pca", Pca)
    registrar.variant("aurora", inherits="me_ns", descriptor="pca")
