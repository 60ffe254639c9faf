"""The search loop, which breeds, evaluates, scores and logs one generation at a time."""

import dataclasses

import numpy as np

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import NO_PARENT, Batch, Evaluator, Floats, Ids, State
from stepstones.search import checks
from stepstones.search.evaluators.racing import search_evaluator
from stepstones.search.front import Front
from stepstones.search.lineage import LineageRecorder
from stepstones.search.parts import Parts
from stepstones.search.seeds import episode_seeds


class Loop:
    """A search in memory, which writes no files.

    Args:
        settings: Every setting of the run.
        parts: Its algorithm, scorer, map and descriptor.
        evaluator: The evaluator that plays its episodes.

    Attributes:
        settings: Every setting of the run.
        task: The environment's spaces, measures and axes.
        algorithm: The run's `Algorithm`.
        scorer: The run's `Scorer`.
        map: The run's `EliteMap`, or None.
        front: The run's Pareto `Front`, or None unless it has several `objectives`.
        history: The rows of `generations.csv`, as one dict for each finished generation.
        latest: The last generation's new genomes. Directly after resuming, only the best of them.
        best: The run's best evaluations, best first: one, or `holdout.candidates` under noise.
        solved_at: The number of evaluations up to the first genome that solved the task, or None.
    """

    def __init__(self, settings: RunSettings, parts: Parts, evaluator: Evaluator) -> None:
        self.settings, self.parts, self.evaluator = settings, parts, evaluator
        self.task, self.algorithm = parts.task, parts.algorithm
        self.scorer, self.map = parts.scorer, parts.map
        self.front = Front(parts.algorithm) if settings.objectives else None
        self._search_evaluator = search_evaluator(evaluator, settings)
        self.past = LineageRecorder(settings, parts, lambda: self.best.ids)
        self.history: list[dict[str, float]] = []
        self.solved_at: int | None = None
        self.latest = self.best = Batch.empty(len(self.task.measures), len(self.task.axes))

    def step(self) -> Batch:
        """Run one generation, and return its new genomes with their results."""
        settings, rounds = self.settings, []
        seeds = episode_seeds(settings.seed, "search", settings.episodes, self.generation)
        with self.parts.explaining_shadowed_methods():
            self.parts.start_generation()
            retests, retest_ids = self.parts.retests()
            total, share = settings.population - len(retests), settings.variant.map_share
            size, next_id, retested = self.algorithm.ask_size or total, self.evaluations, []
            for done in range(0, total, size):
                count = min(size, total - done)
                from_map = round(share * (done + count)) - round(share * done)
                genomes, parents = self.parts.ask(count, from_map)
                batch = self._search_evaluator.evaluate(
                    self.algorithm, genomes + retests, seeds, next_id
                )
                next_id += len(batch)
                if retests:  # Re-tests are evaluated with the first batch only.
                    retested.append(self._update(batch.take(range(count, len(batch))), retest_ids))
                    batch, retests = batch.take(range(count)), []
                rounds.append(self._tell(dataclasses.replace(batch, parents=parents)))
            batches, scores = zip(*rounds, strict=True)
            self._log(Batch.joined(batches), np.concatenate(scores))
            self.past.add([self.latest, *retested], self.generation)
        return self.latest

    def _tell(self, batch: Batch) -> tuple[Batch, Floats]:
        """Give evaluated genomes to the descriptor, the map, the scorer and then the algorithm.

        Returns the batch with its behaviours, and its scores.
        """
        batch = self.parts.described(batch, learn=True)
        improvements = self.parts.add(batch)
        scores = self.parts.score(batch)
        self.algorithm.tell(batch, scores, improvements)
        return batch, scores

    def _update(self, batch: Batch, earlier_ids: Ids) -> Batch:
        """Give the map the new results of the elites that it asked to have evaluated again.

        Returns the batch, in which each genome's parent is its own earlier evaluation.
        """
        assert self.map is not None
        batch = self.parts.described(batch)
        self.map.update(batch)
        parents = np.column_stack([earlier_ids, np.full(len(batch), NO_PARENT)])
        return dataclasses.replace(batch, parents=parents)

    @property
    def cautions(self) -> list[str]:
        """The warnings that the evaluators have collected for the user."""
        return [*self.evaluator.cautions, *self._search_evaluator.cautions]

    @property
    def generation(self) -> int:
        """The number of finished generations."""
        return len(self.history)

    @property
    def evaluations(self) -> int:
        """The number of evaluations in the finished generations."""
        return self.generation * self.settings.population

    @property
    def ticks(self) -> int:
        """The number of time steps that the finished generations simulated."""
        return int(self.history[-1]["ticks"]) if self.history else 0

    @property
    def done(self) -> bool:
        """True if the run has reached a limit in its settings."""
        return self.settings.is_done(self.generation, self.ticks, self.solved_at)

    def leaders(self, batch: Batch) -> Batch:
        """Return the best genomes of a batch, ranked by success and then by objective.

        Args:
            batch: Evaluated genomes. Of two that tie, the earlier one ranks first.

        Returns:
            Up to `holdout.candidates` genomes on a noisy task, and otherwise one.
        """
        order = np.lexsort((-batch.objectives, -batch.successes))
        return batch.take(order[: self.settings.holdout.candidates if self.task.noisy else 1])

    def state(self) -> State:
        """Return everything that a checkpoint must store. Call it only between generations."""
        return self.parts.state() | {
            "history": self.history,
            "past": self.past.state(),
            "solved_at": self.solved_at,
            "ticks": self.ticks,
            "best": self.algorithm.pack_batch(self.best),
            "latest": self.algorithm.pack_batch(self.leaders(self.latest)),
            **({"front": self.front.state()} if self.front else {}),
        }

    def restore(self, state: State) -> None:
        """Load a checkpoint into a newly built loop, which then continues exactly as the old would.

        Args:
            state: What `state()` returned.
        """
        self.parts.restore(state)
        self.history, self.solved_at = state["history"], state["solved_at"]
        self.past.restore(state.get("past"))
        self._search_evaluator.ticks = state["ticks"]
        self.best = self.algorithm.unpack_batch(state["best"])
        self.latest = self.algorithm.unpack_batch(state["latest"])
        if self.front:
            self.front.restore(state["front"])

    def _confirmed(self, batch: Batch) -> Ids:
        """Return the ids of the batch's leaders that solve the task on fresh episodes too.

        A genome must succeed in `holdout.solved_share` of its episodes, both times.
        """
        holdout, leaders = self.settings.holdout, self.leaders(batch)
        leaders = leaders.take(np.flatnonzero(leaders.successes >= holdout.solved_share))
        if not len(leaders):
            return leaders.ids
        count, seed = holdout.selection_episodes, self.settings.seed
        seeds = episode_seeds(seed, "selection", count, self.generation + 1)
        played = self.evaluator.play(self.algorithm, leaders.genomes, seeds)
        return leaders.ids.compress(played.successes.mean(axis=1) >= holdout.solved_share)

    def _log(self, batch: Batch, scores: Floats) -> None:
        """Update `latest`, `best`, `solved_at` and the front, and add the generation's log row."""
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
            "ticks": self._search_evaluator.ticks,
            "best_objective": float(batch.objectives.max()),
            "mean_objective": float(batch.objectives.mean()),
            "best_score": float(scores.max()),
            "mean_score": float(scores.mean()),
            "genome_size": float(sum(map(self.algorithm.size, batch.genomes)) / len(batch)),
        }
        if self.front:
            self.front.add(batch)
            row |= self.front.statistics()
        self.history.append(row | self.parts.statistics(taken=row))
