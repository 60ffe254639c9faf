"""Records which genome descends from which, and snapshots of the map as it fills."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepstones.config.run_settings import RunSettings
from stepstones.contracts import NO_PARENT, Algorithm, Batch, Ids, State, Task
from stepstones.errors import UserError
from stepstones.search.parts import Parts

MAX_MEASURES_KEPT = 128  # With more columns than this, vector measures are left out.
MAX_NUMBERS_KEPT = 100_000_000  # The limit for `keep_evaluations=true`.
_MIN_ROWS_TO_PRUNE = 20_000
_COLUMNS = 4  # The number of a lineage's columns, apart from the measures.
_SNAPSHOTS_AT = frozenset(4**power for power in range(10))  # Counts of generations.


class LineageRecorder:
    """A recorder of a search's lineage, and of its map after 1, 4, 16, ... generations.

    Args:
        settings: The run's settings.
        parts: The run's parts.
        best: A function that returns the ids of the run's best evaluations so far.
    """

    def __init__(self, settings: RunSettings, parts: Parts, best: Callable[[], Ids]) -> None:
        self._parts, self._best, self._keeps_all = parts, best, settings.keep_evaluations
        self._has_parents = type(parts.algorithm).parent_ids is not Algorithm.parent_ids
        self._snapshots: list[State] = []
        self._lineage = None
        if self._keeps_all or self._has_parents:
            self._lineage = Lineage(parts.task, None if self._keeps_all else self._living)
        row = _COLUMNS + len(kept_measures(parts.task))
        if self._keeps_all and settings.population * settings.generations * row > MAX_NUMBERS_KEPT:
            raise UserError(
                f"keep_evaluations=true keeps at most {MAX_NUMBERS_KEPT // row:,} evaluations of "
                "this task, and population × generations is more"
            )

    def add(self, batches: Sequence[Batch], generations: int) -> None:
        """Record a finished generation's genomes and re-tests. `generations` includes this one."""
        if self._lineage is not None:
            batch = batches[0] if len(batches) == 1 else Batch.joined(batches)
            self._lineage.add(batch if len(batches) == 1 else batch.take(batch.ids.argsort()))
        if self._parts.map is not None and generations in _SNAPSHOTS_AT:
            self._snapshots.append(self._snapshot(generations))

    def record(self, champion: int, generations: int) -> State:
        """Return the contents of a finished run's `history.npz`. `champion` is a genome's id."""
        lineage, snapshots = None, [each for each in self._snapshots if each["after"] < generations]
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
        """Load a checkpoint's state. An old one has None, and its run then has no lineage."""
        self._snapshots = state["snapshots"] if state else []
        if self._lineage is not None and state and state["lineage"]:
            self._lineage.restore(state["lineage"])
        else:
            self._lineage = None

    def _living(self) -> Ids:
        """Return the ids of the genomes that may still breed or become the champion."""
        held = [batch.ids for batch in self._parts.held_by_map()]
        kept = np.asarray(self._parts.algorithm.kept_ids(), np.int64)
        return np.concatenate([self._best(), kept, *held])

    def _snapshot(self, generations: int) -> dict[str, Any]:
        elites = self._parts.elites()
        places = elites.behaviours[:, :2].astype(np.float32)
        return {"after": generations, "places": places, "objectives": elites.objectives}


def kept_measures(task: Task) -> list[int]:
    """Return the indices of the columns of `Batch.measures` that a lineage stores."""
    sizes, is_small = task.measure_sizes, len(task.measures) <= MAX_MEASURES_KEPT
    return [column for column, name in enumerate(task.measures) if is_small or name in sizes]


class Lineage:
    """A table of evaluations, sorted by id, that is pruned to the ancestors of living genomes.

    A genome is living if it may still breed or become the champion.

    Args:
        task: The run's task, which names the measures.
        living: A function that returns the ids of the living genomes. The last generation always
            counts as living. With None, no row is ever dropped.
    """

    def __init__(self, task: Task, living: Callable[[], Ids] | None) -> None:
        self._living, self._measures = living, kept_measures(task)
        self._chunks: list[State] = []
        self._rows, self._prune_at = 0, _MIN_ROWS_TO_PRUNE
        self._newest = 0  # The first id of the last generation.

    def add(self, batch: Batch) -> None:
        """Append all of one generation's evaluations, which must be sorted by id."""
        no_better = np.sort(batch.objectives).searchsorted(batch.objectives, side="right")
        self._chunks.append(
            {
                "ids": batch.ids,
                "parents": batch.parents[:, 0].copy(),
                "objectives": batch.objectives.copy(),
                "ranks": 1 + len(batch) - no_better,
                "measures": batch.measures[:, self._measures],
            }
        )
        self._rows, self._newest = self._rows + len(batch), int(batch.ids[0])
        if self._living is not None and self._rows >= self._prune_at:
            self._prune()

    def ancestry(self, ids: Ids) -> State:
        """Return the rows of these genomes and their ancestors, or all rows if all are kept."""
        rows = {
            name: np.concatenate([chunk[name] for chunk in self._chunks])
            for name in self._chunks[0]
        }
        if self._living is None:
            return rows
        is_kept = _ancestors(rows["ids"], rows["parents"], ids)
        return {name: column[is_kept] for name, column in rows.items()}

    def state(self) -> State:
        if self._chunks:
            self._prune()
        return {"pieces": self._chunks[:], "newest": self._newest}

    def restore(self, state: State) -> None:
        self._chunks, self._newest = state["pieces"][:], state["newest"]
        self._rows = sum(len(chunk["ids"]) for chunk in self._chunks)

    def _prune(self) -> None:
        """Drop the rows from which no living genome descends."""
        last = self._chunks[-1]["ids"]
        living = [last[last >= self._newest], *([self._living()] if self._living else [])]
        self._chunks = [self.ancestry(np.concatenate(living))]
        self._rows = len(self._chunks[0]["ids"])
        self._prune_at = max(_MIN_ROWS_TO_PRUNE, 2 * self._rows)


def _ancestors(ids: Ids, parents: Ids, chosen: Ids) -> NDArray[np.bool_]:
    """Return a mask of the rows that are `chosen`, or are ancestors of those.

    Each pass of the loop doubles the number of generations that are covered.
    """
    rows = ids.searchsorted(parents).clip(max=len(ids) - 1)
    has_parent = (ids[rows] == parents) & (parents != NO_PARENT) & (parents < ids)
    ancestor_rows = np.where(has_parent, rows, np.arange(len(ids)))  # A founder points to itself.
    is_kept = np.isin(ids, chosen)
    while not is_kept[reached := ancestor_rows[is_kept]].all():
        is_kept[reached] = True
        ancestor_rows = ancestor_rows[ancestor_rows]
    return is_kept
