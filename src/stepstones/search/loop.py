"""The search loop."""

from typing import Any

import numpy as np

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Algorithm, Context, EliteMap, Floats, Part, Scorer, State
from stepstones.contracts.batch import Batch
from stepstones.contracts.settings import PartSettings
from stepstones.registry import registry
from stepstones.runs.champion import read_champion
from stepstones.search.evaluation import Evaluator, episode_seeds, require_finite

_PART_STREAM = 1000  # Apart from the streams of episodes.


class Search:
    """One run, in memory. Building it checks that its parts go together."""

    def __init__(self, settings: RunSettings, *, threads: int = 1) -> None:
        self.settings = settings
        self.task = settings.env.task()
        self.evaluator = Evaluator(settings.env, self.task, threads=threads)
        self._parts: dict[str, Part[Any]] = {}
        variant = settings.variant
        self.algorithm: Algorithm[Any] = self._build("algorithm", settings.algorithm)
        self.scorer: Scorer[Any] = self._build("scorer", variant.scorer, self.algorithm)
        self.map: EliteMap[Any] | None = None
        if variant.map is not None:
            self.map = self._build("map", variant.map, self.algorithm)
        if settings.init_from is not None:
            genome = read_champion(settings.init_from).genome_for(self.algorithm)
            self.algorithm.adopt(genome, exact=settings.init_exact)

        self.history: list[dict[str, float]] = []  # The rows of `generations.csv`.
        self.solved_at: int | None = None  # In evaluations.
        self.latest = Batch.empty(len(self.task.measures), len(self.task.axes))
        self.best = self.latest  # The run's best evaluations, the best first.

    def prepare(self) -> None:
        for part in self._parts.values():
            part.prepare()

    def step(self) -> None:
        """One generation: ask, evaluate, add to the map, score, tell."""
        settings, elite_map = self.settings, self.map
        retests = elite_map.retests() if elite_map else []
        count = settings.population - len(retests)
        parents = elite_map.sample(round(settings.variant.map_share * count)) if elite_map else []

        genomes = self._ask(count, parents)
        seeds = episode_seeds(settings.seed, "search", settings.episodes, self.generation)
        batch = self.evaluator.evaluate(self.algorithm, genomes + retests, seeds, self.evaluations)
        if elite_map and retests:
            elite_map.update(batch.take(range(count, len(batch))))
            batch = batch.take(range(count))
        improvements = self._checked(
            "map", elite_map.add(batch) if elite_map else np.zeros(count), count
        )
        scores = self._checked("scorer", self.scorer.score(batch), count)
        self.algorithm.tell(batch, scores, improvements)
        self._record(batch, scores)

    @property
    def generation(self) -> int:
        """How many generations are done."""
        return len(self.history)

    @property
    def evaluations(self) -> int:
        return self.generation * self.settings.population

    @property
    def done(self) -> bool:
        return self.settings.is_done(self.generation, self.evaluator.ticks, self.solved_at)

    def leaders(self, batch: Batch) -> Batch:
        """A batch's best genomes, by success and then objective; of equals, the earlier."""
        order = np.lexsort((-batch.objectives, -batch.successes))
        return batch.take(order[: self.settings.holdout.candidates if self.task.noisy else 1])

    def state(self) -> State:
        return {
            "parts": {kind: part.state() for kind, part in self._parts.items()},
            "rngs": {kind: part.rng.bit_generator.state for kind, part in self._parts.items()},
            "history": self.history,
            "solved_at": self.solved_at,
            "ticks": self.evaluator.ticks,
            "best": self.algorithm.pack_batch(self.best),
            "latest": self.algorithm.pack_batch(self.leaders(self.latest)),
        }

    def restore(self, state: State) -> None:
        for kind, part in self._parts.items():
            part.restore(state["parts"][kind])
            part.rng.bit_generator.state = state["rngs"][kind]
        self.history, self.solved_at = state["history"], state["solved_at"]
        self.evaluator.ticks = state["ticks"]
        self.best = self.algorithm.unpack_batch(state["best"])
        self.latest = self.algorithm.unpack_batch(state["latest"])

    def _build(self, kind: str, own: PartSettings, *others: Algorithm[Any]) -> Any:
        rng = np.random.default_rng([self.settings.seed, _PART_STREAM + len(self._parts)])
        context = Context(self.task, self.settings.population, self.settings.variant, rng)
        self._parts[kind] = registry().find(kind, own.name).load()(own, context, *others)
        return self._parts[kind]

    def _ask(self, count: int, parents: list[Any]) -> list[Any]:
        genomes = list(self.algorithm.ask(count, parents))
        if len(genomes) != count:
            name = self.settings.algorithm.name
            raise ValueError(f"algorithm {name} was asked for {count} genomes, not {len(genomes)}")
        return genomes

    def _checked(self, kind: str, values: Floats, count: int) -> Floats:
        values = np.asarray(values, np.float64)
        if kind in self._parts:
            require_finite(values, (count,), f"{kind} {self._parts[kind].settings.name}", "values")
        return values

    def _record(self, batch: Batch, scores: Floats) -> None:
        if self.solved_at is None and batch.successes.any():
            self.solved_at = int(batch.ids[np.flatnonzero(batch.successes)[0]]) + 1
        self.latest = batch
        self.best = self.leaders(self.best + self.leaders(batch))
        row = {
            "generation": self.generation,
            "evaluations": self.evaluations + self.settings.population,
            "ticks": self.evaluator.ticks,
            "best_objective": batch.objectives.max(),
            "mean_objective": batch.objectives.mean(),
            "best_score": scores.max(),
            "mean_score": scores.mean(),
            "genome_size": sum(map(self.algorithm.size, batch.genomes)) / len(batch),
        }
        for part in self._parts.values():
            row |= part.statistics()
        self.history.append({name: np.asarray(value).item() for name, value in row.items()})
