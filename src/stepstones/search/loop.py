"""The search loop."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Batch, Evaluator, Floats, Ids, State
from stepstones.search import checks
from stepstones.search.history import History
from stepstones.search.parts import Parts
from stepstones.search.seeds import episode_seeds
from stepstones.search.trials import Trials


class Loop:
    """One run, in memory. Building it checks that its parts go together.

    Attributes:
        settings: Every setting of the run.
        task: The environment's spaces, measures and axes.
        algorithm: The run's `Algorithm`.
        scorer: Its `Scorer`.
        map: Its `EliteMap`, or None.
        history: A dict for each finished generation: the rows of `generations.csv`.
        latest: The last generation's new genomes. After resuming, only the best of them.
        best: The run's best evaluations, best first: one, or `holdout.candidates` under noise.
        solved_at: The evaluations up to the first solver, or None.
    """

    def __init__(self, settings: RunSettings, evaluator: Evaluator) -> None:
        self.settings, self.evaluator = settings, evaluator
        self.parts = parts = Parts(settings, evaluator.task)
        self.task, self.algorithm = parts.task, parts.algorithm
        self.scorer, self.map = parts.scorer, parts.map
        self._trials = Trials(settings, evaluator)
        self.past = History(settings, parts, lambda: self.best.ids)
        self.history: list[dict[str, float]] = []
        self.solved_at: int | None = None
        self.latest = self.best = Batch.empty(len(self.task.measures), len(self.task.axes))

    def step(self) -> Batch:
        """Run one generation, and return its new genomes with their results."""
        settings = self.settings
        seeds = episode_seeds(settings.seed, "search", settings.episodes, self.generation)
        retests = self.parts.retests()
        total, share = settings.population - len(retests), settings.variant.map_share
        size, next_id, rounds = self.algorithm.ask_size or total, self.evaluations, []
        for done in range(0, total, size):
            count = min(size, total - done)
            from_map = round(share * (done + count)) - round(share * done)
            rounds.append(self._round(count, from_map, retests, seeds, next_id))
            next_id, retests = next_id + count + len(retests), []
        batches, scores = zip(*rounds, strict=True)
        self._log(Batch.joined(batches), np.concatenate(scores))
        self.past.add(self.latest, self.generation)
        return self.latest

    def _round(
        self, count: int, from_map: int, retests: list[Any], seeds: NDArray[np.int64], first_id: int
    ) -> tuple[Batch, Floats]:
        """Ask, evaluate, add to the map, score, tell."""
        genomes, parents = self.parts.ask(count, from_map)
        batch = self._trials.evaluate(self.algorithm, genomes + retests, seeds, first_id)
        if retests and self.map is not None:
            again = self.parts.described(batch.take(range(count, len(batch))))
            self.past.add_retests(again)
            self.map.update(again)
            batch = batch.take(range(count))
        batch = self.parts.described(dataclasses.replace(batch, parents=parents), learn=True)
        improvements = self.parts.add(batch)
        scores = self.parts.score(batch)
        self.algorithm.tell(batch, scores, improvements)
        return batch, scores

    @property
    def generation(self) -> int:
        """How many generations are finished."""
        return len(self.history)

    @property
    def evaluations(self) -> int:
        """How many evaluations those made."""
        return self.generation * self.settings.population

    @property
    def ticks(self) -> int:
        """How many time steps those simulated."""
        return int(self.history[-1]["ticks"]) if self.history else 0

    @property
    def done(self) -> bool:
        """Whether the run has come as far as its settings ask."""
        return self.settings.is_done(self.generation, self.ticks, self.solved_at)

    def leaders(self, batch: Batch) -> Batch:
        """A batch's best genomes, by success and then objective; of equals, the earlier."""
        order = np.lexsort((-batch.objectives, -batch.successes))
        return batch.take(order[: self.settings.holdout.candidates if self.task.noisy else 1])

    def state(self) -> State:
        return self.parts.state() | {
            "history": self.history,
            "past": self.past.state(),
            "solved_at": self.solved_at,
            "ticks": self.ticks,
            "best": self.algorithm.pack_batch(self.best),
            "latest": self.algorithm.pack_batch(self.leaders(self.latest)),
        }

    def restore(self, state: State) -> None:
        self.parts.restore(state)
        self.history, self.solved_at = state["history"], state["solved_at"]
        self.past.restore(state.get("past"))
        self.evaluator.ticks = state["ticks"]
        self.best = self.algorithm.unpack_batch(state["best"])
        self.latest = self.algorithm.unpack_batch(state["latest"])

    def _confirmed(self, batch: Batch) -> Ids:
        """The ids of the batch's leaders that mostly succeed on fresh episodes too."""
        holdout, leaders = self.settings.holdout, self.leaders(batch)
        leaders = leaders.take(np.flatnonzero(leaders.successes >= holdout.solved_share))
        if not len(leaders):
            return leaders.ids
        count, seed = holdout.selection_episodes, self.settings.seed
        seeds = episode_seeds(seed, "selection", count, self.generation + 1)
        played = self.evaluator.play(self.algorithm, leaders.genomes, seeds)
        return leaders.ids.compress(played.successes.mean(axis=1) >= holdout.solved_share)

    def _log(self, batch: Batch, scores: Floats) -> None:
        if not self.history:
            checks.encodable(self.algorithm, batch.genomes[0])
        if self.solved_at is None and batch.successes.any():
            solvers = self._confirmed(batch) if self.task.noisy else batch.ids[batch.successes > 0]
            self.solved_at = int(solvers.min()) + 1 if len(solvers) else None
        self.latest = batch
        self.best = self.leaders(self.best + self.leaders(batch))
        row = {
            "generation": self.generation,
            "evaluations": self.evaluations + self.settings.population,
            "ticks": self.evaluator.ticks,
            "best_objective": float(batch.objectives.max()),
            "mean_objective": float(batch.objectives.mean()),
            "best_score": float(scores.max()),
            "mean_score": float(scores.mean()),
            "genome_size": float(sum(map(self.algorithm.size, batch.genomes)) / len(batch)),
        }
        self.history.append(row | self.parts.statistics(taken=row))
