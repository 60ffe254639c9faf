"""What a run keeps of its own past: a lineage, and pictures of its map as it filled."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import NO_PARENT, Algorithm, Batch, Ids, State
from stepstones.errors import UserError
from stepstones.search.lineage import Lineage, kept_measures
from stepstones.search.parts import Parts

MOST_NUMBERS_KEPT = 100_000_000  # By `keep_evaluations`.
_COLUMNS = 4  # Of a lineage, beside the measures.
_SNAPSHOTS_AT = frozenset(4**power for power in range(10))  # Generations.


class History:
    """Follows a search. `best` gives the ids of its best evaluations so far."""

    def __init__(self, settings: RunSettings, parts: Parts, best: Callable[[], Ids]) -> None:
        self._parts, self._best, self._keeps_all = parts, best, settings.keep_evaluations
        self._has_parents = type(parts.algorithm).parent_ids is not Algorithm.parent_ids
        self._snapshots: list[State] = []
        self._retests: list[Batch] = []
        self._lineage = None
        if self._keeps_all or self._has_parents:
            self._lineage = Lineage(parts.task, None if self._keeps_all else self._living)
        row = _COLUMNS + len(kept_measures(parts.task))
        if self._keeps_all and settings.population * settings.generations * row > MOST_NUMBERS_KEPT:
            raise UserError(
                f"keep_evaluations=true keeps at most {MOST_NUMBERS_KEPT // row:,} evaluations of "
                "this task, and population × generations is more"
            )

    def add_retests(self, batch: Batch) -> None:
        """Take the elites that were evaluated again, before the map does."""
        if self._lineage is not None:
            known = {
                id(genome): own
                for elites in self._held_by_map()
                for genome, own in zip(elites.genomes, elites.ids.tolist(), strict=True)
            }
            parents = [(known.get(id(genome), NO_PARENT), NO_PARENT) for genome in batch.genomes]
            self._retests.append(dataclasses.replace(batch, parents=np.array(parents)))

    def add(self, batch: Batch, generations: int) -> None:
        """Take the new genomes of the generation that makes it so many."""
        if self._retests:
            batch, self._retests = Batch.joined([batch, *self._retests]), []
            batch = batch.take(batch.ids.argsort())
        if self._lineage is not None:
            self._lineage.add(batch)
        if self._parts.map is not None and generations in _SNAPSHOTS_AT:
            self._snapshots.append(self._snapshot(generations))

    def record(self, champion: int, generations: int) -> State:
        """What a finished run stores. `champion` is an id."""
        lineage, snapshots = None, [own for own in self._snapshots if own["after"] < generations]
        ends = [np.array([champion])]
        if self._parts.map is not None:
            ends.append(self._parts.elites().ids)
            snapshots.append(self._snapshot(generations))
        if self._lineage is not None:
            lineage = self._lineage.ancestry(np.concatenate(ends))
        return {
            "has_parents": self._has_parents,
            "keeps_all": self._keeps_all,
            "champion": champion,
            "measures": [self._parts.task.measures[i] for i in kept_measures(self._parts.task)],
            "lineage": lineage,
            "snapshots": snapshots,
        }

    def state(self) -> State:
        return {"lineage": self._lineage and self._lineage.state(), "snapshots": self._snapshots[:]}

    def restore(self, state: State | None) -> None:
        """A checkpoint of release 0.1.0 has no history, and so its run never has a lineage."""
        self._snapshots = state["snapshots"] if state else []
        if self._lineage is not None and state and state["lineage"]:
            self._lineage.restore(state["lineage"])
        else:
            self._lineage = None

    def _held_by_map(self) -> list[Batch]:
        if self._parts.map is None:
            return []
        return [own for own in (self._parts.elites(), self._parts.map.contenders()) if own]

    def _living(self) -> Ids:
        held = [own.ids for own in self._held_by_map()]
        kept = np.asarray(self._parts.algorithm.kept_ids(), np.int64)
        return np.concatenate([self._best(), kept, *held])

    def _snapshot(self, generations: int) -> dict[str, Any]:
        elites = self._parts.elites()
        places = elites.behaviours[:, :2].astype(np.float32)
        return {"after": generations, "places": places, "objectives": elites.objectives}
