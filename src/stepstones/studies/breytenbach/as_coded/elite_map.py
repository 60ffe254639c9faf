"""The map of the thesis's public code, and the way in which that code selects with it."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from stepstones.algorithms.breeding.algorithm import Breeder, Population
from stepstones.contracts import Batch, Context, EliteMap, Encoding, Floats, State
from stepstones.networks.genes import Genes
from stepstones.studies.breytenbach.as_coded import CodedMapSettings
from stepstones.studies.breytenbach.as_coded.measures import coded_measures, require_keepaway

TEXT_CELLS = 20  # Along each axis of the text's grid.
_CELL_WIDTH = 0.1
_EPSILON = 1e-9  # A mean of ten counts lies on a cell's edge, and must not round down.
# A cell's number has four decimal digits for each of the two distances, which allows 1,000 m.
_PLACE_VALUES = np.array([10**8, 10**4, 1])


class OwnersSurvive(Population):
    """A NEAT population in which the members that own a cell survive, and children fill the rest.

    Args:
        algorithm: The algorithm whose population this is.
        limit: The most survivors of one species. Those with the best scores are kept.
        owners: Returns the keys of the genomes that are the elite of any cell.

    Attributes:
        children: How many of the members are new in this generation.
    """

    def __init__(self, algorithm: Breeder[Any], limit: int, owners: Callable[[], set[int]]) -> None:
        super().__init__(algorithm.settings, algorithm.shape, 0.0, algorithm.rng)
        self.children = algorithm.context.population
        self._limit, self._owners, self._shuffle = limit, owners, algorithm.rng.permutation

    def breed(self, count: int, elites: Sequence[Genes]) -> None:
        """Keep the owners, and fill up with a random sample of an ordinary generation's children.

        Sampling gives each species its usual share of the children, however few places are free.
        """
        before, owners = self.members, self._owners()
        survivors: dict[int, Any] = {}
        for species in self.species_set.species.values():
            owning = [genome for key, genome in species.members.items() if key in owners]
            owning.sort(key=lambda genome: (genome.fitness, genome.key), reverse=True)
            survivors |= {genome.key: genome for genome in owning[: self._limit]}
        super().breed(count, elites)
        others = self._shuffle(sorted(self.members.keys() - survivors.keys())).tolist()
        others.sort(key=before.__contains__)  # Species' champions come last, if children run out.
        chosen = others[: count - len(survivors)]
        self.members = survivors | {key: self.members[key] for key in chosen}
        self.children = len(self.members.keys() - before.keys())


class CodedMap(EliteMap[CodedMapSettings]):
    """A map with the cells of the thesis's code: 0.1 wide on three raw measures, with no bounds.

    The measures are the pass counter, dispersion and the ball's distance from the centre. Only a
    strictly higher hold time takes a cell. With `owners_survive`, the map also decides who survives
    a generation, by giving NEAT an `OwnersSurvive` population.
    """

    report_terms: ClassVar = {"children": "The number of a generation's genomes that are new."}

    def __init__(
        self, settings: CodedMapSettings, context: Context, algorithm: Encoding[Any]
    ) -> None:
        super().__init__(settings, context, algorithm)
        require_keepaway(context, f"map {settings.name}")
        if settings.grid == "text":
            self.shape = (TEXT_CELLS,) * len(self.task.axes)
        self._elites = Batch.empty(len(self.task.measures), len(self.task.axes))
        # Each elite's key in the population. A survivor keeps its key, but gets a new id.
        self._keys = np.empty(0, np.int64)
        self._population = self._replace_population() if settings.owners_survive else None

    def cells(self, batch: Batch) -> NDArray[np.intp]:
        if self.shape is not None:
            return super().cells(batch)
        places = coded_measures(batch, self.task.measures) / _CELL_WIDTH + _EPSILON
        return np.asarray(places.astype(np.intp) @ _PLACE_VALUES)

    def add(self, batch: Batch) -> Floats:
        held, offered = self.cells(self._elites), self.cells(batch)
        rows = held.searchsorted(offered)
        is_filled = np.append(held, -1)[rows] == offered
        thresholds = np.where(is_filled, np.append(self._elites.objectives, 0)[rows], np.nan)

        pool, cells = self._elites + batch, np.concatenate([held, offered])
        order = np.lexsort((-pool.objectives, cells))  # Stable, so of equals the earlier stays.
        best = order[np.diff(cells[order], prepend=-1) > 0]
        self._elites = pool.take(best)
        if self._population is not None:
            self._keys = np.concatenate([self._keys, list(self._population.members)])[best]
        return self.improvements(batch, thresholds)

    def elites(self) -> Batch:
        return self._elites

    def statistics(self) -> dict[str, float]:
        return {} if self._population is None else {"children": self._population.children}

    def state(self) -> State:
        return {"elites": self.algorithm.pack_batch(self._elites), "keys": self._keys}

    def restore(self, state: State) -> None:
        self._elites, self._keys = self.algorithm.unpack_batch(state["elites"]), state["keys"]

    def _replace_population(self) -> OwnersSurvive:
        """Give the algorithm a population in which owners survive, and return it."""
        algorithm, variant = self.algorithm, self.context.variant
        if not isinstance(algorithm, Breeder):
            raise ValueError(
                "variant.map.owners_survive selects within NEAT's species, so it needs "
                f"algorithm=hyperneat or algorithm=neat, not {algorithm.settings.name}"
            )
        if variant.survivors or variant.map_share:
            raise ValueError(
                "variant.map.owners_survive decides who survives, and takes no parent from the "
                "map, so variant.survivors and variant.map_share must be 0"
            )
        limit = round(self.settings.owners_survive * self.context.population)
        population = OwnersSurvive(algorithm, limit, lambda: set(self._keys.tolist()))
        algorithm.population = population
        return population
