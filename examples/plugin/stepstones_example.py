"""A stepstones plugin: the algorithm `simple_ga` and the variant `rarity`."""

import numpy as np
from pydantic import Field

import stepstones


class GaSettings(stepstones.PartSettings):
    sigma: float = Field(default=0.3, gt=0, le=100)
    """The standard deviation of a mutation."""
    parents: float = Field(default=0.2, gt=0, le=1)
    """The share of each generation, best first, that become parents."""


class LinearPolicy(stepstones.Policy):
    """A policy whose outputs are tanh of a linear function of the observation."""

    def __init__(self, genomes):
        self.weights = np.array(genomes)  # (genomes, inputs + 1, outputs); the last row is a bias.

    def act(self, observations, slots):
        weights = self.weights[self.owners[slots]]
        return np.tanh(np.einsum("si,sio->so", observations, weights[:, :-1]) + weights[:, -1])


class SimpleGa(stepstones.Algorithm):
    """A genetic algorithm that adds Gaussian noise to the best of the last generation."""

    def __init__(self, settings, context):
        super().__init__(settings, context)
        interface = self.task.interface
        self.best = np.zeros((1, interface.inputs + 1, interface.outputs))

    def ask(self, count, parents):
        chosen = self.rng.choice(self.best, count - len(parents))
        bases = np.array([*parents, *chosen])  # `parents` are the elites that the map supplies.
        return list(self.rng.normal(bases, self.settings.sigma))

    def policy(self, genomes):
        return LinearPolicy(genomes)

    def tell(self, batch, scores, improvements):
        count = max(1, round(self.settings.parents * len(batch)))
        self.best = np.array(batch.genomes)[np.argsort(-scores, kind="stable")[:count]]

    def decode(self, arrays):
        if arrays["values"].shape != self.best.shape[1:]:
            raise ValueError(f"a simple_ga genome must have the shape {self.best.shape[1:]}")
        return arrays["values"]

    def state(self):
        return {"best": self.best}

    def restore(self, state):
        self.best = state["best"]


class Rarity(stepstones.Scorer):
    """A scorer that rewards behaviours in coarse cells which few genomes have visited."""

    needs_measures = True
    cells = 10

    def __init__(self, settings, context, algorithm):
        super().__init__(settings, context, algorithm)
        self.visits = np.zeros([self.cells] * len(self.task.axes))

    def score(self, batch):
        places = tuple((batch.behaviours * self.cells).clip(0, self.cells - 1).astype(int).T)
        np.add.at(self.visits, places, 1)
        return 1 / self.visits[places]

    def statistics(self):
        return {"visited_cells": np.count_nonzero(self.visits)}

    def state(self):
        return {"visits": self.visits}

    def restore(self, state):
        self.visits = state["visits"]


def register(registrar):
    registrar.algorithm("simple_ga", SimpleGa, GaSettings)
    registrar.scorer("rarity", Rarity)
    registrar.variant("rarity", scorer={"name": "rarity"}, map_share=0.5)
